#pragma once

// What the promises about partitions, backfills and chains say must happen, worked out without the rules. Like Model,
// it learns from the disk, and relies on edits and new lives coming only at rest. pipeline_model.cpp keeps the facts,
// and pipeline_checks.cpp judges them.

#include <map>
#include <set>

#include "connectors/targets/launcher.h"
#include "rules/run/forcing.h"
#include "storage/records/journal.h"
#include "tests/simulation/pipeline.h"

namespace tablecue::simulation {

class PipelineModel {
 public:
  PipelineModel(Report& report, const Clock& clock) : report_(report), clock_(clock) {}

  void configure(const Config& config);
  void on_write(const Batch& batch);
  void on_rest();
  void on_start(const Attempt& attempt);
  void on_forced(char job, const ForceRequest& request, const Forced& forced);
  void on_sweep();

  // With no run under way, no job paused or blocked and no timer left: only missing data may hold work back.
  void check_settled() const;
  // Once every table has every day, too: nothing may.
  void check_nothing_waits() const;

  // Counts the batches on the disk.
  using Order = std::uint64_t;
  Order order() const { return order_; }
  std::vector<Run> open_runs() const;

 private:
  struct Change {
    TableName table{};  // Empty for a correction that is carried forward.
    Sequence record{};
    Sequence position{};  // A run holds it if its range reaches this far.
    Moment time{};
    Order order{};
    bool wakes_whole_job{};
    // A run or a skip may have taken it, or have been just too early to. It then allows a run, but demands none.
    bool is_doubtful{};

    bool is_carried() const { return table.value.empty(); }
  };

  struct DayOfTable {
    Version version{no_version};
    std::set<std::string> ids{};
    std::set<std::string> values{};
  };

  struct TableModel {
    Version version{no_version};
    std::set<std::string> ids{};
    Sequence position{};
    Order changed{};
    std::map<Day, DayOfTable> days{};
  };

  // Under no_day, the job as a whole.
  struct DayOfJob {
    std::vector<Change> changes{};
    std::uint32_t revision{};
    std::uint32_t skipped{};
    std::optional<RunKey> run{};
    std::optional<Instant> last_fired{};
    // Work dates from the oldest upstream work that led to it. A job that was ready by then must await it.
    std::optional<Order> ready_since{};
    std::optional<Order> prompted_by{};  // In this batch.
  };

  struct JobModel {
    std::shared_ptr<const JobSpec> spec{};
    bool paused{};
    Order disturbed{};  // When it was last paused, blocked or in error.
    std::map<Day, DayOfJob> days{};
    std::set<RunKey> open_runs{};
    // The first day that it has seen: for certain, and perhaps.
    Day first{day_count};
    Day earliest_first{day_count};

    const PartitionSpec* partition_by() const { return spec ? spec->trigger.partition_by.get() : nullptr; }
    bool announces() const { return spec && spec->announce_writes && !spec->writes.empty(); }
    bool is_paused() const { return paused || (spec && spec->trigger.paused); }
  };

  struct RunModel {
    Run run{};
    Day day{};
    Order created{};
    Order admitted{};
    std::optional<Order> since{};  // As DayOfJob::ready_since.
    bool awaits_inputs{};
    bool must_announce{};
    bool took_changes{};
    bool is_announced{};
    std::set<std::uint32_t> started{};
  };

  void on_commit(const TableName& name, const Commit& commit, Sequence record);
  void on_partition(JobModel& job, Day day, std::uint32_t skipped);
  void on_announcement(const Commit& commit);
  void on_new_life(const TableName& name);
  void on_run(const Run& run);
  void on_new_run(JobModel& job, RunModel& made);
  void on_admitted(JobModel& job, RunModel& admitted);
  void on_ended(JobModel& job, RunModel& ended);
  void take_changes(DayOfJob& state, const Run& run) const;
  void review(JobModel& job);

  void check_admission(const JobModel& job, const RunModel& admitted) const;
  void check_firing(const JobModel& job, const RunModel& fired) const;
  void check_timers(const JobModel& job, const RunModel& fired, const Change& oldest) const;
  void check_past(const JobModel& job, const RunModel& admitted) const;
  void check_upstream(const JobModel& job, const RunModel& fired, const Change& oldest) const;
  void check_drained(const JobModel& upstream, const RunModel& fired, Order since, Duration grace) const;
  void check_slots(const JobModel& job) const;

  std::vector<const JobModel*> upstream_of(const JobModel& job) const;
  static std::vector<Change> changes_of(const JobModel& job, Day day);
  bool has_day(const TableName& table, Day day) const;
  bool has_inputs(const JobModel& job, Day day) const;
  bool is_complete(const JobModel& job, Day day) const;
  bool is_ready(const JobModel& job, Day day, bool counts_doubtful) const;
  static bool has_past(const JobModel& job, Day day);
  bool is_too_late(const JobModel& job, Day day, const Change& change) const;
  bool is_in_error(const JobModel& job) const;
  static bool blocks(const JobModel& job, const Run& run);

  Report& report_;
  const Clock& clock_;
  Order order_{};
  Order rested_{};  // Every job has read all that came up to here.
  Order swept_{};
  Order edited_{};  // The last edit or new life.
  bool is_daily_out_of_reach_{};
  Order daily_health_changed_{};
  std::map<TableName, TableModel> tables_;
  std::map<char, JobModel> jobs_;  // By the first letter of the name, which a rename keeps.
  std::map<JobId, char> letters_;
  std::set<std::string> cancelled_backfills_;
  std::map<std::string, std::string> ids_;  // Of the last answer to each request.
  std::map<RunKey, RunModel> runs_;
  std::set<RunKey> planned_;                            // By the backfills since the last rest.
  std::map<std::string, std::vector<RunKey>> answers_;  // To each request for forced runs.
};

}  // namespace tablecue::simulation
