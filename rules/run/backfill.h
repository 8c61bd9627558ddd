#pragma once

// Forced runs. A function that throws a Refusal has changed nothing.

#include "rules/trigger/job.h"

namespace tablecue {

constexpr std::size_t max_backfill_partitions = 10'000;

struct ForceRequest {
  bool full{};
  std::string token{};  // Random unless `named_by_token`.
  bool named_by_token{};
  std::optional<std::pair<std::string, std::string>> partitions{};  // From and to, both included.
  bool ignores_missing{};
  bool dry_run{};
  std::optional<RunKey> repeat{};  // The run whose window is taken.
  bool fingerprint{};              // Over that window, in place of the job itself.
};

struct Forced {
  std::string id{};  // A backfill's, or the key of the one run. Empty, as are the keys, for a dry run without a token.
  std::vector<Run> runs{};
};

// Needs views that are current.
Forced force_runs(Step& step, const ForceRequest& request);

}  // namespace tablecue
