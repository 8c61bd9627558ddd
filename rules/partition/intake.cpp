#include "rules/partition/intake.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/refusal.h"
#include "base/text.h"
#include "rules/chain/chain.h"
#include "rules/partition/partition.h"
#include "rules/run/lifecycle.h"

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

std::vector<Partition> loaded_slots(const Job& job) {
  std::vector<Partition> slots;
  for (const auto& [name, state] : job.partitions->loaded) slots.push_back(state.partition);
  return slots;
}

// What waited in a partition now waits for the job as a whole. The partition stays open until a run has taken it,
// since partition_by may come back first.
void merge_pending_changes(Step& step) {
  for (const Partition& slot : loaded_slots(step.job)) {
    PartitionState& state = change_partition(step, slot);
    for (const auto& [table, slice] : state.slices) {
      if (slice.is_pending) step.job.trigger.inputs[table].cursor.seen = {};
    }
    state.ready.reset();
    state.is_owed = false;
    step.effects.save_trigger = true;
  }
  Partitions& partitions = *step.job.partitions;
  partitions.listed_at.clear();
  partitions.timers.clear();
  partitions.due.clear();
  partitions.corrections.clear();
  partitions.behind.clear();
}

// The job as a whole gives up what it waited for: the partitions have it, or will read it from the logs.
void split_pending_changes(Step& step) {
  Trigger& trigger = step.job.trigger;
  if (std::exchange(trigger.ready, std::nullopt)) step.effects.save_trigger = true;
  for (const auto& [table, log] : step.job.partitions->stored.logs) {
    Cursor& cursor = trigger.inputs[table].cursor;
    if (!cursor.joined || cursor.seen >= log.read) continue;
    cursor.seen = log.read;
    step.effects.save_trigger = true;
  }
}

// The logs are read again. What the job has seen before counts toward the condition, and starts nothing.
void change_scheme(Step& step, std::string scheme) {
  Partitioning& stored = step.job.partitions->stored;
  stored = {.scheme = std::move(scheme), .first = stored.first};
  step.effects.save_partitioning = true;
  for (const Partition& slot : loaded_slots(step.job)) {
    const Partition present = present_slot(step.job, slot);
    if (present.window == slot.window) continue;
    PartitionState& state = change_partition(step, slot);
    state.partition = present;
    state.ready.reset();
    for (auto& [table, slice] : state.slices) slice.seconds = {};  // They count from the window's start.
  }
}

// What made a partition ready may have gone with the table's old life.
void on_new_life(Step& step, const TableName& table, Life life) {
  for (const Partition& slot : loaded_slots(step.job)) {
    const PartitionState& state = read_partition(step, slot);
    const auto slice = state.slices.find(table);
    if (!state.ready || slice == state.slices.end() || slice->second.life == life) continue;
    change_partition(step, slot).ready.reset();
    forget_wait(step.job, slot.name);
  }
  rejudge_all(*step.job.partitions);
}

