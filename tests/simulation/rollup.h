#pragma once

// The pipeline that the rollup simulation plays, over nine days that hold a change of the clocks. Its calendar is a
// fixed table.
//
//   clicks (region, hour) ─► regional (region, day) ─► total (day, all of eu and us) ─► rolling (day, offsets)
//   rates (day) ───────────┘                                                         └► weekly

#include <optional>
#include <vector>

#include "rules/definition/spec.h"
#include "rules/table/notice.h"
#include "tests/simulation/faults.h"

namespace tablecue::simulation::rollup {

// Upstream first.
enum Stage : std::uint8_t { regional, total, rolling, weekly };
inline constexpr std::array<std::string_view, 4> job_names{"regional", "total", "rolling", "weekly"};

// `total` needs the first two. The third may come late.
inline constexpr std::array<std::string_view, 3> regions{"eu", "us", "ap"};
constexpr int region_count = regions.size();
constexpr int no_region = -1;

// Day 0 is a Sunday, and the clocks change early on the next.
constexpr int day_count = 9;
constexpr int day_of_change = 7;

// A region's day of clicks comes in this many parts.
constexpr int shift_count = 3;

inline const TableName clicks{"clicks"};
inline const TableName rates{"rates"};

// A shift of clicks, or with no region a day of rates.
struct Piece {
  int region{};
  int day{};
  int shift{};
};

// What a version of a table holds.
struct Write {
  TableName table{};
  std::vector<Piece> pieces{};
};

struct Zone {
  std::string_view name{};
  std::chrono::sys_days first_day{};
  int first_week{};               // The ISO week that day 0 ends.
  std::chrono::minutes before{};  // Ahead of UTC, until the change,
  std::chrono::minutes after{};   // and from then on.
};

struct Setup {
  explicit Setup(Dice& dice);

  std::string yaml() const;
  std::string date_of(int day) const;
  WallTime start_of(int day) const;
  // Of the partition that begins on that day.
  std::string name_of(Stage stage, int region, int day) const;
  std::vector<PartitionValues> partitions_of(const std::vector<Piece>& pieces) const;

  Zone zone;
  bool has_local_hours;
  bool depends_on_past;  // These two are of `regional`.
  bool waits_for_day_end;
  std::pair<int, int> offsets;
  int rolling_start;
  bool weeks_start_on_sunday;
  bool ignores_late_data;  // `weekly` does.
  std::array<std::size_t, job_names.size()> slots{};
  std::optional<TableName> readable{};
};

}  // namespace tablecue::simulation::rollup
