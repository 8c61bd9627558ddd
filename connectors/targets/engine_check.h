#pragma once

#include <string>
#include <vector>

#include "rules/definition/spec.h"

namespace tablecue {

// For `check --connect`: asks each job's engine whether it takes the credential and knows the work, and starts
// nothing. Returns a sentence for each job that could not run, which names the job. What would only hold its runs
// back, such as a paused DAG, goes to standard error as a warning.
std::vector<std::string> check_engines(const Config& config);

}  // namespace tablecue
