#pragma once
// How much a table has brought of what a partition reads.

#include "rules/trigger/step.h"

namespace tablecue {

// Each is true if it brings something new.
bool add_part(const PartitionSpec& spec, const TableName& table, const Placement& placement, Slice& slice);
// From the slice of a table that lacks a dimension, which all its values share.
bool add_shared(const PartitionSpec& spec, const TableName& table, const Partition& partition, const Slice& shared,
                Slice& slice);

// Whether all that the partition reads of the table lies before `start`.
bool needs_nothing(const PartitionSpec& spec, const PartitionColumns& table, const Window& window);

// The first of the times, or of the values under `all`, that the slice lacks.
std::vector<Missing::Gap> gaps_in(const PartitionSpec& spec, const TableName& table, const Partition& partition,
                                  const Slice* slice);

}  // namespace tablecue
