#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/boxed.h"
#include "base/names.h"
#include "base/shared_map.h"
#include "base/time.h"
#include "rules/definition/spec.h"
#include "rules/run/origin.h"
#include "rules/run/permits.h"

namespace tablecue {

// What the API shows of a run's phase.
enum class RunState : std::uint8_t { queued, running, succeeded, failed, cancelled, unknown, skipped };

// Stored on disk, as Cause is: add at the end only.
enum class Phase : std::uint8_t {
  queued,  // It waits for one of its job's slots.
  held,    // A backfill's, while an input is known to be missing.
  // These four have a slot.
  awaiting_permit,  // Under its pool, or a limit of the daemon's. The attempt has certainly not begun.
  starting,         // It may have begun.
  running,
  awaiting_retry,
  succeeded,
  failed,
  cancelled,
  unknown,
  skipped  // Its work was passed over, and nothing started.
};
Phase phase_after(RunState outcome);

enum class Cause : std::uint8_t { table_update, manual, late_data, backfill, fingerprint, schedule, deadline };

std::string_view name_of(RunState state);
std::string_view name_of(Cause cause);
std::optional<RunState> parse_run_state(std::string_view name);

// How far a table had come.
struct Position {
  Life life{};
  Version version{no_version};  // The highest version that changed data.
  std::string id{};             // Of the newest commit without a version.
  Sequence sequence{};          // Of the change that led here; 0 if this life has had none.

  bool has_data() const { return sequence != Sequence{}; }
  bool operator==(const Position&) const = default;
};

// One table's share of a run: what lies after `from`, up to and including `to`. Both are in one life.
struct Range {
  Position from{};
  Position to{};
  bool updated{};
  std::optional<WallTime> commit_timestamp{};
  bool has_snapshots{};
  bool has_files{};
  // For the files of a partition's run, which stay the same whatever becomes of its job.
  std::shared_ptr<const PartitionSpec> partition_by{};
  Sequence record{};  // The newest of the table's log that the job had seen. A late version lies after `to`.
  std::optional<Window> window{};  // What a dated run reads of the table.
  bool has_values{};

  // False for a table whose commits have no versions: its run document shows null for both.
  bool numbered() const { return to.version != no_version || (to.id.empty() && !has_snapshots && !has_values); }
};

// The snapshot that the id of an Iceberg commit names, as "SNAPSHOT@TIMESTAMP_MS" or "SNAPSHOT"; or empty.
std::string snapshot_of(std::string_view id);

// What a probe printed, from the id of its commit: "TIME@VALUE". Null for an id that holds none.
std::optional<std::string> probed_value(std::string_view id);

// How an attempt ended.
struct Outcome {
  RunState state{};  // One of the four final states.
  std::string message{};
  std::optional<std::int64_t> exit_code{};
  std::optional<WallTime> ended_at{};  // Where that is known better than "now", as after an adoption.
};

// What is known of an attempt that runs elsewhere.
struct Remote {
  std::string id{};       // The engine's own name for its run. Once set, that run is known to have been made.
  std::string link{};     // Its page.
  std::string trouble{};  // What keeps it from being started or followed just now, as a sentence for the user.

  bool operator==(const Remote&) const = default;
};

struct AttemptId {
  RunKey key{};
  std::uint32_t attempt{};

