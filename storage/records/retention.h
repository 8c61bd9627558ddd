#pragma once

// Removes history that is past its time. It never removes a table's newest record, a record that a job has yet to
// consume, or the range of a run that is unfinished, or that a job which watches the table has yet to cover.

#include <functional>
#include <set>
#include <vector>

#include "rules/run/run.h"
#include "storage/records/journal.h"

namespace tablecue {

struct Sweep {
  Instant cutoff{};  // What is older goes.

  // Returns once the batch is durable; false ends the sweep early.
  std::function<bool(Batch)> erase{};
  // Called before the run's record goes.
  std::function<void(const Run&)> remove_output{};
  // These records are rewritten, so only their table can erase them safely: see expired_log_files.
  std::function<void(const TableName&, std::vector<Version>)> forget_log_files{};
};

// One at a time. Returns the names of the jobs that have kept history past its time.
std::set<std::string> run_sweep(const Reader& reader, const Sweep& sweep);

// Erases those of the records that are still older than `cutoff`.
Batch expired_log_files(const Journal& journal, const TableName& table, const std::vector<Version>& versions,
                        Instant cutoff);

}  // namespace tablecue
