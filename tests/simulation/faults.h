#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <string_view>

#include "storage/records/journal.h"

namespace tablecue::simulation {

// What a long run must have met, to count as a test of it.
enum class Fault : std::uint8_t {
  notice_repeated,
  notice_reordered,
  notice_lost,
  crash,
  crash_lost_writes,
  crash_kept_unacknowledged_writes,
  crash_while_configuring,
  power_cut,
  clock_jumped_forward,
  clock_jumped_back,
  reload,
  job_removed,
  job_renamed,
  table_dropped,
  table_made_again,
  access_lost,
  history_swept,
  attempt_failed,
  attempt_retried,
  run_cancelled,
  run_unknown,
  run_folded,
  run_forced,
  command_adopted,
  attempt_files_lost,
  permit_awaited,
  request_resent,
  partition_by_lost,
  partition_by_gained,
  late_data_ran,
  late_data_skipped,
  correction_carried_forward,
  backfill_held,
  backfill_repeated,
  backfill_cancelled,
  write_announced,
  upstream_drained,
  restored,
  ticks_merged,
  tick_folded,
  tick_caught_up,
  ticks_dropped,
  work_skipped,
  deadline_met,
  deadline_missed,
  deadline_ran,
  pool_full,
  pool_closed,
  priority_overtook,
  gate_held,
  clocks_changed_in_window,
  week_ran,
  week_skipped,
  day_end_awaited,
  value_awaited,
  shared_table_reran_value,
  correction_carried_within_value,
  window_awaited,
  window_reran,
  present_partitions_read,
  backfill_narrowed,
  backfill_forced,
  backfills_shared_run,
  backfill_carried_down,
  backfill_yielded,
  downstream_overrode_ignore,
  downstream_awaited,
  cancel_reached_down,
  takeover,
  leader_deposed,
  deposed_leader_asked,
  clean_stop,
  database_away,
  reply_lost,
  statement_landed_late,
  disk_lost,
  replica_lost_writes,
  rows_pruned,
  replica_rebuilt,
  outcome_reported,
  unstarted_command_reported,
  foreign_command_ruled_on,
  lost_writes_noticed,
};

inline constexpr auto fault_names = std::to_array<std::string_view>({"notice repeated",
                                                                     "notice reordered",
                                                                     "notice lost",
                                                                     "crash",
                                                                     "crash lost unsynced writes",
                                                                     "crash kept unacknowledged writes",
                                                                     "crash while configuring",
                                                                     "power cut",
                                                                     "clock jumped forward",
                                                                     "clock jumped back",
                                                                     "reload",
                                                                     "job removed",
                                                                     "job renamed",
                                                                     "table dropped",
                                                                     "table made again",
                                                                     "access lost",
                                                                     "history swept",
                                                                     "attempt failed",
                                                                     "attempt retried",
                                                                     "run cancelled",
                                                                     "run unknown",
                                                                     "run folded",
                                                                     "run forced",
                                                                     "command adopted",
                                                                     "attempts' files lost",
                                                                     "permit awaited",
                                                                     "request resent",
                                                                     "partition_by lost",
                                                                     "partition_by gained",
                                                                     "late data ran",
                                                                     "late data skipped",
                                                                     "correction carried forward",
                                                                     "backfill held",
                                                                     "backfill repeated",
                                                                     "backfill cancelled",
                                                                     "write announced",
                                                                     "upstream drained",
                                                                     "restored",
                                                                     "ticks merged",
                                                                     "tick folded",
                                                                     "tick caught up",
                                                                     "ticks dropped",
                                                                     "work skipped",
                                                                     "deadline met",
                                                                     "deadline missed",
                                                                     "deadline ran",
                                                                     "pool full",
                                                                     "pool closed",
                                                                     "priority overtook",
                                                                     "gate held",
                                                                     "clocks changed in a window",
                                                                     "week ran",
                                                                     "late data of a week skipped",
                                                                     "end of a day awaited",
                                                                     "value under all awaited",
                                                                     "shared table reran a value",
                                                                     "correction carried within a value",
                                                                     "rolling window awaited",
                                                                     "rolling window reran",
                                                                     "present partitions read",
                                                                     "backfill narrowed by where",
                                                                     "backfill forced",
                                                                     "backfills shared a run",
                                                                     "backfill carried down",
                                                                     "backfill yielded",
                                                                     "downstream overrode ignore",
                                                                     "downstream awaited",
                                                                     "cancel reached down",
                                                                     "takeover",
                                                                     "leader deposed",
                                                                     "deposed leader asked",
                                                                     "clean stop",
                                                                     "database away",
                                                                     "reply lost",
                                                                     "statement landed late",
                                                                     "disk lost",
                                                                     "replica lost writes",
                                                                     "rows pruned",
                                                                     "replica rebuilt",
                                                                     "outcome reported",
                                                                     "unstarted command reported",
                                                                     "foreign command ruled on",
                                                                     "lost writes noticed"});
static_assert(fault_names.size() == static_cast<std::size_t>(Fault::lost_writes_noticed) + 1);

struct Report {
  std::array<std::uint64_t, fault_names.size()> faults{};
  std::uint64_t commits_acknowledged{};
  std::uint64_t runs{};
  std::uint64_t digest{};  // Of every byte that reached the disk.

  void count(Fault fault) { ++faults.at(static_cast<std::size_t>(fault)); }
  void note(const Batch& batch) {
    const std::hash<std::string> hash;
    for (const auto& [key, value] : batch.writes) digest = (digest * 31) + (hash(key) ^ hash(value.value_or("")));
  }
  bool operator==(const Report&) const = default;
};

// A broken promise.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The message is built only on failure.
#define REQUIRE(condition, ...) ((condition) ? void() : throw Violation(fmt::format(__VA_ARGS__)))

// The standard's distributions differ between libraries, and a seed must replay anywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }
  bool one_in(std::size_t times) { return below(times) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tablecue::simulation
