#pragma once
// A request to force a job, and the one run that it makes where it is no backfill. Each function throws a Refusal.

#include "rules/trigger/step.h"

namespace tablecue {

constexpr std::size_t max_backfill_partitions = 10'000;

struct ForceRequest {
  bool full{};
  std::string token{};  // Random unless `named_by_token`.
  bool named_by_token{};
  std::optional<std::pair<std::string, std::string>> partitions{};  // From and to, both included.
  std::map<std::string, std::vector<std::string>> where{};          // By dimension, the values to run.
  bool reaches_down{};
  bool ignores_missing{};
  bool dry_run{};
  std::optional<RunKey> repeat{};                // The run whose window is taken.
  bool fingerprint{};                            // Over that window, in place of the job itself.
  std::map<TableName, Version> from_versions{};  // Where these tables' ranges start.
  bool skips{};                                  // It passes over all that is pending, and starts nothing.
  bool lists_runs{true};                         // Those of a backfill.
};

Run force_one(Step& step, const ForceRequest& request);

// The job must be free, and within its limit of unfinished runs.
void require_room(const Job& job, std::size_t new_runs);
// The run of that key, if it is the job's and has a window to take.
Run repeated_run(const Step& step, const RunKey& key);

}  // namespace tablecue