  auto operator<=>(const AttemptId&) const = default;
};

// A run is copied at each step of its way, and may have a thousand tables.
using Ranges = SharedMap<TableName, Range>;

// A table or view that a run waits for.
struct Missing {
  struct Gap {
    std::string first{};
    std::string last{};
    bool operator==(const Gap&) const = default;
  };
  TableName entry{};
  std::vector<Gap> gaps{};  // The first of the hours or days that it lacks, if it has others.
  bool is_failing{};        // It is dropped or out of reach.
  bool operator==(const Missing&) const = default;
};

struct Run {
  RunKey key{};
  Sequence number{};  // Orders all runs by their creation.
  JobId job_id{};
  std::string job{};
  Cause cause{};
  std::optional<std::string> partition{};
  std::optional<Window> window{};
  std::string series{};  // Of its partition.
  std::optional<WallTime> scheduled_at{};
  std::string tick_zone{};  // Of its job's schedule or deadline. Empty if that has neither.
  // Of a run that a deadline started: when that was, and the tables that were not in.
  std::optional<WallTime> due_at{};
  std::vector<TableName> absent_tables{};
  bool follows_failure{};  // It tries work that has failed, which counts as failed until it succeeds.
  bool keeps_failure{};    // Under catch_up: each, no later run covers it until an operator has ruled on it.
  std::uint32_t revision{1};
  Ranges tables{};       // Empty while it `shares_ranges`.
  TextMap parameters{};  // References expanded.
  bool full{};           // Forced from the start of every table.
  bool named_by_token{};
  std::string backfill{};  // The id of the request that forced this run, or that caused it from upstream.
  Origin origin{};         // That backfill, and any other that asks for it.
  std::string request{};   // That backfill's own. Not stored.
  bool ignores_missing{};  // Such a run, with `force`.
  // It repeats a past tick or another run, or fingerprints one, so the job's next run never covers its failure.
  bool is_repeat{};

  Phase phase{};
  std::uint32_t attempt{1};
  // The attempt that remote targets are told of. It stays behind when an unknown outcome is tried again.
  std::uint32_t token_attempt{1};
  std::uint32_t retries{};          // Automatic ones, since the run was made or retried by hand.
  std::uint32_t unknown_retries{};  // Likewise, after an unknown outcome.
  std::vector<Missing> missing{};   // While it is held: the first few,
  std::size_t missing_count{};      // and how many there are.
  std::string limit{};              // While it awaits a permit.
  Instant dispatched_at{};          // Since when this attempt has waited for one.
  bool holds_up_live_work{};        // It has had the slot of its job that live work needed.
  std::string files_id{};           // Of the folder in which this attempt of a command leaves its files.
  bool is_elsewhere{};              // It is unknown because that folder is another node's, where it may still run.
  std::optional<Instant> retry_at{};
  bool cancel_requested{};
  bool resolved{};                        // An operator has ruled on its outcome, so it blocks nothing.
  std::optional<RunKey> covered_by{};     // The later run that this one was folded into.
  std::shared_ptr<const RunSpec> spec{};  // Null once the run is closed.

  WallTime created_at{};
  std::optional<WallTime> admitted_at{};  // When it first got a slot.
  std::optional<Moment> started_at{};     // Of this attempt.
  std::optional<Moment> ended_at{};
  std::optional<std::int64_t> exit_code{};
  std::string message{};
  Remote remote{};
  UnknownFields unknown{};

  AttemptId attempt_id() const { return {key, attempt}; }
  RunState state() const;
  bool unfinished() const { return state() == RunState::queued || phase == Phase::running; }
  // The dispatcher has this attempt, or is about to.
  bool dispatched() const { return phase >= Phase::awaiting_permit && phase <= Phase::running; }
  bool holds_slot() const { return dispatched() || phase == Phase::awaiting_retry; }
  // A closed run never changes again: its range is done, has passed to another run, or needs none.
  bool closed() const;
  // It failed or was cancelled, and no later run has taken its work over.
  bool uncovered() const { return (phase == Phase::failed || phase == Phase::cancelled) && !closed(); }
  // A forced run of a partition that has never had a slot.
  bool is_in_line() const { return partition && !admitted_at && !is_repeat; }
  // A backfill has caused it, and not forced it.
  bool is_derived() const { return !backfill.empty() && cause != Cause::backfill && cause != Cause::manual; }
  // One of the runs that a backfill makes of a schedule's ticks.
  bool is_past_tick() const { return cause == Cause::backfill && !partition; }
  // Until they start, the runs of a backfill have the same ranges, which are stored once.
  bool shares_ranges() const { return !backfill.empty() && !is_derived() && tables.empty(); }
  bool is_command() const { return std::holds_alternative<CommandTarget>(spec->target); }
  bool has_files() const;
  // To live work, under the limits that jobs share.
  bool yields() const;
  Rank rank() const;
  // Sorted.
  std::vector<TableName> updated_tables() const;
};

}  // namespace tablecue
