#pragma once

#include "bench/audit.h"
#include "bench/receiver.h"

// Reads the daemon's JSON.
namespace tablecue::bench {

// Each table's version at the daemon. Throws unless it has the workload's jobs, ready to fire. `token` may be empty.
std::vector<std::int64_t> find_positions(const std::string& url, const std::string& token, const Workload& workload);

// Throws unless it is the document of a run of the workload.
StartedRun parse_run(const Delivery& delivery, const Workload& workload);

}  // namespace tablecue::bench
