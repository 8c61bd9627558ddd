#include "actors/trigger/sleeper.h"

#include "actors/trigger/trigger_actor.h"
#include "rules/trigger/sleep.h"
#include "storage/records/records.h"

namespace tablecue {
namespace {

class Sleeper final : public Actor<TriggerMessage> {
 public:
  Sleeper(Context& context, std::string asleep) : context_(context), sleep_{std::move(asleep)} {}
  Sleeper(Context& context, Job job) : context_(context) { keep_awake(make_awake_trigger(context, std::move(job))); }

  void receive(TriggerMessage message, TriggerMailbox& self) override {
    if (auto* const order = std::get_if<SleepOn>(&message.body)) {
      sleep_.spec = std::move(order->spec);
      is_configured_ = true;
      return;
    }
    if (!awake_) {
      keep_awake(is_configured_
                     ? wake_trigger(context_, std::exchange(sleep_, {}), self)
                     : make_awake_trigger(context_, stored_job(decode<SleepingJob>(std::exchange(sleep_, {}).job))));
    }
    awake_->receive(std::move(message), self);
    if (context_.awake_triggers <= context_.max_awake_triggers) return;
    std::optional<Sleep> sleep = awake_->fall_asleep();
    if (!sleep) return;
    sleep_ = *std::move(sleep);
    is_configured_ = true;
    awake_.reset();
    --context_.awake_triggers;
  }

 private:
  void keep_awake(std::unique_ptr<AwakeTrigger> trigger) {
    awake_ = std::move(trigger);
    ++context_.awake_triggers;
  }

  Context& context_;
  std::unique_ptr<AwakeTrigger> awake_;
  Sleep sleep_;           // Otherwise.
  bool is_configured_{};  // As of `sleep_`.
};

}  // namespace

std::unique_ptr<Actor<TriggerMessage>> make_trigger_actor(Context& context, Job job) {
  return std::make_unique<Sleeper>(context, std::move(job));
}

std::unique_ptr<Actor<TriggerMessage>> make_trigger_actor(Context& context, std::string asleep) {
  return std::make_unique<Sleeper>(context, std::move(asleep));
}

}  // namespace tablecue
