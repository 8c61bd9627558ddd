#pragma once

#include <memory>

#include "connectors/client/event_loop.h"
#include "connectors/targets/follower.h"
#include "connectors/targets/shim_spawner.h"

namespace tablecue {

// Runs a command under a shim, or picks up from the files what an earlier process left.
std::unique_ptr<Follower> follow_command(EventLoop& loop, const ShimSpawner& shims, Attempt attempt,
                                         AttemptObserver observer);

}  // namespace tablecue
