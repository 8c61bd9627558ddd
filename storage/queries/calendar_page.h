#pragma once

// A stretch of a job's dated partitions with no gap: those that it has never seen are there too.

#include "storage/queries/history.h"

namespace tablecue {

struct CalendarRequest {
  WallTime now{};
  std::optional<WallTime> until{};  // A time in the page's last row. Without it, now.
  std::string series{};             // Part of the dimensions' values, in lower case.
};

struct CalendarCell {
  // Of one that was never seen: whether it lies before the first that was, after now, or between those.
  enum class Absence { before, missing, future };

  Partition partition{};
  std::optional<PartitionState> state{};
  Absence absence{};
};

// The hours of a day, the days of a month, or the longer periods of a year, in the job's zone and in one series.
struct CalendarRow {
  std::string title{};
  std::string series{};
  std::vector<CalendarCell> cells{};
};

struct CalendarPage {
  std::optional<Period> period{};        // Null, and no rows, if most of the partitions are no dates.
  std::vector<CalendarRow> rows{};       // Newest first.
  std::vector<PartitionState> others{};  // They fit no row: text, another period, or a date past the present row.
  std::size_t others_left_out{};
  std::size_t series_left_out{};
  // Values for `until`.
  std::optional<WallTime> earlier{};
  std::optional<WallTime> later{};
  std::optional<WallTime> newest_seen{};
};

CalendarPage calendar_page(const Reader& reader, JobId job, const PartitionSpec& spec, const CalendarRequest& request);

// When the oldest change came that waits in that partition, or with an empty name in any of the first few thousand.
std::optional<WallTime> waiting_since(const Reader& reader, JobId job, const std::string& partition);

}  // namespace tablecue
