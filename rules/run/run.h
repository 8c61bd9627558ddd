#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/names.h"
#include "base/time.h"
#include "rules/definition/spec.h"

namespace tablecue {

// Stored on disk: add at the end only.
enum class RunState : std::uint8_t { queued, running, succeeded, failed, cancelled, unknown };
enum class Cause : std::uint8_t { table_update, manual, late_data, backfill, fingerprint };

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
  bool is_iceberg{};

  // False for a table whose commits have no versions: its run document shows null for both.
  bool numbered() const { return to.version != no_version || (to.id.empty() && !is_iceberg); }
};

// The snapshot that the id of an Iceberg commit names, as "SNAPSHOT@TIMESTAMP_MS" or "SNAPSHOT"; or empty.
std::string snapshot_of(std::string_view id);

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

struct Run {
  RunKey key{};
  Sequence number{};  // Orders all runs by their creation.
  JobId job_id{};
  std::string job{};
  Cause cause{};
  std::optional<std::string> partition{};
  std::optional<Window> window{};
  std::uint32_t revision{1};
  std::map<TableName, Range> tables{};
  TextMap parameters{};  // References expanded.
  bool full{};           // Forced from the start of every table.
  bool named_by_token{};
  std::string backfill{};  // The id of the request that forced this run of a partition.
  bool held{};             // Such a run, while an input is known to be missing.
  bool ignores_missing{};  // Such a run, with `force`.
  bool is_repeat{};        // It repeats or fingerprints another run, so no range is owed if it fails.

  RunState state{};
  std::uint32_t attempt{1};
  // The attempt that remote targets are told of. It stays behind when an unknown outcome is tried again.
  std::uint32_t token_attempt{1};
  std::uint32_t retries{};          // Automatic ones, since the run was made or retried by hand.
  std::uint32_t unknown_retries{};  // Likewise, after an unknown outcome.
  bool holds_slot{};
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

  AttemptId attempt_id() const { return {key, attempt}; }
  bool unfinished() const { return state == RunState::queued || state == RunState::running; }
  // True from the moment that this attempt may have been started until its end is known.
  bool dispatched() const { return unfinished() && holds_slot && !retry_at; }
  // A closed run never changes again: its range is done, has passed to another run, or was never owed.
  bool closed() const;

  // Sorted.
  std::vector<TableName> updated_tables() const;
};

}  // namespace tablecue
