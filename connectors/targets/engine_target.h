#pragma once

#include <memory>
#include <string>

#include "connectors/targets/engines/conversation.h"
#include "connectors/targets/follower.h"

namespace tablecue {

// Makes the engine's run, unless it is known to have been made, and polls it to its end. An attempt is said to have
// failed or been cancelled only when the engine's run has ended or is known not to exist, since another may follow.
std::unique_ptr<Follower> follow_engine(const engines::Services& services, const std::string& data_dir, Attempt attempt,
                                        AttemptObserver observer);

}  // namespace tablecue