// True if it brings something new.
bool add_part(Slice& slice, const Placement& placement) {
  if (slice.is_whole) return false;
  if (!placement.part) return slice.is_whole = true;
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

class RecordReader {
 public:
  RecordReader(Step& step, const TableName& table, const LogRecord& record)
      : step_(step), table_(table), record_(record), input_(step.job.trigger.inputs.at(table)) {}

  void read() {
    Cursor& cursor = input_.cursor;
    const Life life = input_.view.position.life;
    if (log_.life != life) {
      log_ = {.read = log_.read, .life = life};
      on_new_life(step_, table_, life);
    }
    for (const LoggedCommit& logged : record_.commits) {
      const Verdict verdict = logged.verdict;
      const bool is_news =
          verdict == Verdict::change || verdict == Verdict::late || verdict == Verdict::more_partitions;
      if (logged.life != life || !logged.commit.data_change || (!is_news && verdict != Verdict::history)) continue;
      take(logged, is_news && input_.watched && record_.sequence > cursor.seen);
    }
    log_.read = record_.sequence;
    if (cursor.joined) cursor.seen = std::max(cursor.seen, record_.sequence);
  }

 private:
  void take(const LoggedCommit& logged, bool is_live) {
    if (!std::exchange(log_.has_data, true) && input_.required) rejudge_all(*step_.job.partitions);
    const PartitionSpec& spec = *step_.job.partition_by();
    const auto no_value = [&] {
      return fmt::format("it names no value for {}", fmt::join(spec.columns_of(table_).names, " and "));
    };
    std::string problem = logged.commit.partitions.empty() ? no_value() : "";
    for (const PartitionValues& values : logged.commit.partitions) {
      try {
        const auto placements = place(spec, table_, values);
        if (placements.empty()) problem = no_value();
        for (const Placement& placement : placements) add(logged, placement, is_live);
      } catch (const Refusal& refusal) {
        problem = refusal.what();
      }
    }
    if (is_live && !problem.empty()) note_unplaced(logged.commit, problem);
  }

  void add(const LoggedCommit& logged, const Placement& placement, bool is_live) {
    PartitionState& state = change_partition(step_, placement.partition);
    Slice& slice = state.slices[table_];
    if (slice.life != logged.life) slice = {.life = logged.life};
    const auto& version = logged.commit.version;
    const bool is_change = add_part(slice, placement) || !version || *version > slice.version;
    // A notice may yet name a commit of the history, which then counts.
    if (version && logged.verdict != Verdict::history) slice.version = std::max(slice.version, *version);

    log_.has_values = true;
    const auto& window = placement.partition.window;
    if (window) {
      log_.earliest = std::min(window->start, log_.earliest.value_or(window->start));
      stored_.period = period_of(*window);
    }
    if (!is_change) return;
    slice.changed_at = std::max(slice.changed_at, record_.received.instant);
    if (!is_live) return;
    slice.is_pending = true;
    // The logs are read one after the other, so an older change may come last.
    state.pending_since = std::min(record_.received.wall, state.pending_since.value_or(WallTime::max()));
    if (window) stored_.first = std::min(window->start, stored_.first.value_or(window->start));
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
  Input& input_;
  Partitioning& stored_{step_.job.partitions->stored};
  LogPlace& log_{stored_.logs[table_]};
};

}  // namespace

void configure_partitions(Step& step) {
  Job& job = step.job;
  const PartitionSpec* const spec = job.partition_by();
  if (!job.partitions && spec == nullptr) return;
  if (!job.partitions) job.partitions = std::make_shared<Partitions>();
  Partitions& partitions = *job.partitions;
  if (spec == nullptr) {
    cancel_runs(step, [](const Run& run) { return run.held; });
    return merge_pending_changes(step);
  }
  split_pending_changes(step);
  if (std::string scheme = scheme_of(*spec); scheme != partitions.stored.scheme) change_scheme(step, std::move(scheme));
  // The new definition may need less than a forced run has waited for.
  for (const Run& run : job.runs) {
    if (run.held && run.unfinished()) read_partition(step, {*run.partition, run.window});
  }
  rejudge_all(partitions);
}

void close_merged_partitions(Step& step) {
  for (const Partition& slot : loaded_slots(step.job)) {
    bool waits = false;
    for (const auto& [table, slice] : read_partition(step, slot).slices) {
      const Input& input = step.job.trigger.inputs[table];
      const bool is_merged = input.watched && input.cursor.joined && input.cursor.seen == Sequence{};
      if (slice.is_pending && !is_merged) change_partition(step, slot).slices.at(table).is_pending = false;
      waits = waits || slice.is_pending;
    }
    if (!waits && read_partition(step, slot).is_open()) change_partition(step, slot).close();
  }
  step.job.partitions->unjudged.clear();
}

std::vector<UnreadLog> unread_partition_logs(const Job& job) {
  std::vector<UnreadLog> unread;
  if (job.partition_by() == nullptr) return unread;
  const auto& logs = job.partitions->stored.logs;
  for (const auto& [table, input] : job.trigger.inputs) {
    const auto log = logs.find(table);
    const Sequence read = log == logs.end() ? Sequence{} : log->second.read;
    if (input.in_use() && input.view.record > read) unread.push_back({table, read, input.view.record});
  }
  return unread;
}

void take_partition_record(Step& step, const TableName& table, const LogRecord& record) {
  RecordReader(step, table, record).read();
  step.effects.save_partitioning = step.effects.save_trigger = true;
}

}  // namespace tablecue
