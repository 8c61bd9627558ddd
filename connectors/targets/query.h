#pragma once

#include <stop_token>

#include "connectors/targets/shim_spawner.h"

namespace tablecue {

// More output ends the command.
constexpr std::size_t max_query_output_bytes = std::size_t{64} << 10;

// Runs the command under a shim, waits, and returns its standard output. Safe from any thread. Throws a
// std::runtime_error that reads on from a name for the command, such as "exited with status 1: no such table".
std::string run_query(const ShimSpawner& shims, const QueryCommand& command, const std::stop_token& stop);

}  // namespace tablecue
