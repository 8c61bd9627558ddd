#pragma once

// The pipeline that the second simulation plays: a diamond of four jobs over four days.
//
//   daily, unnumbered, hourly ─► left ─► middle ─► foot
//                             └► right ──────────┘

#include <vector>

#include "rules/definition/spec.h"
#include "rules/table/notice.h"
#include "tests/simulation/faults.h"

namespace tablecue::simulation {

// Counted from 2025-12-28, so that the last ends, in UTC, as the simulation begins.
using Day = int;
constexpr Day no_day = -1;
constexpr Day day_count = 4;

// An hourly table's day comes in this many commits.
constexpr int shifts = 3;
constexpr int hours_per_shift = 24 / shifts;

inline const TableName daily_table{"daily"};
inline const TableName unnumbered_table{"unnumbered"};
inline const TableName hourly_table{"hourly"};

std::string name_of_day(Day day);
// Takes an hour's name too.
Day day_named(const std::optional<std::string>& name);
Window window_of_day(const PartitionSpec& spec, Day day);

std::vector<PartitionValues> partitions_of(const TableName& table, Day day, int shift);

bool watches(const JobSpec& job, const TableName& table);

// Makes the configuration, and edits it. A job keeps its tables, its condition, depends_on_past, allow_empty and its
// rule for late data; all else may change.
class PipelineConfig {
 public:
  PipelineConfig(Dice& dice, Report& report);

  Config current() const;
  void edit();
  void unpause_all();

 private:
  struct Role {
    JobSpec job{};
    PartitionSpec partition_by{};
    TableName output{};
    bool is_partitioned{};
    bool is_present{true};
  };

  void add_role(std::string name, const std::vector<TableName>& inputs);
  void tune(Role& role);

  Dice& dice_;
  Report& report_;
  std::vector<Role> roles_;
};

}  // namespace tablecue::simulation
