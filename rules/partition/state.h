#pragma once
// The state of a job that has partition_by.

#include <algorithm>

#include "rules/calendar/calendar.h"
#include "rules/run/origin.h"
#include "rules/trigger/condition.h"

namespace tablecue {

// What one table has brought to one partition. Each is a record of its own.
struct Slice {
  Life life{};
  Version version{no_version};
  bool is_whole{};
  // Of a finer table, or one with offsets: those that are in, counted from the start of the partition's window.
  VersionSet seconds{};
  std::map<std::string, VersionSet> members{};  // The same for each value under `all`, until it is whole.
  Instant changed_at{};
  bool is_pending{};    // No run has taken its last change.
  Sequence change{};    // The record of that, if it has no version.
  Sequence record{};    // Of its last change,
  Sequence whole_at{};  // and of the one that made it whole.
  // Of a gated table: the record up to which it has passed, and the oldest change beyond that.
  Sequence passed{};
  std::optional<Sequence> held_from{};
  UnknownFields unknown{};

  bool has_work() const { return is_pending || held_from; }
  void drop_work() {
    is_pending = false;
    held_from.reset();
  }
};

struct PartitionState : Progress {
  Partition partition{};
  std::optional<WallTime> pending_since{};
  bool needs_run{};  // Without a change of its own: the one before it was corrected, or the one after needs it.
  bool has_tick{};   // No run has taken it.
  std::optional<WallTime> overdue{};          // The deadline that starts its run.
  Origin origin{};                            // Of its pending changes.
  std::optional<WallTime> missed_deadline{};  // See Timetable::more_missed.
  bool was_done{};                            // Some run has succeeded, or was skipped.

  // Of the newest run that has had a slot.
  std::uint32_t revision{};
  std::optional<RunKey> run{};
  RunState run_state{};
  bool has_failed{};             // That run or an earlier one did, and none has succeeded since.
  bool stands_in_for_changes{};  // It is a backfill's, and took the turn of changes that were ready.
  std::vector<RunKey> unfinished{};
  std::uint32_t skipped{};  // The times that changes were passed over.
  UnknownFields unknown{};

  // The rest is not part of this record. The slices are fetched as they are needed, and the pending ones are all here.
  std::map<TableName, Slice> slices{};
  std::vector<TableName> unsaved_slices{};
  struct Totals {
    std::optional<Instant> last_pending{};
    Instant last_change{};
    bool has_whole_pending{};

    void add(const Slice& slice) {
      last_change = std::max(last_change, slice.changed_at);
      if (!slice.is_pending) return;
      last_pending = std::max(last_pending, std::optional(slice.changed_at));
      has_whole_pending = has_whole_pending || slice.is_whole;
    }
  } totals{};
  std::uint32_t review{};  // The last of Partitions::review that it has had.
  bool has_all_slices{};
  bool is_indexed{};  // It is stored as open.
  bool is_counted{};  // In Partitions::open.

  bool is_open() const { return needs_run || pending_since || has_tick || overdue; }
  // Only a backfill upstream asks for its run.
  bool yields() const { return !origin.is_live() && !needs_run && !has_tick && !overdue; }
  bool is_running() const { return run && std::ranges::count(unfinished, *run) > 0; }
};

// How far a job has read one table's log, and what it has learnt of the table as a whole.
struct LogPlace {
  Sequence read{};
  // Of a record that is read in part: the commit, and the partition of it, that come next.
  Sequence reading{};
  std::uint64_t next_commit{};
  std::uint64_t next_partition{};
  Life life{};
  bool has_data{};
  bool has_values{};                   // Some commit has named a partition.
  std::optional<WallTime> earliest{};  // The start of the oldest window that one has named.
  std::string unplaced{};              // The newest change that went to no partition, and why.
  Instant unplaced_at{};
  Sequence change{};                          // The record of the last change, which others may go on with.
  Sequence stated{};                          // The TableView::stated whose partitions are taken,
  std::optional<std::string> stated_after{};  // or, while that goes on, those up to this key.
  std::vector<std::uint32_t> wildcards{};     // Each set of dimensions that some commit has lacked.
  std::optional<std::string> next_series{};   // While such a commit's partition is taken to every series.
  UnknownFields unknown{};
};

// What a job knows of one value of each of its dimensions.
struct Series {
  WallTime first{};  // The start of the oldest window that a table has named with it.
  UnknownFields unknown{};
};

// A look at each stored partition, after an edit.
struct Survey {
  std::string after{};
  bool is_upgrade{};                  // They were read by their values.
  std::optional<Window> uncovered{};  // By a `start` that has moved back.
};

// Stored on disk: add at the end only. Format 1 did not tell which setting it was.
enum class SkipCause : std::uint8_t {
  some_setting,
  cancelled_backfill,
  start,
  ignored_late_data,
  late_data_within,
  catch_up
};

struct Partitioning {
  std::string scheme{};             // The settings by which the logs were read.
  std::optional<Period> period{};   // As the newest value told it.
  std::optional<WallTime> first{};  // The start of the oldest window that has changed or was forced.
  std::string last_skipped{};
  Instant skipped_at{};
  SkipCause skip_cause{};
  bool is_at_limit{};     // An alert has said so.
  Duration hour_phase{};  // How far past the full hour in UTC the newest hour began.
  std::optional<WallTime> start{};
  std::optional<Survey> survey{};
  std::string misread{};  // A stored partition that the columns would no longer give.
  Instant misread_at{};
  UnknownFields unknown{};
};

struct Partitions {
  Partitioning stored{};
  std::map<TableName, LogPlace> logs{};
  std::map<std::string, Series> series{};
  // The open ones. Others are here only for the length of a step.
  std::map<std::string, PartitionState> loaded{};

  // Not stored. They keep a step's cost apart from the number of open partitions and of tables.
  std::size_t open{};
  std::set<TableName> unread{};
  std::set<TableName> stalled{};    // Unread, since they would open partitions past the limit.
  std::set<std::string> visited{};  // In this step,
  std::set<std::string> unsaved{};  // as are these.
  std::set<std::string> unjudged{};
  std::uint32_t review{};                      // Rises when any slice may have lost its meaning.
  std::optional<std::string> unjudged_from{};  // So are all that are loaded, from this name on.
  std::set<TableName> shared_tables{};         // Those whose LogPlace has wildcards.
  bool has_new_shared{};                       // One of them has brought data that starts nothing.
  bool was_failing{};
  bool may_fire{};  // As it was when they were judged.

  // Where judging has put them.
  std::map<std::string, Instant> listed_at{};  // In one of the next two.
  std::set<std::pair<Instant, std::string>> timers{};
  std::set<std::pair<Instant, std::string>> due{};  // In the order of their turns.
  std::set<std::string> coming_of_backfills{};      // Those that a backfill asks for, and that need no more data.
  // Under depends_on_past.
  std::set<std::string> ready{};
  std::set<std::string> corrections{};                 // Ready to run again.
  std::map<std::string, std::string> behind{};         // Due, but for the one before, which is named.
  std::map<std::string, std::string> forced_behind{};  // The same of forced runs.
  // With dimensions, each series has a line of its own. These hold a series and a name.
  using Line = std::set<std::pair<std::string, std::string>>;
  Line series_corrections{};
  Line series_behind{};
  Line series_blocked{};  // By a failure, a correction or a run in the series.
  std::uint64_t times_behind{};
};

}  // namespace tablecue
