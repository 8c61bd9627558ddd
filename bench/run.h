#pragma once

#include "bench/session.h"

namespace tablecue::bench {

struct RunOptions {
  Subject subject{};
  Workload workload{};
  Traffic traffic{};
  LoadPlan plan{};
  std::filesystem::path json{};  // Each is written if it is given.
  std::filesystem::path svg{};
};

// `tablecue-bench run`: one load, its figures and its audit. True if that passed.
bool run_and_report(const RunOptions& options);

}  // namespace tablecue::bench
