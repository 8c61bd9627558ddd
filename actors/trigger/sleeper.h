#pragma once

#include "actors/runtime/runtime.h"

namespace tablecue {

// A job's actor, which wakes it for each message and lets it sleep in between, if too many are awake.
std::unique_ptr<Actor<TriggerMessage>> make_trigger_actor(Context& context, Job job);
// From an encoded SleepingJob.
std::unique_ptr<Actor<TriggerMessage>> make_trigger_actor(Context& context, std::string asleep);

}  // namespace tablecue
