#pragma once

// What a start reads.

#include <deque>
#include <set>
#include <vector>

#include "rules/trigger/job.h"
#include "rules/trigger/trigger.h"
#include "storage/records/journal.h"

namespace tablecue {

struct RecoveredJob {
  JobId id{};
  std::string name{};
  bool removed{};
  std::unique_ptr<Job> job{};          // Without its definition and its views. Null if it has_nothing_to_do.
  std::vector<TableChanged> missed{};  // What its tables may have told it after its last write, in order.
  // In place of `job`: an encoded SleepingJob, and the tables that it has been watching.
  std::string asleep{};
  std::vector<TableName> watched{};
};

// Deques, which give their memory back as they are emptied.
struct Recovered {
  std::deque<std::pair<TableName, Table>> tables{};  // By name.
  std::deque<RecoveredJob> jobs{};                   // By id.
  std::set<AttemptId> launched_commands{};           // For the caller to fill in: only their files tell.

  // Those that may have begun.
  std::set<AttemptId> attempts_under_way() const;
};

Recovered recover(const Reader& reader);

}  // namespace tablecue
