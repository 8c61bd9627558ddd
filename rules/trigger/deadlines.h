#pragma once
// A job's deadline: the alert for what has not succeeded in time, and the run that starts with what there is.

#include "rules/trigger/step.h"

namespace tablecue {

// Checks the deadlines that have come, and has the job woken at the next.
void watch_deadline(Step& step, Views views);

// The tables that have brought no change to the job, or not all of the partition.
std::vector<TableName> absent_tables(const Job& job, const PartitionState* partition);

std::optional<WallTime> coming_deadline(const Job& job);

// For a job without partitions.
bool is_overdue(const Job& job);
// Before the run moves the cursors. Returns whether the job was overdue.
bool take_deadline(Step& step, Run& run);
void note_start_for_deadline(Step& step, const Run& run);
// From the runs that the step has saved.
void note_successes_for_deadline(Step& step);

}  // namespace tablecue
