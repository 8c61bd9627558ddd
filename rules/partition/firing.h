#pragma once
// Which partition gets a job's free slot. The engine says which may fire.

#include "rules/partition/order.h"

namespace tablecue {

// The partitioned half of settle. The views are at least fresh, and the logs are read.
void settle_partitions(Step& step, Views views);

// Brings each partition up to date with the runs that the step has saved. Doing so twice is harmless.
void note_partition_runs(Step& step);

// Makes a forced run `held` or `queued`, as its inputs are. Returns whether that has changed it.
bool hold_for_inputs(Step& step, PartitionState& state, Run& run);

// Passes over all that it waits for. The run, which has its key, becomes the record of that.
void skip_partition(Step& step, PartitionState& state, Run& run);

// For a forced run that is still in line when its job loses its partition_by or is removed. Returns whether it may have
// a slot, and if so gives it its revision.
bool take_leftover_turn(Step& step, Run& run);

// The partition's forced run that has yet to get a slot, or null.
Run* run_in_line(const Job& job, const std::string& name);

}  // namespace tablecue
