#pragma once

// What a run covers. Every version lies in a run's range or beyond the job's cursor, so there are no gaps.

#include "rules/trigger/step.h"

namespace tablecue {

// From each cursor to where its table stands, or from the table's start if `full`.
Ranges next_ranges(const Inputs& inputs, bool full);
// Once a run has taken those.
void move_cursors(Step& step, bool full);
// What a partition's run covers: each table from its start. A forced one may not know its partition yet.
Ranges whole_ranges(const Step& step, const PartitionState* partition, bool is_forced);

// Leaves no version or snapshot in the ranges that cannot be loaded: see loadable_range.
void keep_loadable(const Step& step, Ranges& ranges);

// Widens the ranges and the window of `run` over every earlier run of the job that failed or was cancelled, and returns
// those. It stays loadable.
std::vector<Run*> fold_failures(Step& step, Run& run);

// Whether the commit, received in the record at `sequence`, lies in the range.
bool covers(const Range& range, const LoggedCommit& commit, Sequence sequence);

}  // namespace tablecue
