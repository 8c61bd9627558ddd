#pragma once

#include "bench/compare.h"
#include "bench/finding.h"
#include "bench/session.h"

// What the rows of the comparison share. Whatever measures the daemon audits it too, and throws if that fails.
namespace tablecue::bench {

constexpr std::size_t usual_tables = 1000;
constexpr std::size_t usual_connections = 64;

struct Contender {
  std::string name{};
  std::function<double()> measure{};
};

// Measures the contenders in turn, again and again, so that a machine that drifts treats them alike.
std::vector<Side> interleave(const CompareOptions& options, const std::vector<Contender>& contenders);

inline RowResult without_released() { return {.skipped = "give --released PROGRAM"}; }

// Commits a second in a closed loop. Each repeat starts a new server.
struct RateTrial {
  Workload workload{};  // Its quiet period becomes as long as the load, so the jobs fire after it.
  Traffic traffic{};
  double slow_sync_millis{};
  std::filesystem::path program{};  // If empty, the one beside the harness.
};
double daemon_rate(const CompareOptions& options, RateTrial trial = {});
double bare_rate(const CompareOptions& options, double slow_sync_millis = 0);

// Medians in milliseconds, of one thing at a time with pauses between.
double daemon_start_millis(const CompareOptions& options, TargetKind target);
double bare_reply_millis(const CompareOptions& options);
double direct_spawn_millis(const CompareOptions& options);

}  // namespace tablecue::bench
