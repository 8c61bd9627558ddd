#pragma once

// Runs a history through the real rules and actors, on this thread and a virtual clock. It starts and reads nothing.

#include <map>

#include "app/simulate/history.h"
#include "rules/run/run.h"
#include "rules/trigger/alert.h"

namespace tablecue {

struct ReplayedRun {
  std::string job{};
  WallTime started_at{};
  std::string document{};
  RunState state{};
};

struct Replayed {
  std::vector<ReplayedRun> runs{};  // In the order of their starts.
  std::vector<Alert> missed_deadlines{};
};

struct ReplayPlan {
  std::map<std::string, Duration> run_times{};  // By job; zero if absent.
  std::set<std::string> failing_jobs{};         // The runs of all others succeed.
  // Past any of these, the replay is refused.
  std::size_t max_runs{};
  std::size_t max_records{};  // On the disk, which is in memory.
  std::chrono::seconds max_real_time{};
};

// The jobs are added when `span` starts. Ticks and deadlines end with it, but timers that are running then run out.
Replayed replay(Config config, History history, Window span, const ReplayPlan& plan);

}  // namespace tablecue
