#pragma once

// What a start reads.

#include <map>
#include <set>
#include <vector>

#include "rules/trigger/job.h"
#include "rules/trigger/trigger.h"
#include "storage/records/journal.h"

namespace tablecue {

struct RecoveredJob {
  Job job{};                           // Without its definition and its views.
  std::vector<TableChanged> missed{};  // What its tables may have told it after its last write, in order.
};

struct Recovered {
  std::map<TableName, Table> tables{};
  std::map<JobId, RecoveredJob> jobs{};
  std::set<AttemptId> launched_commands{};  // For the caller to fill in: only their files tell.

  // Those that may have begun.
  std::set<AttemptId> attempts_under_way() const;
};

Recovered recover(const Reader& reader);

}  // namespace tablecue
