#pragma once
// Fetching, changing and putting away a job's partitions. intake.h has what commits bring, and firing.h when one runs.

#include "rules/trigger/step.h"

namespace tablecue {

// With the window that the job's time zone gives it now, which a run from before an edit may not have.
Partition present_partition(const Job& job, const Partition& partition);

Partition partition_of(const Run& run);
// The job's partition of that period which holds the time. It has no series.
Partition partition_holding(const Job& job, Period period, WallTime time);
// One for each series that was known by then, or just the one if the job has no dimensions.
std::vector<Partition> in_each_series(const Job& job, const Partition& dated);
// Throws a Refusal if it is one too many.
void note_series(Step& step, const std::string& series, WallTime start);

// Fetches the partition, or makes it. The reference lasts for the step.
PartitionState& read_partition(Step& step, const Partition& partition);
void save_partition(Job& job, const PartitionState& state);
// Both of those, and has it judged again.
PartitionState& change_partition(Step& step, const Partition& partition);
// Fetches the slice, or makes it, and has it saved.
Slice& change_slice(Step& step, PartitionState& state, const TableName& table);
// Of a table that lacks a dimension. The partition's series is a pattern.
Slice& change_shared_slice(Step& step, const Partition& pattern, const TableName& table);
// Adds what the table has brought for every value of a dimension.
void inherit_shared(const Step& step, const Partition& partition, const TableName& table, Slice& slice);
// Before the condition is evaluated: fetches the slices that a first run needs, and lets in what gates have passed.
void review_slices(Step& step, PartitionState& state);
// A run has taken its changes, or they are passed over. Those that a gate holds keep it open.
void close_partition(Job& job, PartitionState& state);
// For the job's warnings.
void note_skipped(Step& step, PartitionState& state, SkipCause cause);

void rejudge(Job& job, const std::string& name);
// Over as many steps as it takes.
void rejudge_all(Partitions& partitions);
// Hands the changed ones to the step's effects, and lets go of those that are not open.
void put_away_partitions(Step& step);

void note_first_window(Step& step, const Window& window);
const LogPlace& log_place_of(const Job& job, const TableName& table);
// Null if the table's present life has brought nothing.
const Slice* present_slice(const PartitionState& state, const Inputs::Item& input);
// Whether the table has all of the partition, and that has passed its gates.
bool is_slice_in(const PartitionState& state, const Inputs::Item& input);

}  // namespace tablecue
