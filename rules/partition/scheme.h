#pragma once
// What an edit of partition_by does to the partitions that a job has.

#include "rules/partition/partition.h"

namespace tablecue {

// Follows a new definition, which may have gained, lost or changed its partition_by.
void configure_partitions(Step& step);

// For a job that has lost its partition_by: closes those whose changes a run has taken, or that are its no longer.
void close_merged_partitions(Step& step);

// Some edits need a look at every stored partition. This is the name after which that goes on, if it is under way.
std::optional<std::string> next_survey(const Job& job);
// The next of them, or none at their end.
void survey_partitions(Step& step, const std::vector<PartitionState>& stored);

}  // namespace tablecue
