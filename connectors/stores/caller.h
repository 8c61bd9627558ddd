#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "rules/definition/sources.h"

namespace tablecue {

// Returns what the command prints, or throws a std::runtime_error that reads on from a name for it.
using RunQuery = std::function<std::string(const QueryCommand&, const std::stop_token&)>;

// What a caller lends to the code that reaches stores and catalogs for it.
struct Caller {
  std::stop_token stop{};
  RunQuery run_query{};
};

// Throws a ReadFault if it is stopped meanwhile.
void sleep_unless_stopped(Duration time, const std::stop_token& stop);

}  // namespace tablecue
