#include "rules/partition/intake.h"

#include <fmt/format.h>

#include "base/refusal.h"
#include "base/seams.h"
#include "base/text.h"
#include "rules/chain/chain.h"
#include "rules/chain/origins.h"
#include "rules/partition/coverage.h"
#include "rules/trigger/problems.h"

namespace tablecue {
namespace {

// After this long without another, a change that goes to no partition is alerted again.
constexpr Duration unplaced_alert_pause = std::chrono::days(7);

void note_value(Step& step, const TableName& table, const Placement& placement) {
  Partitions& partitions = *step.job.partitions;
  LogPlace& log = partitions.logs[table];
  log.has_values = true;
  const auto& [name, window, series] = placement.partition;
  if (!window) return;
  const WallTime written = placement.part ? placement.part->start : window->start;
  const bool has_offsets = step.job.partition_by()->columns_of(table).has_offsets();
  log.earliest = std::min(has_offsets ? written : window->start, log.earliest.value_or(WallTime::max()));
  if (!series.empty() && !is_pattern(series)) note_series(step, series, written);
  Partitioning& stored = partitions.stored;
  const Period period = period_of(*window);
  const Duration phase =
      period == Period::hour ? window->start - std::chrono::floor<std::chrono::hours>(window->start) : Duration{};
  if (stored.period == period && stored.hour_phase == phase) return;
  stored.period = period;
  stored.hour_phase = phase;
  step.effects.save_partitioning = true;
}

// The table's slice of the partition, in the table's present life.
std::pair<PartitionState&, Slice&> open_slice(Step& step, const TableName& table, const Partition& partition) {
  const LogPlace& log = step.job.partitions->logs[table];
  PartitionState& state = change_partition(step, partition);
  Slice& slice = change_slice(step, state, table);
  if (slice.has_work() && step.job.inputs.items.at(table).view.continues(slice.life)) slice.life = log.life;
  if (slice.life != log.life) {
    // What made the partition ready may have gone with the table's old life.
    if (slice.is_whole) state.forget_readiness();
    if (slice.is_whole) forget_wait(step.job, state.partition.name);
    slice = {.life = log.life};
  }
  return {state, slice};
}

// Keeps what a table that lacks a dimension has brought, for each value that there is or will be. True if
// that is more than before.
bool share(Step& step, const TableName& table, const Placement& placement, Sequence record, Instant time) {
  Slice& slice = change_shared_slice(step, placement.partition, table);
  if (!slice.is_whole) slice.whole_at = record;
  slice.changed_at = std::max(slice.changed_at, time);
  return add_part(*step.job.partition_by(), table, placement, slice);
}

class RecordReader {
 public:
  RecordReader(Step& step, const TableName& table, const LogRecord& record)
      : step_(step), table_(table), record_(record) {}

  bool read() {
    const Life life = input_.view.position.life;
    if (log_.life != life) {
      log_ = {.read = log_.read, .life = life};
      rejudge_all(partitions_);
    }
    if (std::exchange(log_.reading, record_.sequence) != record_.sequence) {
      log_.next_commit = log_.next_partition = 0;
      log_.next_series.reset();
    }
    for (; log_.next_commit < record_.commits.size(); ++log_.next_commit, log_.next_partition = 0) {
      const LoggedCommit& logged = record_.commits[log_.next_commit];
      const Verdict verdict = logged.verdict;
      const bool is_news = verdict == Verdict::change || verdict == Verdict::more_partitions ||
                           (verdict == Verdict::late && !TC_PLANTED("late-version-passed-over"));
      const bool counts = logged.commit.data_change && (is_news ? input_.view.continues(logged.life)
                                                                : verdict == Verdict::history && logged.life == life);
      if ((!counts || logged.commit.partitions.empty()) && !step_.spend()) return false;
      if (counts && !take(logged, is_news && input_.watched && record_.sequence > input_.cursor.seen)) return false;
    }
    log_.read = record_.sequence;
    if (input_.cursor.joined && input_.cursor.seen < record_.sequence) {
      step_.job.inputs.edit(input_, [&](Input& input) { input.cursor.seen = record_.sequence; });
      step_.effects.save_cursors.insert(table_);
    }
    return true;
  }

