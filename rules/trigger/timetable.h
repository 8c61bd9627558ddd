#pragma once
// How far a job has come in time.

#include <map>
#include <optional>

#include "base/boxed.h"
#include "base/names.h"
#include "base/time.h"

namespace tablecue {

struct Timetable {
  // For each schedule, by its text: when the job got it. Earlier ticks start nothing.
  std::map<std::string, WallTime> added{};
  // Without partitions, the ticks up to `taken` are in runs, and those after it, up to `reached`, wait for one. With
  // partitions, the windows up to `taken` have had their tick.
  WallTime taken{};
  WallTime reached{};
  bool is_by_partition{};

  // Without partitions, the last deadline that has been checked. With them, the end of the last such window.
  std::optional<WallTime> checked{};
  // Of a job without partitions: what the runs numbered from here on have done,
  Sequence first_run{};
  bool has_started{};
  bool has_succeeded{};
  std::optional<WallTime> overdue{};         // and a deadline that has yet to start its run.
  std::map<std::string, WallTime> missed{};  // By partition, or "" for the whole job: deadlines not made good since.
  // Those that `missed` had no room for: how many partitions have a missed_deadline from this time on.
  std::uint64_t more_missed{};
  WallTime more_missed_from{};
  UnknownFields unknown{};

  bool was_free{};  // Not stored: at its last step, a tick could have started a run.
};

}  // namespace tablecue
