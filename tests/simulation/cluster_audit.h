#pragma once

// Judges several nodes by what senders were told and what targets received. It reads no record.

#include <map>
#include <set>

#include "connectors/targets/launcher.h"
#include "rules/table/table.h"
#include "tests/simulation/faults.h"

namespace tablecue::simulation {

// The jobs "plain" and "daily" watch table a, "quiet" watches b, and "call", a request, both. "ticker" has a schedule.
// The first three share the pool.
struct ClusterJobs {
  static constexpr std::chrono::seconds quiet_time{4};
  static constexpr std::chrono::seconds retry_interval{3};
  static constexpr std::chrono::seconds tick_period{60};

  std::size_t pool_slots{};
  std::size_t days_at_once{};
  std::size_t max_running_commands{};

  Config config() const;
};

struct SentCommit {
  std::string table{};
  std::int64_t version{};

  std::string day() const;
  auto operator<=>(const SentCommit&) const = default;
};

class ClusterAudit {
 public:
  ClusterAudit(const ClusterJobs& jobs, Report& report) : jobs_(jobs), report_(report) {}

  // Returns whether it has been acknowledged before.
  bool on_sent(const SentCommit& commit, WallTime now);
  void on_acknowledged(const SentCommit& commit, bool was_acknowledged, const Tally& tally);
  void on_start(const Attempt& attempt, WallTime now);
  void on_end(const AttemptId& id, RunState state, WallTime now);
  void on_retried_by_hand(const RunKey& key) { retried_by_hand_.insert(key); }

  // Work may now be repeated, and what has been acknowledged is owed no longer.
  void on_lost_writes();

  // Null if it never began.
  std::optional<RunState> state_of(const AttemptId& id) const;
  void check_all_done(WallTime now) const;

 private:
  // Versions after `from` up to `to`, or the window of a tick in seconds.
  struct Span {
    std::int64_t from{};
    std::int64_t to{};
  };

  struct Start {
    std::string job{};
    std::string partition{};
    std::map<std::string, Span> spans{};  // By table, or under no name for a tick.
    RunState state{RunState::running};
    WallTime ended_at{};
  };

  static Start start_of(const Attempt& attempt);
  void check_command(const AttemptId& id, const Start& start, WallTime now) const;
  void check_slots(const Start& start) const;

  const ClusterJobs& jobs_;
  Report& report_;
  bool has_lost_writes_{};
  std::map<SentCommit, WallTime> first_sent_;
  std::set<SentCommit> acknowledged_;
  std::map<AttemptId, Start> starts_;
  std::map<std::string, std::int64_t> done_up_to_;  // By job.
  std::set<RunKey> retried_by_hand_;
  TextMap bodies_;  // By idempotency key.
};

}  // namespace tablecue::simulation
