#pragma once

// When a partition runs.

#include "rules/partition/partition.h"

namespace tablecue {

// The partitioned half of settle.
void settle_partitions(Step& step, bool views_are_current);

// Brings each partition up to date with the runs that the step has saved. Doing so twice is harmless.
void note_partition_runs(Step& step);

// For a forced run that is still in line when its job loses its partition_by or is removed. Returns whether it may have
// a slot, and if so gives it its revision.
bool take_leftover_turn(Step& step, Run& run);

// Each table from its start to where it stands.
std::map<TableName, Range> whole_ranges(const Job& job, const PartitionState& state, Cause cause);

// When the timers let a ready partition fire. Null while the minimum interval waits for a run's end.
std::optional<Instant> due_time(const Job& job, const PartitionState& state);

// Under depends_on_past: the failed or cancelled run that the partition must not pass, or null.
const Run* failure_before(const Job& job, const Partition& slot);

// Whether it is ready, and nothing that needs an operator or more data stands before its run.
bool is_on_its_way(const Job& job, const PartitionState& state);

}  // namespace tablecue
