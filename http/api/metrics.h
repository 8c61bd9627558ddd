#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include "http/api/cluster_status.h"
#include "http/server/error_counts.h"
#include "rules/run/pools.h"
#include "rules/trigger/job.h"

namespace tablecue {

struct Services;

// What only the daemon knows of itself.
struct Vitals {
  WallTime started_at{};
  std::uintmax_t free_disk_bytes{};
  std::uintmax_t min_free_disk_bytes{};
  bool last_reload_failed{};
  ErrorCounts::ByStatus http_errors{};
  std::optional<ClusterStatus> cluster{};
};

// In Prometheus's text format: those that need no scheduler.
std::string follower_metrics(const Vitals& vitals);

// Counts what happens, from any thread. No label names a job or a table.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // Of one request to POST /v1/commits.
  void note_commits(std::size_t accepted, std::size_t duplicates) {
    if (accepted > 0) accepted_.fetch_add(accepted, std::memory_order_relaxed);
    if (duplicates > 0) duplicates_.fetch_add(duplicates, std::memory_order_relaxed);
  }

  // A request with commits, to any route, has become durable.
  void note_stored(std::chrono::steady_clock::time_point arrived);

  void note(const Effects& effects);

  // In Prometheus's text format. It reads the disk.
  std::string text(const Services& services, const std::vector<PoolStatus>& pools) const;

 private:
  struct Attempts;
  struct Intake;

  std::atomic<std::uint64_t> accepted_{};
  std::atomic<std::uint64_t> duplicates_{};
  std::atomic<std::uint64_t> alerts_{};
  std::atomic<std::uint64_t> scheduled_runs_{};
  std::atomic<std::uint64_t> skipped_runs_{};
  std::atomic<std::uint64_t> missed_deadlines_{};
  std::unique_ptr<Attempts> attempts_;
  std::unique_ptr<Intake> intake_;
};

}  // namespace tablecue
