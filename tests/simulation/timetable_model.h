#pragma once

// What must hold of ticks, deadlines, pools, gates and skips. It knows only what reaches the disk and the machine, and
// does its own arithmetic of time.

#include <map>

#include "rules/run/run.h"
#include "tests/simulation/faults.h"
#include "tests/world/world.h"

namespace tablecue::simulation {

// The jobs, each of which is there for one rule:
//   ticker   a schedule, under any catch_up          hourly   a schedule with partitions
//   both     all_of a schedule and table a           due      tables a and b, or else its deadline
//   check    table a                                 publish  table a, as far as `check` has passed it
// ticker, both and check share a pool.
struct Timetables {
  static constexpr std::chrono::minutes ticker_period{20};
  static constexpr std::chrono::minutes both_period{30};
  static constexpr std::chrono::minutes hourly_delay{10};
  static constexpr std::chrono::minutes deadline_period{40};
  static constexpr std::chrono::minutes closure_period{120};
  static constexpr std::chrono::minutes closure_length{25};

  TriggerSpec::CatchUp catch_up{};
  std::size_t slots{};
  std::map<std::string, std::size_t> max_concurrent_runs{};
  std::map<std::string, int> priorities{};  // Of the pool's jobs.
};

class TimetableModel {
 public:
  TimetableModel(const Timetables& timetables, Report& report, const testing::World& world);

  void on_write(const Batch& batch);
  void on_start(const Attempt& attempt);
  // The clock moves only at rest or while the daemon is down, and a rest follows each move.
  void on_crash();
  void on_rest();
  // Once every job has had a change, a tick and time to succeed.
  void check_all_done() const;

  std::vector<RunKey> failed_runs() const;

 private:
  struct JobModel {
    std::vector<const Run*> runs{};  // By number.
    bool paused{};
    WallTime ticked{};                        // Its ticks up to here are in runs,
    std::map<TableName, Version> versions{};  // as are these.

    Version version_of(const TableName& table) const {
      return versions.contains(table) ? versions.at(table) : no_version;
    }
  };

  // The time between two deadlines.
  struct Stretch {
    WallTime start{};
    std::set<RunKey> runs{};
    std::set<RunKey> doubtful_runs{};  // Made as it began, so perhaps of the one before.
    bool has_succeeded{};              // Before its deadline.
    std::size_t alerts{};
  };

  void on_new_run(JobModel& job, const Run& run);
  void check_ranges(JobModel& job, const Run& run);
  void check_window(JobModel& job, const Run& run, Duration period);
  void check_partition(JobModel& job, const Run& run);
  void check_due_run(const JobModel& job, const Run& run);
  void check_deadline();
  void check_pool();
  void check_nothing_is_due() const;

  bool is_free(const std::string& job) const;
  bool has_change(const std::string& job, const TableName& table) const;
  bool is_closed() const;
  std::size_t running_in_pool() const;
  // The highest version that `check` has succeeded on, with nothing before it left open.
  Version passed() const;

  const Timetables& timetables_;
  Report& report_;
  const testing::World& world_;
  WallTime began_;
  WallTime latest_;  // The clock has never shown more.
  std::map<TableName, Version> versions_;
  std::map<RunKey, Run> runs_;
  std::set<RunKey> ever_failed_;
  std::set<AttemptId> started_;
  std::map<std::string, JobModel> jobs_;
  Stretch stretch_;
  std::vector<RunKey> runs_since_deadline_;  // While a deadline has passed, until the next rest.
  bool owes_deadline_run_{};
  std::map<AttemptId, std::size_t> waiting_;  // For the pool, at the last rest, and since which rest.
  std::size_t rests_{};
  WallTime wall_at_rest_;
  std::optional<Duration> set_back_at_;
};

}  // namespace tablecue::simulation
