#pragma once

// Runs get a bounded share of the process's descriptors, so that many coming due at once cannot take those that the
// database needs. Both functions follow the descriptor limit as it stands at the call, and log a cap that it imposes.

#include <cstddef>

namespace tablecue {

// How many commands may run at once, and how many requests may be in flight: `wanted`, or fewer.
std::size_t affordable_commands(std::size_t wanted);
std::size_t affordable_requests(std::size_t wanted);

}  // namespace tablecue
