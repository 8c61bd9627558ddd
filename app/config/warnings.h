#pragma once

#include "rules/definition/spec.h"

namespace tablecue {

// For `check`: a sentence for each setting of a job that is valid, but is unlikely to do what its author meant.
std::vector<std::string> job_warnings(const Config& config, WallTime now);

}  // namespace tablecue
