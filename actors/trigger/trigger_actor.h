#pragma once

#include "actors/runtime/runtime.h"

namespace tablecue {

// What a trigger keeps while its job sleeps.
struct Sleep {
  std::string job{};  // An encoded SleepingJob.
  std::shared_ptr<const JobSpec> spec{};
  std::optional<Instant> wake_at{};  // Its timer is set already.
};

// A trigger whose job is awake.
class AwakeTrigger : public Actor<TriggerMessage> {
 public:
  // Nothing if the job cannot sleep now. Otherwise this is the last call.
  virtual std::optional<Sleep> fall_asleep() = 0;
};

// It waits for its first Configure.
std::unique_ptr<AwakeTrigger> make_awake_trigger(Context& context, Job job);
std::unique_ptr<AwakeTrigger> wake_trigger(Context& context, Sleep sleep, TriggerMailbox& self);

}  // namespace tablecue
