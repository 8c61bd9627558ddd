#include "actors/runtime/caf_runtime.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/send.hpp>
#include <caf/thread_hook.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <sched.h>
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#include "actors/runtime/alarms.h"
#include "base/check.h"

namespace tablecue {

template <class Message>
struct Letter {
  Mailbox<Message>* to{};
  Message message{};
};

}  // namespace tablecue

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tablecue::Letter<tablecue::TableMessage>)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tablecue::Letter<tablecue::TriggerMessage>)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tablecue::Letter<tablecue::DispatcherMessage>)

namespace tablecue {
namespace {

// An actor gives up its thread after this many messages, so that a busy table starves nobody.
constexpr int messages_per_turn = 64;

// Of each kind. While more mailboxes than this have mail, some share one.
constexpr std::size_t max_caf_actors = 256;

// The actors of one kind. A CAF actor takes over a kilobyte, and to start or end one costs more than a commit. So a
// table or trigger has one only while it has mail, and then hands it on to the next that gets some.
template <class Message>
class Troupe {
 public:
  Troupe(caf::actor_system& system, std::optional<Alarms>& alarms) : system_(system), alarms_(alarms) {}

  Mailbox<Message>& add(std::unique_ptr<Actor<Message>> actor) {
    const std::lock_guard lock(mutex_);
    return mailboxes_.emplace_back(*this, std::move(actor));
  }

  bool has_mail() {
    const std::lock_guard lock(mutex_);
    return idle_.size() < all_.size();
  }

  void kill() {
    const std::lock_guard lock(mutex_);
    is_killed_ = true;
    for (const Lent& lent : all_) caf::anon_send_exit(lent.handle, caf::exit_reason::kill);
  }

 private:
  using Handle = caf::typed_actor<caf::reacts_to<Letter<Message>>>;

  struct Lent {
    Handle handle{};
    std::size_t borrowers{};
  };

  class CafMailbox final : public Mailbox<Message> {
   public:
    CafMailbox(Troupe& troupe, std::unique_ptr<Actor<Message>> actor) : troupe_(troupe), actor_(std::move(actor)) {}

    void send(Message message) override {
      std::unique_lock lock(troupe_.mutex_);
      if (troupe_.is_killed_) return;
      if (unread_++ == 0) lent_ = &troupe_.lend();
      const Handle& handle = lent_->handle;
      lock.unlock();
      caf::anon_send(handle, Letter<Message>{this, std::move(message)});
    }

    void prime(Message message) override { actor_->receive(std::move(message), *this); }
    void send_after(Duration delay, Message message) override { send_later<Wake, ReadDue, LookAgain>(delay, message); }
    void send_at(WallTime time, Message message) override { send_later<Tick>(time, message); }

    void take(Message message) {
      TC_CHECK(unread_ > 0);
      actor_->receive(std::move(message), *this);
      const std::lock_guard lock(troupe_.mutex_);
      if (--unread_ == 0 && --lent_->borrowers == 0) troupe_.idle_.push_back(lent_);
    }

   private:
    // A timer's own message is a few bytes, where the variant is hundreds.
    template <class... Bodies>
    void send_later(auto when, const Message& message) {
      const auto set = [&]<class Body>(const Body& body) {
        if constexpr ((std::is_same_v<Body, Bodies> || ...)) {
          troupe_.alarms_->set(when, [this, body] { send({body}); });
        } else {
          fail_process("internal error: a timer has a message that is no timer's");
        }
      };
      std::visit(set, message.body);
    }

    Troupe& troupe_;
    std::unique_ptr<Actor<Message>> actor_;
    Lent* lent_{};  // While it has unread messages, so that they keep their order.
    std::atomic<std::uint32_t> unread_{};
  };

  class Shell final : public Handle::base {
   public:
    explicit Shell(caf::actor_config& config) : Handle::base(config) {}

