#pragma once

// What the columns of a partition_by hold. Their names and `period` tell that, and never their values.

#include "rules/definition/spec.h"

namespace tablecue {

// For a name in lower case. Short forms, such as `d`, count only where a column stands in a list.
std::optional<Period> period_suggested_by(std::string_view column, bool is_in_list = false);

// Fills in `time`, and `dimensions` unless they are given.
void sort_out_columns(PartitionColumns& columns);

// How long a time one value of the columns stands for; null if only the value tells.
std::optional<Period> period_held(const PartitionColumns& columns);

// That of the job's partitions; null if only their values tell, or they are text.
std::optional<Period> period_of(const PartitionSpec& spec);

// Whether the first release, which went by the values, may have read them otherwise.
bool was_read_by_values(const PartitionColumns& columns);
// How they are read now, and what to write otherwise, in sentences.
std::string describe_reading(const PartitionSpec& spec);

}  // namespace tablecue
