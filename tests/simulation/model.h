#pragma once

// What the promises say must happen, worked out without the rules. It learns from the disk which notices arrived and
// which runs were made, keeps every fact in plain lists, and throws a Violation when the two disagree.
// It relies on time passing, lives ending and triggers being edited only while the daemon is at rest or down.

#include <map>
#include <set>

#include "connectors/targets/launcher.h"
#include "rules/table/notice.h"
#include "storage/records/journal.h"
#include "tests/simulation/faults.h"

namespace tablecue::simulation {

class Model {
 public:
  explicit Model(Report& report) : report_(report) {}

  // Time as the documentation defines it for timers.
  Duration now() const { return now_; }
  void pass(Duration duration) { now_ += duration; }
  void restart(WallTime wall);

  void configure(const Config& config);
  void on_write(const Batch& batch, WallTime wall);
  void on_acknowledged(const std::vector<Notice>& request);
  void on_start(const Attempt& attempt);
  void on_success(const RunKey& key) { truly_succeeded_.insert(key); }

  // Nothing that is due may be left undone.
  void check_at_rest(const std::vector<AttemptId>& running, bool commands_at_limit);
  // Once every job has caught up: every commit that a job should see lies in a run that succeeded.
  void check_all_processed() const;

  std::optional<Duration> next_deadline() const;
  Version highest_version(const TableName& table) const;
  std::vector<Run> runs_in_need() const;  // Neither succeeded nor covered.

 private:
  // A commit without a version is numbered in the order of arrival.
  using Place = std::pair<std::uint32_t, std::int64_t>;  // Life and version.

  struct Arrival {
    Place place{};
    Duration time{};
    std::uint64_t request{};
    bool is_change{};
  };

  struct TableModel {
    Place position{0, -1};
    std::set<Place> received{};
    std::map<std::string, std::int64_t> ids{};
    std::vector<Arrival> data{};
    Event health{Event::access_restored};
    std::optional<Duration> last_ok{};  // When it last went out of service, if it has not rested since.
  };

  struct Watch {
    bool active{};
    std::optional<Place> done{};
    std::optional<std::size_t> joined_at{};  // In TableModel::data, while start_from: now has yet to fix the start.
    std::optional<Place> owed_from{};        // Everything after this must be processed in the end.
    std::vector<Arrival> pending{};
  };

  struct JobModel {
    std::shared_ptr<const JobSpec> spec{};
    bool paused{};
    std::map<TableName, Watch> watches{};
    // They differ only after an edit, which may judge the changes from before it in either way.
    std::optional<Duration> earliest_ready{};
    std::optional<Duration> latest_ready{};
    std::optional<Duration> last_fired{};
    std::optional<Duration> last_ended{};
    std::set<std::uint64_t> consumed_requests{};
    std::vector<RunKey> runs{};
  };

  struct RunModel {
    Run run{};
    std::optional<Duration> retry_due{};
    std::set<std::uint32_t> started{};
    std::map<std::uint32_t, std::string> keys{};  // What an HTTP target got: the key of each attempt,
    TextMap requests{};                           // and the first request under each key.
  };

  void on_commit(const TableName& name, const Commit& commit);
  void on_run(Run run);
  void on_new_run(JobModel& job, const Run& run);
  void check_start_of_range(const JobModel& job, const TableName& table, const Run& run) const;
  void check_firing(const JobModel& job, const JobModel& consumed) const;

  static bool holds_at(const JobModel& job, Duration time);
  static std::optional<Duration> first_ready(const JobModel& job);
  static std::optional<Duration> last_change(const JobModel& job);
  std::optional<Duration> due(const JobModel& job, std::optional<Duration> ready) const;
  std::string obstacle(const JobModel& job, bool forgive_this_instant) const;
  std::size_t unfinished(const JobModel& job) const;
  bool is_blocked(const JobModel& job) const;
  Place place_of(const TableName& table, const Position& position) const;
  JobModel& job_named(const std::string& name);

  Report& report_;
  Duration now_{};
  std::optional<std::pair<Duration, WallTime>> last_write_;
  std::map<TableName, TableModel> tables_;
  std::map<char, JobModel> jobs_;  // By the first letter of the name, which a rename keeps.
  std::map<RunKey, RunModel> runs_;
  std::set<RunKey> truly_succeeded_;
};

}  // namespace tablecue::simulation
