#include "rules/partition/intake.h"

#include <fmt/format.h>

#include "base/refusal.h"
#include "base/seams.h"
#include "base/text.h"
#include "rules/chain/chain.h"
#include "rules/run/lifecycle.h"
#include "rules/trigger/engine.h"

namespace tablecue {
namespace {

// After this long without another, a change that goes to no partition is alerted again.
constexpr Duration unplaced_alert_pause = std::chrono::days(7);

std::string scheme_of(const PartitionColumns& columns) {
  return fmt::format("[{}] {} {};", fmt::join(columns.names, ","), columns.period ? name_of(*columns.period) : "",
                     columns.hour_zone);
}

std::string scheme_of(const PartitionSpec& spec) {
  std::string scheme = fmt::format("{} {} {}", spec.is_dated, spec.time_zone, scheme_of(spec.columns));
  for (const auto& [table, columns] : spec.tables) scheme += fmt::format("{}{}", table, scheme_of(columns));
  return scheme;
}

// What waited in a partition now waits for the job as a whole. The partition stays open until a run has taken it,
// since partition_by may come back first.
void merge_pending_changes(Step& step) {
  Partitions& partitions = *step.job.partitions;
  for (auto& [name, state] : partitions.loaded) {
    for (const auto& [table, slice] : state.slices) {
      if (!slice.has_work()) continue;
      step.job.inputs.items[table].cursor.seen = {};
      step.effects.save_cursors.insert(table);
    }
    state.forget_readiness();
    state.needs_run = state.has_tick = false;
    state.overdue.reset();
    save_partition(step.job, state);
  }
  partitions = {.stored = std::move(partitions.stored),
                .logs = std::move(partitions.logs),
                .loaded = std::move(partitions.loaded),
                .open = partitions.open,
                .visited = std::move(partitions.visited),
                .unsaved = std::move(partitions.unsaved),
                .review = partitions.review};
}

// The job as a whole gives up what it waited for: the partitions have it, or will read it from the logs.
void split_pending_changes(Step& step) {
  if (keep_readiness(step.job.trigger, {})) step.effects.save_trigger = true;
  for (const auto& [table, log] : step.job.partitions->logs) {
    Cursor& cursor = step.job.inputs.items[table].cursor;
    if (!cursor.joined || cursor.seen >= log.read) continue;
    cursor.seen = log.read;
    step.effects.save_cursors.insert(table);
  }
}

// The logs are read again. What the job has seen before counts toward the condition, and starts nothing.
void change_scheme(Step& step, std::string scheme) {
  Partitions& partitions = *step.job.partitions;
  partitions.stored = {.scheme = std::move(scheme), .first = partitions.stored.first};
  step.effects.save_partitioning = true;
  for (auto& [table, log] : partitions.logs) {
    log = {};
    step.effects.save_log_places.insert(table);
  }
  for (auto& [name, state] : partitions.loaded) {
    const Partition present = present_partition(step.job, state.partition);
    if (present.window == state.partition.window) continue;
    state.partition = present;
    state.forget_readiness();
    save_partition(step.job, state);
    // They count from the window's start.
    for (const auto& [table, slice] : state.slices) change_slice(step, state, table).seconds = {};
  }
}

// True if it brings something new.
bool add_part(Slice& slice, const Placement& placement) {
  if (slice.is_whole) return false;
  if (!placement.part || TC_PLANTED("day-whole-at-its-first-hour")) return slice.is_whole = true;
  const Window& window = *placement.partition.window;
  const auto second_at = [&](WallTime time) {
    return std::chrono::floor<std::chrono::seconds>(std::clamp(time, window.start, window.end) - window.start).count();
  };
  const auto before = slice.seconds.spans;
  slice.seconds.insert({Version{second_at(placement.part->start)}, Version{second_at(placement.part->end) - 1}});
  if (slice.seconds.spans.front() != VersionSet::Span{Version{0}, Version{second_at(window.end) - 1}}) {
    return slice.seconds.spans != before;
  }
  slice.seconds = {};
  return slice.is_whole = true;
}

// The table's slice of the partition, in the table's present life.
std::pair<PartitionState&, Slice&> open_slice(Step& step, const TableName& table, const Partition& partition) {
  Partitions& partitions = *step.job.partitions;
  LogPlace& log = partitions.logs[table];
  PartitionState& state = change_partition(step, partition);
  Slice& slice = change_slice(step, state, table);
  if (slice.has_work() && step.job.inputs.items.at(table).view.continues(slice.life)) slice.life = log.life;
  if (slice.life != log.life) {
    // What made the partition ready may have gone with the table's old life.
    if (slice.is_whole) state.forget_readiness();
    if (slice.is_whole) forget_wait(step.job, state.partition.name);
    slice = {.life = log.life};
  }
  log.has_values = true;
  if (const auto& window = partition.window) {
    log.earliest = std::min(window->start, log.earliest.value_or(window->start));
    if (std::exchange(partitions.stored.period, period_of(*window)) != period_of(*window))
      step.effects.save_partitioning = true;
  }
  return {state, slice};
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
    if (std::exchange(log_.reading, record_.sequence) != record_.sequence) log_.next_commit = log_.next_partition = 0;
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
        const auto placements = place(spec, table_, named[log_.next_partition]);
        if (placements.empty() && problem.empty()) problem = no_value(commit, named[log_.next_partition]);
        if (is_live && !has_room(placements)) break;
        for (const Placement& placement : placements) add(logged, placement, is_live);
      } catch (const Refusal& refusal) {
        problem = refusal.what();
      }
    }
    if (is_live && !problem.empty()) note_unplaced(logged.commit, problem);
    return log_.next_partition == named.size();
  }

  std::string no_value(const Commit& commit, const PartitionValues& values) const {
    const PartitionSpec& spec = *step_.job.partition_by();
    std::string cause = why_no_value(spec, table_, values);
    if (cause.empty() && !commit.files.empty()) {
      cause = fmt::format("{} lies in no key=value folder", quote(commit.files.front().path));
    } else if (cause.empty() && record_.source == log_source) {
      cause = "the table is not partitioned";
    }
    return fmt::format("it names no value for {}{}{}", fmt::join(spec.columns_of(table_).names, " and "),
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

  void add(const LoggedCommit& logged, const Placement& placement, bool is_live) {
    const auto [state, slice] = open_slice(step_, table_, placement.partition);
    const auto& version = logged.commit.version;
    const bool is_newer = version ? *version > slice.version : !logged.commit.is_rest || slice.change != log_.change;
    if (!slice.is_whole) slice.whole_at = record_.sequence;
    const bool is_change = add_part(slice, placement) || is_newer ||
                           (TC_PLANTED("duplicate-reopens-partition") && *version == slice.version);
    // A notice may yet name a commit of the history, which then counts.
    if (version && logged.verdict != Verdict::history) slice.version = std::max(slice.version, *version);
    if (!version && is_live) slice.change = log_.change;
    const auto& window = placement.partition.window;
    if (is_change) slice.changed_at = std::max(slice.changed_at, record_.received.instant);
    if (is_change && is_live) {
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

  void note_unplaced(const Commit& commit, const std::string& problem) {
    const bool is_first = log_.unplaced.empty() || record_.received.instant - log_.unplaced_at > unplaced_alert_pause;
    log_.unplaced_at = record_.received.instant;
    log_.unplaced = fmt::format(
        "{} of table {} has a change that starts nothing: {}.",
        commit.version ? fmt::format("Version {}", *commit.version) : "Commit " + quote(commit.id), table_, problem);
    if (is_first) step_.raise({.kind = Alert::Kind::no_partition, .table = table_, .message = log_.unplaced});
  }

  Step& step_;
  const TableName& table_;
  const LogRecord& record_;
  Input& input_{step_.job.inputs.items.at(table_)};
  Partitions& partitions_{*step_.job.partitions};
  LogPlace& log_{partitions_.logs[table_]};
};

}  // namespace

void configure_partitions(Step& step) {
  Job& job = step.job;
  const PartitionSpec* const spec = job.partition_by();
  if (!job.partitions && spec == nullptr) return;
  if (!job.partitions) job.partitions = std::make_shared<Partitions>();
  Partitions& partitions = *job.partitions;
  const std::vector<Run*> held = job.runs.all(OpenRuns::List::held);
  if (spec == nullptr) {
    for (Run* const run : held) cancel_open_run(step, *run);
    return merge_pending_changes(step);
  }
  split_pending_changes(step);
  if (std::string scheme = scheme_of(*spec); scheme != partitions.stored.scheme) change_scheme(step, std::move(scheme));
  partitions.unread.clear();
  partitions.stalled.clear();
  for (const auto& [table, input] : job.inputs.items) {
    if (input.in_use()) partitions.unread.insert(partitions.unread.end(), table);
  }
  // The new definition may need less than a forced run has waited for.
  for (const Run* const run : held) partitions.unjudged.insert(*run->partition);
  rejudge_all(partitions);
}

void close_merged_partitions(Step& step) {
  if (step.effects.save_cursors.empty()) return;
  for (auto& [name, state] : step.job.partitions->loaded) {
    bool waits = false;
    for (const auto& [table, slice] : state.slices) {
      const Input& input = step.job.inputs.items[table];
      const bool is_merged = input.watched && input.cursor.joined && input.cursor.seen == Sequence{};
      if (slice.has_work() && !is_merged) change_slice(step, state, table).drop_work();
      waits = waits || slice.has_work();
    }
    if (!waits && state.is_open()) close_partition(step.job, state);
  }
}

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
        const auto [state, slice] = open_slice(step, table, placement.partition);
        if (add_part(slice, placement)) slice.changed_at = std::max(slice.changed_at, view.changed_at);
        state.totals.add(slice);
        log.has_data = true;
      }
    } catch (const Refusal&) {
      continue;  // The job is told if it ever changes.
    }
  }
}

}  // namespace tablecue
