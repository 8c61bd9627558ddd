#pragma once

#include "rules/run/run.h"

namespace tablecue {

// Why a job or a partition does not run just now. connectors/documents/why.h has the words.
struct Reason {
  enum class Kind : std::uint8_t {
    // From `evaluate`.
    idle,
    missing_inputs,  // `missing`, since `time`.
    no_data,         // In the required tables of `names`.
    upstream,        // The jobs of `names`, since `time`.
    timer,           // The changes to `names` wait until `time`, for the setting in `detail`.
    turn,
    gate,   // The jobs of `names` have yet to pass the table in `detail`.
    nodes,  // The one of `parts`, since `time`.
    // Only among `parts`, as are missing_inputs, no_data and timer.
    all_of,  // Those of its `parts` that do not hold.
    any_of,
    tick,  // Of the schedule in `detail`, at `time`.
    // Of a job as a whole.
    no_trigger,
    next_tick,  // At `time`, if there is one.
    next_deadline,
    gathered_ticks,  // Up to `time`.
    table_dropped,   // The one of `names`, with its cause in `detail`.
    table_unreachable,
    paused,
    paused_in_configuration,
    gathered,         // The changes to `names`.
    more_partitions,  // `count` of them.
    more_runs,        // `count` wait for a slot under the limit in `detail`.
    partition_limit,  // Which is `count`.
    lacks_past,       // The partition in `detail` has not run.
    late,             // As `detail` says,
    unprocessed,      // as it does here.
    missed_deadline,  // The last at `time`, by the partitions of `names` or by the whole job.
    // Of `run`.
    redoes_failure,
    retrying,
    cancelled,
    blocked,
    under_way,  // Its next attempt, if it awaits one, is at `time`.
    failed,
    backfill_waits  // Until `time`, if it has one.
  };
  Kind kind{};
  std::optional<std::string> partition{};
  std::vector<std::string> names{};
  std::vector<Missing> missing{};
  std::optional<WallTime> time{};
  std::string detail{};
  std::size_t count{};
  std::shared_ptr<const Run> run{};
  std::vector<Reason> parts{};
};

}  // namespace tablecue
