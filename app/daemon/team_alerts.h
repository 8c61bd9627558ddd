#pragma once

#include "rules/definition/spec.h"
#include "storage/records/journal.h"

namespace tablecue {

// For each team whose mistakes are new since `before`: alerts on as few of its jobs as reach all who hear of their
// trigger errors.
Batch alerts_for_refused_teams(const Config& config, const std::vector<TeamSpec>& before, Journal& journal, Moment now);

}  // namespace tablecue