 private:
  bool take(const LoggedCommit& logged, bool is_live) {
    if (!std::exchange(log_.has_data, true) && input_.required) rejudge_all(partitions_);
    const PartitionSpec& spec = *step_.job.partition_by();
    const Commit& commit = logged.commit;
    const std::vector<PartitionValues>& named = commit.partitions;
    if (logged.verdict != Verdict::history && !commit.is_rest) log_.change = record_.sequence;
    if (logged.verdict == Verdict::history && commit.precedes_state) {
      log_.has_values = log_.has_values || !named.empty();
      return step_.spend();
    }
    std::string problem = commit.partition_problem;
    if (problem.empty() && named.empty() && !commit.is_replacement) problem = no_value(commit, {});
    for (; log_.next_partition < named.size() && step_.spend(); ++log_.next_partition) {
      try {
        const PartitionValues& values = named[log_.next_partition];
        const auto placements = place(spec, table_, values);
        if (placements.empty()) {
          if (problem.empty()) problem = no_value(commit, values);
          continue;
        }
        origin_ = is_live ? origin_of(step_, table_, record_, commit, values) : Origin{};
        const bool is_shared = is_pattern(placements.front().partition.series);
        if (!(is_shared ? add_to_each_series(logged, placements, is_live) : add(logged, placements, is_live))) break;
        if (is_shared && is_dimension_nowhere()) {
          problem = fmt::format("none of the job's tables has named a value for {}",
                                fmt::join(spec.columns.dimensions, " and "));
        }
      } catch (const Refusal& refusal) {
        problem = refusal.what();
      }
    }
    if (is_live && !problem.empty()) tell_of_unplaced(logged.commit, problem);
    return log_.next_partition == named.size();
  }

  // As when its name is misspelt.
  bool is_dimension_nowhere() const {
    return partitions_.series.empty() && std::ranges::all_of(step_.job.inputs.items, [&](const Inputs::Item& item) {
             return !item.second.watched || partitions_.shared_tables.contains(item.first);
           });
  }

  std::string no_value(const Commit& commit, const PartitionValues& values) const {
    const PartitionSpec& spec = *step_.job.partition_by();
    std::string cause = why_no_value(spec, table_, values);
    if (cause.empty() && !commit.files.empty()) {
      cause = fmt::format("{} lies in no key=value folder", quote(commit.files.front().path));
    } else if (cause.empty() && record_.source == log_source) {
      cause = "the table is not partitioned";
    }
    const PartitionColumns& columns = spec.columns_of(table_);
    return fmt::format(
        "it names no value for {}{}{}",
        fmt::join(columns.dimensions.empty() || cause.ends_with("null there") ? columns.names : columns.time, " and "),
        cause.empty() ? "" : ", since ", cause);
  }

  // At the limit the table's log keeps the rest. Other tables go on, as they may complete the partitions that wait.
  bool has_room(const std::vector<Placement>& placements) {
    const std::size_t limit = step_.daemon.max_waiting_partitions;
    const auto is_open = [&](const Placement& placement) {
      const auto found = partitions_.loaded.find(placement.partition.name);
      return found != partitions_.loaded.end() && found->second.is_open();
    };
    if (partitions_.open < limit || std::ranges::all_of(placements, is_open)) return true;
    partitions_.stalled.insert(partitions_.unread.extract(table_));
    if (std::exchange(partitions_.stored.is_at_limit, true)) return false;
    step_.effects.save_partitioning = true;
    step_.raise(
        {.kind = Alert::Kind::partition_limit,
         .table = table_,
         .message = fmt::format("{} partitions wait, which is limits.max_waiting_partitions. Further changes stay "
                                "in the log of table {} until a tenth of those have run.",
                                limit, table_)});
    return false;
  }

