#pragma once

#include <memory>

#include "launch/follower.h"
#include "launch/shim_spawner.h"
#include "net/event_loop.h"

namespace tablecue {

// Runs a command under a shim, or picks up from the files what an earlier process left.
std::unique_ptr<Follower> follow_command(EventLoop& loop, const ShimSpawner& shims, Attempt attempt,
                                         AttemptObserver observer);

}  // namespace tablecue
