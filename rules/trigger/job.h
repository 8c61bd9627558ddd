#pragma once
// A job's state. The rules that change it take a Step (step.h), and start from trigger.h.

#include <algorithm>
#include <memory>

#include "rules/run/open_runs.h"
#include "rules/trigger/alert.h"
#include "rules/trigger/condition.h"
#include "rules/trigger/timetable.h"

namespace tablecue {

// Only jobs that use these have them.
struct Chain;
struct Partitions;

// What is stored of a trigger beside its cursors.
struct Trigger : Progress {
  Expected expectation{};
  std::string unfinished_backfill{};  // The id of one whose runs are not all made yet.
  Boxed<Timetable> timetable{};       // Null unless it has a schedule or a deadline, or once had.
  RunKey unpassed_run{};              // See gates.h.
  // Describes the newest work that no run will take, until an operator forces a run numbered after this.
  std::string unprocessed{};
  Sequence unprocessed_after{};
  UnknownFields unknown{};
};

struct JobRecord {
  JobId id{};
  std::string name{};
  std::vector<std::string> former_names{};
  bool removed{};
  bool paused{};  // Through the API.
  std::string paused_by{};
  UnknownFields unknown{};
};

struct Job {
  JobRecord record{};
  Trigger trigger{};
  Inputs inputs{};
  OpenRuns runs{};
  std::shared_ptr<const JobSpec> spec{};  // Null once the job is removed.
  Branch root{};
  bool is_gate{};
  Instant first_change{};                    // Of those that are pending. Not stored: a start finds it in the logs.
  std::shared_ptr<Partitions> partitions{};  // Null unless it has partition_by, or once had.
  std::shared_ptr<Chain> chain{};            // Null unless it writes a table, or watches one that a job writes.

  const PartitionSpec* partition_by() const { return spec ? spec->trigger.partition_by.get() : nullptr; }
  bool has_dimensions() const { return partition_by() != nullptr && !partition_by()->columns.dimensions.empty(); }
  bool has_schedule() const { return trigger.timetable && !trigger.timetable->added.empty(); }
  bool paused() const { return record.paused || (spec && spec->trigger.paused); }
  bool depends_on_past() const { return spec && spec->depends_on_past; }
  // A run that depends on the one before cannot start beside it, in one series.
  std::size_t slots() const {
    return spec && (!spec->depends_on_past || has_dimensions()) ? spec->max_concurrent_runs : 1;
  }
  bool has_free_slot() const { return runs.count(OpenRuns::List::with_slot) < slots(); }
  // Whether it has a recipient for such alerts.
  bool tells_of(Occasion occasion) const {
    return spec && std::ranges::count(spec->recipients, occasion, &Recipient::occasion) > 0;
  }
};

}  // namespace tablecue
