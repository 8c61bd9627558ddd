#pragma once

#include "actors/runtime/runtime.h"

namespace tablecue {

// Owns one job: its cursors, its timers, and its runs until they are closed.
std::unique_ptr<Actor<TriggerMessage>> make_trigger_actor(Context& context, DispatcherMailbox& dispatcher, Job job);

}  // namespace tablecue
