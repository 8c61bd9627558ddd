#pragma once

// What a partition's value means: the spellings of hours, days and months, and their windows.

#include <optional>
#include <string>
#include <vector>

#include "rules/calendar/zone.h"
#include "rules/definition/spec.h"
#include "rules/table/notice.h"

namespace tablecue {

// One partition of a job. Dated names sort in the order of time: 2026-01, 2026-01-01, 2026-01-01T05.
struct Partition {
  std::string name{};
  std::optional<Window> window{};
};

// A partition that a commit has written to.
struct Placement {
  Partition partition{};
  std::optional<Window> part{};  // For a table that is finer than the job.
};

std::string_view name_of(Period period);
Period period_of(const Window& window);

// For a column whose name, in lower case, says what it holds.
std::optional<Period> period_suggested_by(std::string_view column);

// Empty if the values hold none for the table's columns. One that cannot be read, or can in two ways, is a Refusal.
std::vector<Placement> place(const PartitionSpec& spec, const TableName& table, const PartitionValues& values);

// For values that `place` finds none in: a clause, or nothing if they are empty.
std::string why_no_value(const PartitionSpec& spec, const TableName& table, const PartitionValues& values);

// Whether the commit has written to the partition. Values that cannot be read count for none.
bool writes_to(const PartitionSpec& spec, const TableName& table, const Commit& commit, std::string_view name);

// A value as an operator writes it, of any period. Throws a Refusal as `place` does.
Partition read_partition_name(const PartitionSpec& spec, const std::string& text);

// The day or month that holds `time`, or the hour that starts at it.
Partition partition_at(const PartitionSpec& spec, Period period, WallTime time);
Partition partition_before(const PartitionSpec& spec, const Window& window);
Partition partition_after(const PartitionSpec& spec, const Window& window);

// The partition as the job's own columns hold it.
PartitionValues values_of(const PartitionSpec& spec, const Partition& partition);

// The same for two spellings of one set of values. It is stored, so it never changes.
std::uint64_t fingerprint_of(const PartitionValues& values);

}  // namespace tablecue
