#pragma once

// Reading a table's own log: Delta, Iceberg or plain files, on a local disk or in a store; or its probe.

#include <memory>
#include <string>
#include <vector>

#include "connectors/stores/caller.h"
#include "rules/definition/spec.h"
#include "rules/table/reading.h"

namespace tablecue {

// A first read reads this many of the newest Delta commits, or moves of Iceberg's main, in full. All that came before,
// cleaned up or not, stands as one commit that changes data.
constexpr std::size_t max_history_commits = 1000;

struct ReadRequest : ReadStart, Caller {};

// Waits on the disk or the network, within time limits, and returns soon after a stop is requested. It never throws.
// Safe from any thread, for different tables at once.
Reading read_table(const ReadRequest& request);

// Names the server or disk that a reading of this table may have to wait for.
std::string origin_of_table(const TableSpec& table);

}  // namespace tablecue
