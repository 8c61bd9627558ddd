#pragma once

// Hours, days, weeks, months, quarters and years: their names and their windows.

#include <optional>
#include <string>

#include "rules/definition/spec.h"

namespace tablecue {

// One partition of a job. The dated names of one period and series sort in the order of time.
struct Partition {
  std::string name{};
  std::optional<Window> window{};
  std::string series{};  // Its dimensions' values, such as "region=eu". See series.h.
};

std::string_view name_of(Period period);
Period period_of(const Window& window);

// The one that holds `time`, or the hour that starts at it. It has no series.
Partition partition_at(const PartitionSpec& spec, Period period, WallTime time);

// That of the partition which lies so many later.
Window shifted(const PartitionSpec& spec, const Window& window, std::int64_t partitions);

// What the partition with this window reads of a table.
Window window_read(const PartitionSpec& spec, const PartitionColumns& table, const Window& window);

}  // namespace tablecue