    // CAF's defaults would let the actor die alone and in silence.
    typename Handle::behavior_type make_behavior() override {
      this->set_default_handler([](caf::scheduled_actor*, caf::message_view&) -> caf::result<caf::message> {
        fail_process("internal error: an actor got a message that it does not know");
      });
      this->set_error_handler([](caf::error&) { fail_process("internal error: an actor got an error message"); });
      return {[](Letter<Message>& letter) {
        try {
          static_cast<CafMailbox*>(letter.to)->take(std::move(letter.message));
        } catch (const std::exception& error) {
          fail_process(error.what());
        }
      }};
    }

#ifdef __SANITIZE_THREAD__
    // CAF's mailbox is compiled into its library, where the sanitizer cannot see the order that it gives.
    void enqueue(caf::mailbox_element_ptr element, caf::execution_unit* unit) override {
      __tsan_release(element.get());
      Handle::base::enqueue(std::move(element), unit);
    }

    caf::invoke_message_result consume(caf::mailbox_element& element) override {
      __tsan_acquire(&element);
      return Handle::base::consume(element);
    }
#endif
  };

  // Needs the lock held.
  Lent& lend() {
    if (idle_.empty() && all_.size() < max_caf_actors)
      idle_.push_back(&all_.emplace_back(Lent{system_.spawn<Shell, caf::lazy_init>()}));
    Lent& lent = idle_.empty() ? all_[++shared_ % all_.size()] : *idle_.back();
    if (lent.borrowers++ == 0) idle_.pop_back();
    return lent;
  }

  caf::actor_system& system_;
  std::optional<Alarms>& alarms_;
  std::mutex mutex_;
  std::deque<CafMailbox> mailboxes_;
  std::deque<Lent> all_;
  std::vector<Lent*> idle_;
  std::size_t shared_{};
  bool is_killed_{};
};

// A worker that is woken then leaves its core to the sender, who may have more mail. Otherwise the two would take turns
// for each message.
struct WaitForSender final : caf::thread_hook {
  void init(caf::actor_system& /*system*/) override {}
  void thread_started() override {
    const sched_param no_priority{};
    sched_setscheduler(0, SCHED_BATCH, &no_priority);
  }
  void thread_terminates() override {}
};

struct SystemConfig : caf::actor_system_config {
  SystemConfig() {
    // Work stealing would poll while idle. The HTTP and journal threads need cores too.
    set("scheduler.policy", caf::atom("sharing"));
    set("scheduler.max-threads", std::clamp(std::thread::hardware_concurrency() / 2, 1U, 8U));
    set("scheduler.max-throughput", messages_per_turn);
    add_thread_hook<WaitForSender>();
  }
};

class CafRuntime final : public StoppableRuntime {
 public:
  ~CafRuntime() override { stop(); }

  TableMailbox& spawn(std::unique_ptr<Actor<TableMessage>> actor) override { return tables_.add(std::move(actor)); }
  TriggerMailbox& spawn(std::unique_ptr<Actor<TriggerMessage>> actor) override {
    return triggers_.add(std::move(actor));
  }
  DispatcherMailbox& spawn(std::unique_ptr<Actor<DispatcherMessage>> actor) override {
    return dispatchers_.add(std::move(actor));
  }

  // In this order, since a table tells a trigger before it is done with its own message.
  bool has_mail() override { return tables_.has_mail() || triggers_.has_mail(); }

  void stop() final {
    std::call_once(stopped_, [this] {
      dispatchers_.kill();
      triggers_.kill();
      tables_.kill();
      system_.await_all_actors_done();
      alarms_.reset();
    });
  }

 private:
  SystemConfig config_;
  caf::actor_system system_{config_};
  std::optional<Alarms> alarms_{std::in_place};
  std::once_flag stopped_;
  Troupe<TableMessage> tables_{system_, alarms_};
  Troupe<TriggerMessage> triggers_{system_, alarms_};
  Troupe<DispatcherMessage> dispatchers_{system_, alarms_};
};

}  // namespace

std::unique_ptr<StoppableRuntime> make_caf_runtime() { return std::make_unique<CafRuntime>(); }

}  // namespace tablecue
