#include "actors/caf_runtime.h"

#include <algorithm>
#include <deque>
#include <thread>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "rules/check.h"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tablecue::TableMessage)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tablecue::TriggerMessage)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tablecue::DispatcherMessage)

namespace tablecue {
namespace {

// An actor gives up its thread after this many messages, so that a busy table starves nobody.
constexpr int messages_per_turn = 64;

template <class Message>
class CafMailbox final : public Mailbox<Message> {
 public:
  CafMailbox(caf::actor_system& system, std::unique_ptr<Actor<Message>> actor)
      : system_(system), actor_(std::move(actor)), handle_(system.spawn<Shell, caf::lazy_init>(this)) {}

  void send(Message message) override { caf::anon_send(handle_, std::move(message)); }

  void send_after(Duration delay, Message message) override {
    auto& clock = system_.clock();
    clock.schedule_message(clock.now() + delay, caf::actor_cast<caf::strong_actor_ptr>(handle_),
                           caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, std::move(message)));
  }

  void kill() const { caf::anon_send_exit(handle_, caf::exit_reason::kill); }

 private:
  using Handle = caf::typed_actor<caf::reacts_to<Message>>;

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
          mailbox_->actor_->receive(std::move(message), *mailbox_);
        } catch (const std::exception& error) {
          fail_process(error.what());
        }
      }};
    }

   private:
    CafMailbox* mailbox_;
  };

  caf::actor_system& system_;
  std::unique_ptr<Actor<Message>> actor_;
  Handle handle_;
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
    for (const auto& mailbox : dispatchers_) mailbox.kill();
    for (const auto& mailbox : triggers_) mailbox.kill();
    for (const auto& mailbox : tables_) mailbox.kill();
    system_.await_all_actors_done();
  }

 private:
  template <class Message>
  Mailbox<Message>& add(std::deque<CafMailbox<Message>>& mailboxes, std::unique_ptr<Actor<Message>> actor) {
    const std::lock_guard lock(mutex_);
    TC_CHECK(!stopped_);
    return mailboxes.emplace_back(system_, std::move(actor));
  }

  SystemConfig config_;
  caf::actor_system system_{config_};
  std::mutex mutex_;
  bool stopped_{};
  std::deque<CafMailbox<TableMessage>> tables_;
  std::deque<CafMailbox<TriggerMessage>> triggers_;
  std::deque<CafMailbox<DispatcherMessage>> dispatchers_;
};

}  // namespace

std::unique_ptr<StoppableRuntime> make_caf_runtime() { return std::make_unique<CafRuntime>(); }

}  // namespace tablecue
