#pragma once

#include "rules/calendar/calendar.h"
#include "rules/run/run.h"

namespace tablecue {

// The runs of partitions, or of past ticks, that one request forced. It is stored once, before the first of them.
struct Backfill {
  std::string id{};
  JobId job_id{};
  std::string job{};
  std::string request{};  // The same for two that ask for the same. Empty if a token names it.
  std::vector<RunKey> runs{};
  // What it takes to make the rest of the runs after a crash.
  std::vector<Partition> partitions{};
  Cause cause{};
  bool ignores_missing{};
  bool is_of_ticks{};  // Then each of `partitions` is only a tick with its window.
};

}  // namespace tablecue
