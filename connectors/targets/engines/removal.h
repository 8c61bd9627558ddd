#pragma once

#include "connectors/targets/launcher.h"
#include "connectors/targets/network.h"

namespace tablecue::engines {

// Has the attempt's ended run removed from its engine once Engine::keep_time has passed. What is not done by the time
// the daemon stops stays undone.
void remove_later(Network& network, const Attempt& attempt);

}  // namespace tablecue::engines
