#pragma once

// Which partitions of a job a table's values belong to, and which one a name means.

#include <optional>
#include <string>
#include <vector>

#include "rules/calendar/columns.h"
#include "rules/calendar/series.h"
#include "rules/calendar/zone.h"
#include "rules/table/notice.h"

namespace tablecue {

// A partition that reads what a commit has written. If the table lacks a dimension, its series is a pattern.
struct Placement {
  Partition partition{};
  std::optional<Window> part{};  // What was written, unless that is just the partition's own window,
  std::string member{};          // and for which of the values under `all`, in the form of a series.
};

// Empty if the values hold none for the table's columns. One that cannot be read, or can in two ways, is a Refusal.
std::vector<Placement> place(const PartitionSpec& spec, const TableName& table, const PartitionValues& values);

// For values that `place` finds none in: a clause, or nothing if they are empty.
std::string why_no_value(const PartitionSpec& spec, const TableName& table, const PartitionValues& values);

// Whether the partition reads what the commit has written. Values that cannot be read count for none.
bool writes_to(const PartitionSpec& spec, const TableName& table, const Commit& commit, std::string_view name);

// A name as tablecue prints it, or a date of any period as an operator writes it. Throws a Refusal as `place` does.
Partition read_partition_name(const PartitionSpec& spec, const std::string& text);

// The partition as the job's own columns hold it: several values, where they are finer.
std::vector<PartitionValues> values_of(const PartitionSpec& spec, const Partition& partition);

// The same for two spellings of one set of values. It is stored, so it never changes.
std::uint64_t fingerprint_of(const PartitionValues& values);

}  // namespace tablecue
