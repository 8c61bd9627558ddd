#pragma once

// The state of a job that has partition_by. The rules that change it are in partition_intake.h (what commits bring),
// partition_firing.h (when a partition runs) and backfill.h (forced runs).

#include <map>
#include <set>

#include "rules/calendar/calendar.h"
#include "rules/trigger/job.h"

namespace tablecue {

// What one table has brought to one partition.
struct Slice {
  Life life{};
  Version version{no_version};
  bool is_whole{};
  VersionSet seconds{};  // For a finer table: those of the window that are in, counted from its start.
  Instant changed_at{};
  bool is_pending{};  // No run has taken its last change.
};

struct PartitionState {
  Partition partition{};
  std::map<TableName, Slice> slices{};
  std::optional<WallTime> pending_since{};
  bool is_owed{};  // It runs without a change of its own: the one before it was corrected, or the one after needs it.
  std::optional<Instant> ready{};
  std::optional<Instant> last_fired{};
  std::optional<Instant> last_ended{};

  // Of the newest run that has had a slot.
  std::uint32_t revision{};
  std::optional<RunKey> run{};
  RunState run_state{};
  bool stands_in_for_changes{};  // It is a backfill's, and took the turn of changes that were ready.

  std::vector<RunKey> unfinished{};
  std::uint32_t skipped{};  // The times that changes were passed over.

  bool is_open() const { return is_owed || pending_since; }
  void close();
};

// How far a job has read one table's log, and what it has learnt of the table as a whole.
struct LogPlace {
  Sequence read{};
  Life life{};
  bool has_data{};
  bool has_values{};                   // Some commit has named a partition.
  std::optional<WallTime> earliest{};  // The start of the oldest window that one has named.
  std::string unplaced{};              // The newest change that went to no partition, and why.
  Instant unplaced_at{};
};

struct Partitioning {
  std::string scheme{};  // The settings by which the logs were read.
  std::map<TableName, LogPlace> logs{};
  std::optional<Period> period{};   // As the newest value told it.
  std::optional<WallTime> first{};  // The start of the oldest window that has changed or was forced.
  std::string last_skipped{};
  Instant skipped_at{};
};

// The runs that one request forced.
struct Backfill {
  std::string id{};
  JobId job_id{};
  std::string job{};
  std::string request{};  // Empty if a token names it.
  std::vector<RunKey> runs{};
};

struct Partitions {
  Partitioning stored{};
  // The open ones. Others are here only for the length of a step.
  std::map<std::string, PartitionState> loaded{};

  // Not stored. They keep a step's cost apart from the number of open partitions.
  std::set<std::string> visited{};  // In this step,
  std::set<std::string> unsaved{};  // as are these.
  std::set<std::string> unjudged{};
  std::map<std::string, Instant> listed_at{};  // In one of the next two.
  std::set<std::pair<Instant, std::string>> timers{};
  std::set<std::pair<Instant, std::string>> due{};                     // In the order of their turns.
  std::set<std::string> corrections{};                                 // Ready to run again.
  std::map<std::string, std::string> behind{};                         // Due, but for the one before, which is named.
  std::optional<std::pair<std::string, std::string>> forced_behind{};  // The same of the first such forced run.
};

// With the window that the job's time zone gives it now, which a run from before an edit may not have.
Partition present_slot(const Job& job, const Partition& slot);

// Fetches the partition, or makes it. The reference lasts for the step.
const PartitionState& read_partition(Step& step, const Partition& slot);
// Also has it saved and judged again.
PartitionState& change_partition(Step& step, const Partition& slot);

void rejudge_all(Partitions& partitions);

// Hands the changed ones to the step's effects, and lets go of those that are not open.
void put_away_partitions(Step& step);

struct Missing {
  TableName entry{};
  std::string parts{};  // The hours or days that it lacks, if it has others.
};

// What keeps the changes to a partition from making it ready.
std::vector<Missing> missing_inputs(const Job& job, const PartitionState& state);

// What keeps a forced run waiting. A table that may have had the partition before its log began is not among them.
std::vector<Missing> known_missing_inputs(const Job& job, const PartitionState& state);

// "orders and clicks (lacks 2026-01-01T05)".
std::string describe(const std::vector<Missing>& missing);

// The message of a forced run that waits for these. Empty for none.
std::string why_held(const std::vector<Missing>& missing);

// The time before which complete_after_seconds lets no run of the window start.
std::optional<WallTime> complete_at(const PartitionSpec& spec, const std::optional<Window>& window);

}  // namespace tablecue
