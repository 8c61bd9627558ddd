#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tablecue::bench {

// A table's or job's name is one of these and its number.
constexpr std::string_view table_prefix = "bench.t";
constexpr std::string_view job_prefix = "bench-";

enum class TargetKind { http, command };

// The tables and jobs that the daemon is given. Each table's watchers are the next jobs in turn.
struct Workload {
  std::size_t tables{1000};
  std::size_t idle_tables{};  // More, which nothing watches or commits to.
  std::size_t triggers{};     // 0 gives every watcher of every table a job of its own.
  std::size_t watchers{1};
  double quiet_seconds{1};
  double max_wait_seconds{};
  TargetKind target{TargetKind::http};

  std::size_t jobs() const { return triggers == 0 ? tables * watchers : triggers; }
  std::size_t watcher(std::size_t table, std::size_t index) const { return (table * watchers + index) % jobs(); }
};

// Throws if the numbers do not fit together.
void validate(const Workload& workload);

std::vector<std::vector<std::size_t>> tables_by_job(const Workload& workload);

// The `tables` and `jobs` of a configuration file. The jobs report to `target_port` on loopback.
std::string config_text(const Workload& workload, std::uint16_t target_port);

}  // namespace tablecue::bench
