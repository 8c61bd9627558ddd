#pragma once

// What a run covers. Every version lies in a run's range or beyond the job's cursor, so there are no gaps.

#include "rules/trigger/job.h"

namespace tablecue {

// Ranges from each cursor to where its table stands, or from the table's start if `full`. Moves the cursors.
std::map<TableName, Range> cut_ranges(Trigger& trigger, bool full);

// Widens `run` over every earlier run of the job that failed or was cancelled, and returns those.
std::vector<Run*> fold_failures(Job& job, Run& run);

// Whether the commit, received in the record at `sequence`, lies in the range.
bool covers(const Range& range, const LoggedCommit& commit, Sequence sequence);

}  // namespace tablecue
