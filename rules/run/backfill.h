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
  bool reaches_down{};
};

struct BackfillCancel {
  Instant at{};
};

// What a backfill has yet to do in some jobs.
struct BackfillWork {
  std::size_t waiting{};  // It has no run yet.
  bool is_under_way{};
  std::map<std::string, std::size_t> blocked{};  // By job, what gets no run without an operator.
};

}  // namespace tablecue