  // These two are false if they must be called again.
  bool add(const LoggedCommit& logged, const std::vector<Placement>& placements, bool is_live) {
    if (is_live && !has_room(placements)) return false;
    step_.budget -= std::ssize(placements) - 1;
    for (const Placement& placement : placements) note_value(step_, table_, placement);
    for (const Placement& placement : placements) add(logged, placement, is_live);
    return true;
  }

  bool add_to_each_series(const LoggedCommit& logged, const std::vector<Placement>& shared, bool is_live) {
    const PartitionSpec& spec = *step_.job.partition_by();
    if (!log_.next_series) {
      bool is_change = false;
      for (const Placement& placement : shared) {
        note_value(step_, table_, placement);
        is_change = share(step_, table_, placement, record_.sequence, record_.received.instant) || is_change;
        Version& newest = change_shared_slice(step_, placement.partition, table_).version;
        const auto& version = logged.commit.version;
        is_change = is_change || !version || *version > newest;
        if (version && logged.verdict != Verdict::history) newest = std::max(newest, *version);
      }
      if (!is_change) return true;
    }
    partitions_.has_new_shared = partitions_.has_new_shared || !is_live;
    const auto& known = partitions_.series;
    for (auto at = known.lower_bound(log_.next_series.value_or("")); is_live && at != known.end(); ++at) {
      if (!matches(shared.front().partition.series, at->first)) continue;
      std::vector<Placement> own;
      for (const auto& [pattern, part, member] : shared) {
        const Window& window = *pattern.window;
        Partition partition = in_series(spec, partition_at(spec, period_of(window), window.start), at->first);
        // Before its first, a value has only the partitions that somebody has asked for.
        if (at->second.first < window.end || partitions_.loaded.contains(partition.name) ||
            step_.job.runs.first(OpenRuns::List::of_partition, partition.name) != nullptr ||
            step_.archive.find_partition(step_.job.record.id, partition.name))
          own.push_back({std::move(partition), part, member});
      }
      log_.next_series = at->first;
      if (!has_room(own)) return false;
      for (const Placement& placement : own) add(logged, placement, true);
      log_.next_series = at->first + '\0';
      if (!step_.spend(own.size() + 1)) return false;
    }
    log_.next_series.reset();
    return true;
  }

  void add(const LoggedCommit& logged, const Placement& placement, bool is_live) {
    const auto [state, slice] = open_slice(step_, table_, placement.partition);
    const auto& version = logged.commit.version;
    const bool is_newer = version ? *version > slice.version : !logged.commit.is_rest || slice.change != log_.change;
    if (!slice.is_whole) slice.whole_at = record_.sequence;
    const bool is_change = add_part(*step_.job.partition_by(), table_, placement, slice) || is_newer ||
                           (TC_PLANTED("duplicate-reopens-partition") && *version == slice.version);
    inherit_shared(step_, state.partition, table_, slice);
    // A notice may yet name a commit of the history, which then counts.
    if (version && logged.verdict != Verdict::history) slice.version = std::max(slice.version, *version);
    if (!version && is_live) slice.change = log_.change;
    const auto& window = placement.partition.window;
    if (is_change) slice.changed_at = std::max(slice.changed_at, record_.received.instant);
    if (is_change && is_live) {
      state.pending_since ? state.origin.merge(origin_) : void(state.origin = origin_);
      slice.record = record_.sequence;
      if (!input_.gated || slice.passed >= record_.sequence) {
        slice.is_pending = true;
      } else if (!slice.held_from) {
        slice.held_from = record_.sequence;
      }
      // The logs are read one after the other, so an older change may come last.
      state.pending_since = std::min(record_.received.wall, state.pending_since.value_or(WallTime::max()));
      if (!std::exchange(state.is_counted, true)) ++partitions_.open;
      if (window) note_first_window(step_, *window);
    }
    state.totals.add(slice);
  }

