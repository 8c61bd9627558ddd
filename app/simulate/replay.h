#pragma once

// Runs a history through the real rules and actors, on this thread and a virtual clock. It starts and reads nothing.

#include <map>

#include "app/simulate/history.h"

namespace tablecue {

struct ReplayedRun {
  std::string job{};
  WallTime started_at{};
  std::string document{};
};

struct ReplayPlan {
  std::map<std::string, Duration> run_times{};  // By job; zero if absent. Every run succeeds.
  // Past any of these, the replay is refused.
  std::size_t max_runs{};
  std::size_t max_records{};  // On the disk, which is in memory.
  std::chrono::seconds max_real_time{};
};

// The runs in the order of their starts, those that timers start after the last arrival included.
std::vector<ReplayedRun> replay(Config config, History history, const ReplayPlan& plan);

}  // namespace tablecue
