#pragma once

// The runs that a configuration would have had. Both functions throw a Refusal, and start nothing.

#include <optional>
#include <string>

#include <boost/json/fwd.hpp>

#include "rules/definition/spec.h"
#include "storage/records/journal.h"

namespace tablecue {

// Empty strings do not filter.
struct SimulationQuery {
  std::string since{};
  std::string until{};
  std::string job{};
  std::vector<std::string> failing_jobs{};
  std::optional<double> run_seconds{};
  std::size_t limit{10};  // Of the runs listed for each job and side.
};

// Answers the body of POST /v1/simulate with JSON. It reads the disk.
std::string simulate_request(const std::string& body, const Reader& history);

// The same answer, for a file of commits, or for none if its name is empty.
boost::json::value simulate_file(const Config& config, const std::string& file, const SimulationQuery& query);

}  // namespace tablecue
