#pragma once
// One event's worth of work on one job, and what that asks of the world.

#include <functional>

#include "rules/chain/wait.h"
#include "rules/partition/state.h"
#include "rules/run/backfill.h"
#include "rules/table/loadable.h"
#include "rules/trigger/audit.h"
#include "rules/trigger/job.h"

namespace tablecue {

// How far a job's views of its tables can be trusted.
enum class Views : std::uint8_t {
  stale,    // A table has changed by more than it has told.
  fresh,    // They hold all that any table has told of. A request to several tables may be there in part.
  complete  // All were refreshed at once, so each request is there whole or not at all. Only these start a run.
};

// The records of a table's log that lie after `read`, up to `last`.
struct UnreadLog {
  TableName table{};
  Sequence read{};
  Sequence last{};
  // If set, the records are read, and the table's present partitions come next: those after this key.
  std::optional<std::string> partitions_after{};
};

// The caller stores the first group in one batch, then tells other actors the second, and acts on the third only when
// the batch is durable.
struct Effects {
  bool save_record{};
  bool save_trigger{};
  bool save_partitioning{};
  bool save_written_logs{};
  std::set<TableName> save_cursors{};
  std::set<TableName> save_log_places{};
  std::map<RunKey, Run> save_runs{};
  std::vector<RunKey> new_runs{};
  std::set<RunKey> save_writes{};
  std::vector<PartitionState> save_partitions{};  // Each with only the slices that have changed.
  std::set<std::string> save_series{};
  std::map<std::pair<std::string, TableName>, Slice> save_shared_slices{};  // By the pattern of their partitions.
  std::string cancelled_backfill{};
  std::shared_ptr<const Backfill> save_backfill{};
  Ranges backfill_ranges{};
  std::map<std::pair<std::string, TableName>, Pass> save_passes{};  // By partition, or "" for a whole table.
  std::vector<Alert> alerts{};
  std::shared_ptr<const AuditEntry> act{};

  std::vector<Notice> announcements{};
  std::vector<WaitMessage> asks{};
  std::vector<WaitMessage> answers{};

  std::vector<AttemptId> releases{};
  std::vector<Run> starts{};
  std::vector<AttemptId> cancels{};

  std::size_t attempts_begun{};
  Views needs{};    // Unless they are stale: refresh the views this far, and settle again.
  bool has_more{};  // The step's budget ran out: settle again, with the same views, before any other event.
  std::optional<Instant> wake{};
  std::optional<WallTime> tick{};  // Likewise, by the wall clock.
};

// What the rules need of the journal. A read sees every batch that was handed in.
class JobArchive {
 public:
  virtual ~JobArchive() = default;
  virtual std::optional<Run> find_run(const RunKey& key) const = 0;
  virtual std::optional<PartitionState> find_partition(JobId job, const std::string& name) const = 0;
  virtual std::optional<Slice> find_slice(JobId job, const std::string& partition, const TableName& table) const = 0;
  virtual std::optional<Backfill> find_backfill(const std::string& id) const = 0;
  virtual std::optional<BackfillCancel> find_cancel(const std::string& backfill) const = 0;
  virtual Ranges ranges_of_backfill(const std::string& id) const = 0;
  virtual std::optional<Pass> find_pass(JobId job, const std::string& partition, const TableName& table) const = 0;
  virtual Loadable loadable(const TableName& table) const = 0;
  virtual Sequence next_sequence() = 0;
};

// What all jobs of a daemon share.
struct Surroundings {
  std::string instance{};
  std::string secret{};  // For callback tokens.
  std::size_t max_waiting_partitions{Limits{}.max_waiting_partitions};
  // About this many partitions, runs or commits make a step, so that no job holds a thread or fills a batch.
  std::ptrdiff_t items_per_step{50};
  // Whether neither this job nor any upstream of it has work. It may err toward false.
  std::function<bool(JobId)> is_at_rest{};
  std::function<std::string()> files_id{};  // See Run::files_id.
  bool has_other_nodes{};                   // They share the journal.
  std::function<bool()> is_draining{};      // No more commands start.
  WallTime last_tick{WallTime::max()};      // A replay plays no tick or deadline after its end.
};

struct Step {
  Job& job;
  Moment now;
  const Surroundings& daemon;
  JobArchive& archive;
  Effects effects{};
  std::ptrdiff_t budget{daemon.items_per_step};

  // False if the budget is spent, and the work must wait for the next step.
  bool spend(std::size_t items = 1) {
    effects.has_more = effects.has_more || budget <= 0;
    budget -= static_cast<std::ptrdiff_t>(items);
    return !effects.has_more;
  }
  // Whether the views are that good. If not, it asks for them.
  bool has(Views views, Views needed) {
    if (views < needed) effects.needs = std::max(effects.needs, needed);
    return views >= needed;
  }
  // Follows every change to a run.
  void save(const Run& run) {
    job.runs.update(run);
    effects.save_runs.insert_or_assign(run.key, run);
  }
  Run& add(Run run) {
    effects.new_runs.push_back(run.key);
    effects.save_runs[run.key] = run;
    return job.runs.add(std::move(run));
  }
  void raise(Alert alert) {
    alert.number = archive.next_sequence();
    alert.job = job.record.name;
    alert.raised = now;
    effects.alerts.push_back(std::move(alert));
  }
  void record(AuditEntry act) {
    act.number = archive.next_sequence();
    act.at = now;
    act.job_id = job.record.id;
    act.job = job.record.name;
    effects.act = std::make_shared<const AuditEntry>(std::move(act));
  }
  void wake_at(Instant time) { effects.wake = std::min(time, effects.wake.value_or(time)); }
  void wake_at_tick(std::optional<WallTime> time) {
    if (time && *time <= daemon.last_tick) effects.tick = std::min(*time, effects.tick.value_or(*time));
  }
  WallTime tick_time() const { return std::min(now.wall, daemon.last_tick); }
};

}  // namespace tablecue
