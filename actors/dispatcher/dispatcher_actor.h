#pragma once

#include "actors/runtime/runtime.h"
#include "connectors/targets/launcher.h"

namespace tablecue {

// Hands each attempt to the launcher once. Commands past `max_running_commands` wait their turn, oldest first.
std::unique_ptr<Actor<DispatcherMessage>> make_dispatcher_actor(Context& context, Launcher& launcher,
                                                                std::size_t max_running_commands);

}  // namespace tablecue
