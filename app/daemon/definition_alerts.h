#pragma once
// Alerts about the definitions themselves, which belong to no one job.

#include "rules/trigger/alert.h"
#include "storage/records/journal.h"

namespace tablecue {

// As few of some jobs as reach all who hear of their trigger errors. If nobody does, the first; or an empty name.
struct Contacts {
  std::vector<std::string> jobs{""};
  bool has_recipients{};
};

// Among the jobs that watch a discovered table: by its pattern's source, and under an empty name for all.
std::map<std::string, Contacts> discovery_contacts(const Config& config);

// Adds a copy of the alert for each of the jobs.
void add_alerts(Batch& batch, Alert alert, const Contacts& contacts, Journal& journal);

// For each team whose mistakes are new since `before`.
Batch alerts_for_refused_teams(const Config& config, const std::vector<TeamSpec>& before, Journal& journal, Moment now);

}  // namespace tablecue