  void tell_of_unplaced(const Commit& commit, const std::string& problem) {
    const bool is_first = log_.unplaced.empty() || step_.job.trigger.unprocessed.empty() ||
                          record_.received.instant - log_.unplaced_at > unplaced_alert_pause;
    log_.unplaced_at = record_.received.instant;
    log_.unplaced = fmt::format(
        "{} of table {} has a change that starts nothing: {}.",
        commit.version ? fmt::format("Version {}", *commit.version) : "Commit " + quote(commit.id), table_, problem);
    note_unprocessed(step_, log_.unplaced);
    if (is_first) step_.raise({.kind = Alert::Kind::no_partition, .table = table_, .message = log_.unplaced});
  }

  Step& step_;
  const TableName& table_;
  const LogRecord& record_;
  Input& input_{step_.job.inputs.items.at(table_)};
  Partitions& partitions_{*step_.job.partitions};
  LogPlace& log_{partitions_.logs[table_]};
  Origin origin_;  // Of the values at hand.
};

}  // namespace

std::optional<UnreadLog> next_partition_log(Step& step) {
  const Job& job = step.job;
  if (job.partition_by() == nullptr) return std::nullopt;
  Partitions& partitions = *job.partitions;
  if (has_room_again(step)) partitions.unread.merge(partitions.stalled);
  for (auto& unread = partitions.unread; !unread.empty(); unread.erase(unread.begin())) {
    const TableName& table = *unread.begin();
    const TableView& view = job.inputs.items.at(table).view;
    const LogPlace& log = log_place_of(job, table);
    if (log.life != view.position.life) partitions.stalled.erase(table);
    if (partitions.stalled.contains(table)) continue;
    if (view.record > log.read) return UnreadLog{table, log.read, view.record};
    // Only now, or a change that waits in the log would pass for a partition that was always there.
    if (view.stated > log.stated) return UnreadLog{.table = table, .partitions_after = ""};
    if (view.stated == log.stated && log.stated_after)
      return UnreadLog{.table = table, .partitions_after = log.stated_after};
  }
  if (partitions.stalled.empty() && std::exchange(partitions.stored.is_at_limit, false))
    step.effects.save_partitioning = true;
  return std::nullopt;
}

bool has_room_again(const Step& step) {
  const Partitions& partitions = *step.job.partitions;
  const std::size_t limit = step.daemon.max_waiting_partitions;
  return !partitions.stalled.empty() && partitions.open < limit - (limit / 10);
}

bool take_partition_record(Step& step, const TableName& table, const LogRecord& record) {
  step.effects.save_log_places.insert(table);
  return RecordReader(step, table, record).read();
}

void take_present_partitions(Step& step, const TableName& table, const KnownPartitions& present) {
  step.effects.save_log_places.insert(table);
  LogPlace& log = step.job.partitions->logs[table];
  const TableView& view = step.job.inputs.items.at(table).view;
  if (std::exchange(log.stated, view.stated) != view.stated) log.stated_after.emplace();
  if (present.empty()) {
    log.stated_after.reset();
    if (log.has_values) rejudge_all(*step.job.partitions);
  }
  for (const auto& [key, known] : present) {
    if (!step.spend()) return;
    log.stated_after = key;
    try {
      for (const Placement& placement : place(*step.job.partition_by(), table, known.values)) {
        note_value(step, table, placement);
        log.has_data = true;
        if (is_pattern(placement.partition.series)) {
          share(step, table, placement, {}, view.changed_at);
          step.job.partitions->has_new_shared = true;
          continue;
        }
        const auto [state, slice] = open_slice(step, table, placement.partition);
        if (add_part(*step.job.partition_by(), table, placement, slice))
          slice.changed_at = std::max(slice.changed_at, view.changed_at);
        state.totals.add(slice);
      }
    } catch (const Refusal&) {
      continue;  // The job is told if it ever changes.
    }
  }
}

}  // namespace tablecue
