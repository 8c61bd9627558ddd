#include "actors/runtime/caf_runtime.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "actors/runtime/alarms.h"
#include "base/check.h"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tablecue::TableMessage)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tablecue::TriggerMessage)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tablecue::DispatcherMessage)

namespace tablecue {
namespace {

// An actor gives up its thread after this many messages, so that a busy table starves nobody.
constexpr int messages_per_turn = 64;

// A CAF actor takes over a kilobyte, and most triggers sleep. Past this many, a trigger's actor ends when its mailbox
// is empty, and the next message starts another over the same state.
constexpr std::size_t max_resident_triggers = 10'000;

struct Stage {
  caf::actor_system& system;
  std::atomic<std::size_t> triggers{};  // Those that have an actor.
  std::optional<Alarms> alarms{std::in_place};
};

template <class Message>
class CafMailbox final : public Mailbox<Message> {
 public:
  CafMailbox(Stage& stage, std::unique_ptr<Actor<Message>> actor) : stage_(stage), actor_(std::move(actor)) {}

  void send(Message message) override {
    const std::lock_guard lock(mutex_);
    if (is_killed_) return;
    if (!handle_) {
      handle_ = stage_.system.spawn<Shell, caf::lazy_init>(this);
      if constexpr (is_trigger) ++stage_.triggers;
    }
    ++unread_;
    caf::anon_send(handle_, std::move(message));
  }

  void send_after(Duration delay, Message message) override { send_later<Wake, ReadDue, LookAgain>(delay, message); }
  void send_at(WallTime time, Message message) override { send_later<Tick>(time, message); }

  void kill() {
    const std::lock_guard lock(mutex_);
    is_killed_ = true;
    if (handle_) caf::anon_send_exit(std::exchange(handle_, nullptr), caf::exit_reason::kill);
  }

 private:
  using Handle = caf::typed_actor<caf::reacts_to<Message>>;
  static constexpr bool is_trigger = std::is_same_v<Message, TriggerMessage>;

  class Shell final : public Handle::base {
   public:
    Shell(caf::actor_config& config, CafMailbox* mailbox) : Handle::base(config), mailbox_(mailbox) {}

    // CAF's defaults would let the actor die alone and in silence.
    typename Handle::behavior_type make_behavior() override {
      this->set_default_handler([](caf::scheduled_actor*, caf::message_view&) -> caf::result<caf::message> {
        fail_process("internal error: an actor got a message that it does not know");
      });
      this->set_error_handler([](caf::error&) { fail_process("internal error: an actor got an error message"); });
      return {[this](Message& message) {
        try {
          mailbox_->take(std::move(message));
        } catch (const std::exception& error) {
          fail_process(error.what());
        }
      }};
    }

   private:
    CafMailbox* mailbox_;
  };

  // A timer's own message is a few bytes, where the variant is hundreds.
  template <class... Bodies>
  void send_later(auto when, const Message& message) {
    const auto set = [&]<class Body>(const Body& body) {
      if constexpr ((std::is_same_v<Body, Bodies> || ...)) {
        stage_.alarms->set(when, [this, body] { send({body}); });
      } else {
        fail_process("internal error: a timer has a message that is no timer's");
      }
    };
    std::visit(set, message.body);
  }

  void take(Message message) {
    TC_CHECK(unread_ > 0);  // This load also shows ThreadSanitizer the order that CAF's mailbox gives.
    actor_->receive(std::move(message), *this);
    const std::lock_guard lock(mutex_);
    if (--unread_ > 0 || !is_trigger || stage_.triggers <= max_resident_triggers) return;
    handle_ = nullptr;  // CAF ends an actor when its last handle goes.
    --stage_.triggers;
  }

  Stage& stage_;
  std::unique_ptr<Actor<Message>> actor_;
  std::mutex mutex_;
  Handle handle_;
  std::atomic<std::uint32_t> unread_{};
  bool is_killed_{};
};

struct SystemConfig : caf::actor_system_config {
  SystemConfig() {
    // Work stealing would poll while idle. The HTTP and journal threads need cores too.
    set("scheduler.policy", caf::atom("sharing"));
    set("scheduler.max-threads", std::clamp(std::thread::hardware_concurrency() / 2, 1U, 8U));
    set("scheduler.max-throughput", messages_per_turn);
  }
};

class CafRuntime final : public StoppableRuntime {
 public:
  ~CafRuntime() override { stop(); }

  TableMailbox& spawn(std::unique_ptr<Actor<TableMessage>> actor) override { return add(tables_, std::move(actor)); }
  TriggerMailbox& spawn(std::unique_ptr<Actor<TriggerMessage>> actor) override {
    return add(triggers_, std::move(actor));
  }
  DispatcherMailbox& spawn(std::unique_ptr<Actor<DispatcherMessage>> actor) override {
    return add(dispatchers_, std::move(actor));
  }

  void stop() final {
    const std::lock_guard lock(mutex_);
    if (std::exchange(stopped_, true)) return;
    for (auto& mailbox : dispatchers_) mailbox.kill();
    for (auto& mailbox : triggers_) mailbox.kill();
    for (auto& mailbox : tables_) mailbox.kill();
    system_.await_all_actors_done();
    stage_.alarms.reset();
  }

 private:
  template <class Message>
  Mailbox<Message>& add(std::deque<CafMailbox<Message>>& mailboxes, std::unique_ptr<Actor<Message>> actor) {
    const std::lock_guard lock(mutex_);
    TC_CHECK(!stopped_);
    return mailboxes.emplace_back(stage_, std::move(actor));
  }

  SystemConfig config_;
  caf::actor_system system_{config_};
  Stage stage_{system_};
  std::mutex mutex_;
  bool stopped_{};
  std::deque<CafMailbox<TableMessage>> tables_;
  std::deque<CafMailbox<TriggerMessage>> triggers_;
  std::deque<CafMailbox<DispatcherMessage>> dispatchers_;
};

}  // namespace

std::unique_ptr<StoppableRuntime> make_caf_runtime() { return std::make_unique<CafRuntime>(); }

}  // namespace tablecue
