#pragma once

// What a partition's value means: the spellings of hours, days and months, and their windows.

#include <optional>
#include <string>
#include <vector>

#include "rules/definition/spec.h"
#include "rules/table/notice.h"

namespace tablecue {

// One partition of a job. Dated names sort in the order of time: 2026-01, 2026-01-01, 2026-01-01T05.
struct Slot {
  std::string name{};
  std::optional<Window> window{};
};

// A partition that a commit has written to.
struct Placement {
  Slot slot{};
  std::optional<Window> part{};  // For a table that is finer than the job.
};

bool is_time_zone(const std::string& name);

std::string_view name_of(Period period);
Period period_of(const Window& window);

// For a column whose name, in lower case, says what it holds.
std::optional<Period> period_suggested_by(std::string_view column);

// Empty if the values hold none for the table's columns. One that cannot be read, or can in two ways, is a Refusal.
std::vector<Placement> place(const PartitionSpec& spec, const TableName& table, const Partition& values);

// Whether the commit has written to the partition. Values that cannot be read count for none.
bool writes_to(const PartitionSpec& spec, const TableName& table, const Commit& commit, std::string_view partition);

// A value as an operator writes it, of any period. Throws a Refusal as `place` does.
Slot read_slot(const PartitionSpec& spec, const std::string& text);

// The day or month that holds `time`, or the hour that starts at it.
Slot slot_at(const PartitionSpec& spec, Period period, WallTime time);
Slot slot_before(const PartitionSpec& spec, const Window& window);
Slot slot_after(const PartitionSpec& spec, const Window& window);

// The partition as the job's own columns hold it.
Partition values_of(const PartitionSpec& spec, const Slot& slot);

// The same for two spellings of one set of values. It is stored, so it never changes.
std::uint64_t fingerprint_of(const Partition& values);

}  // namespace tablecue
