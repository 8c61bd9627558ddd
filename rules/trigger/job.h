#pragma once

// A job's state, and what a change to it asks of the world. The rules that change it are in trigger.h (when it
// fires), ranges.h (what a run covers), lifecycle.h (what becomes of a run), partition.h and chain.h.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rules/definition/spec.h"
#include "rules/run/run.h"
#include "rules/table/table.h"

namespace tablecue {

// Only jobs that use these have them.
struct Backfill;
struct Chain;
struct Partitions;
struct PartitionState;

// For expect_every_seconds.
struct Expected {
  std::optional<Instant> since{};  // When the watch began, or the job last succeeded.
  bool is_late{};
};

// A job's place in one table. It is kept when the table leaves the job, so that ranges go on if it comes back.
struct Cursor {
  bool joined{};                   // The job watches the table, and has learnt where it stood when the watch began.
  Sequence seen{};                 // Changes up to here do not count toward the condition.
  std::optional<Position> done{};  // Where the next range starts.
  // For start_from: now. Until a run has fixed the start, it lies just before the lowest version that has come.
  bool opening{};
  std::optional<Version> first_version{};
  bool alerted{};  // The table is dropped or out of reach, and an alert has said so.
  Expected expectation{};
};

struct Input {
  Cursor cursor{};
  // Not stored: these come from the configuration and from the table.
  bool watched{};
  bool required{};
  bool is_iceberg{};
  TableView view{};

  bool in_use() const { return watched || required; }
  bool changed() const { return watched && cursor.joined && view.last_change() > cursor.seen; }
};

// The stored state of a trigger. With partition_by, each partition has timers of its own instead.
struct Trigger {
  std::map<TableName, Input> inputs{};
  std::optional<Instant> ready{};
  std::optional<Instant> last_fired{};
  std::optional<Instant> last_ended{};
  Expected expectation{};
};

// The stored state of a job as a whole.
struct JobRecord {
  JobId id{};
  std::string name{};
  std::vector<std::string> former_names{};
  bool removed{};
  bool paused{};  // Through the API.
};

struct Job {
  JobRecord record{};
  Trigger trigger{};
  std::vector<Run> runs{};                   // Those that are not closed, oldest first.
  std::shared_ptr<const JobSpec> spec{};     // Null once the job is removed.
  Instant first_change{};                    // Of those that are pending. Not stored: a start finds it in the logs.
  std::shared_ptr<Partitions> partitions{};  // Null unless it has partition_by, or once had.
  std::shared_ptr<Chain> chain{};            // Null unless it writes a table, or watches one that a job writes.

  const PartitionSpec* partition_by() const { return spec ? spec->trigger.partition_by.get() : nullptr; }
  bool paused() const { return record.paused || (spec && spec->trigger.paused); }
  // Whether it has a recipient for such alerts.
  bool tells_of(Occasion occasion) const;
};

struct Alert {
  // Stored on disk: add at the end only.
  enum class Kind : std::uint8_t {
    trigger_error,
    trigger_recovered,
    run_failed,
    run_unknown,
    run_started,
    run_succeeded,
    table_late,
    job_late,
    no_partition
  };

  Sequence number{};
  Kind kind{};
  std::string job{};
  std::optional<TableName> table{};
  std::optional<RunKey> run{};
  std::string message{};
  Moment raised{};

  Occasion occasion() const;
};

// One job's wait for those upstream of it to drain.
struct Wait {
  JobId job{};
  std::uint64_t serial{};
  std::string partition{};  // Empty for all.
  std::optional<Window> window{};
  Duration grace{};

  auto operator<=>(const Wait&) const = default;
};

struct WaitAnswer {
  JobId asker{};
  Wait wait{};
};

// A job's place among the others.
struct Neighbours {
  std::map<JobId, std::string> upstream{};
  Duration longest_grace{};  // Of the jobs downstream, however far.
};

// The records of a table's log that lie after `read`, up to `last`.
struct UnreadLog {
  TableName table{};
  Sequence read{};
  Sequence last{};
};

// The caller stores the first group in one batch, then tells other actors the second, and acts on the third only when
// the batch is durable.
struct Effects {
  bool save_record{};
  bool save_trigger{};
  std::map<RunKey, Run> save_runs{};
  std::vector<Alert> alerts{};
  bool save_partitioning{};
  bool save_writes{};
  std::vector<std::shared_ptr<const PartitionState>> save_partitions{};
  std::shared_ptr<const Backfill> save_backfill{};

  std::vector<Notice> announcements{};
  std::vector<Wait> asks{};  // Of every job upstream.
  std::vector<WaitAnswer> answers{};

  std::vector<AttemptId> releases{};
  std::vector<Run> starts{};
  std::vector<AttemptId> cancels{};

  bool look{};  // Ask every table where it stands, then settle again.
  std::optional<Instant> wake{};

  bool stores_something() const {
    return save_record || save_trigger || !save_runs.empty() || !alerts.empty() || save_partitioning || save_writes ||
           !save_partitions.empty() || save_backfill;
  }
};

// What the rules need of the journal. A read sees every batch that was handed in.
class RunArchive {
 public:
  virtual ~RunArchive() = default;
  virtual std::optional<Run> find_run(const RunKey& key) const = 0;
  // Both leave `into` as it is, and return false, if there is none.
  virtual bool load_partition(JobId job, const std::string& name, PartitionState& into) const = 0;
  virtual bool load_backfill(const std::string& id, Backfill& into) const = 0;
  virtual Sequence next_sequence() = 0;
};

// One event's worth of work on one job.
struct Step {
  Job& job;
  Moment now;
  std::string_view instance;
  RunArchive& archive;
  Effects effects{};

  void save(const Run& run) { effects.save_runs.insert_or_assign(run.key, run); }

  void raise(Alert alert) {
    alert.number = archive.next_sequence();
    alert.job = job.record.name;
    alert.raised = now;
    effects.alerts.push_back(std::move(alert));
  }

  void wake_at(Instant time) { effects.wake = std::min(time, effects.wake.value_or(time)); }
};

}  // namespace tablecue
