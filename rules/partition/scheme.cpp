#include "rules/partition/scheme.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/refusal.h"
#include "rules/run/rulings.h"
#include "rules/trigger/engine.h"

namespace tablecue {
namespace {

// As the first release wrote it, so that an upgrade alone has no log read again.
std::string plain_scheme_of(const PartitionSpec& spec) {
  const auto of_columns = [](const PartitionColumns& columns) {
    return fmt::format("[{}] {} {};", fmt::join(columns.names, ","), columns.period ? name_of(*columns.period) : "",
                       columns.hour_zone);
  };
  std::string scheme = fmt::format("{} {} {}", spec.is_dated, spec.time_zone, of_columns(spec.columns));
  for (const auto& [table, columns] : spec.tables) scheme += fmt::format("{}{}", table, of_columns(columns));
  return scheme;
}

std::string scheme_of(const PartitionSpec& spec) {
  std::string scheme = plain_scheme_of(spec);
  const auto add = [&](const std::string& table, const PartitionColumns& columns) {
    if (spec.is_dated && was_read_by_values(columns))
      scheme += fmt::format("{} by [{}] {};", table, fmt::join(columns.dimensions, ","), spec.week_starts);
    if (columns.has_offsets()) {
      scheme += fmt::format("{} {} {} {};", table, columns.first_offset, columns.last_offset,
                            spec.start ? format_time(*spec.start) : "");
    }
    if (columns.needs_any || !columns.all.empty())
      scheme += fmt::format("{} {} {};", table, columns.needs_any, columns.all);
  };
  add("", spec.columns);
  for (const auto& [table, columns] : spec.tables) add(table.value, columns);
  return spec.week_starts == 0 ? scheme : fmt::format("{} {}", scheme, spec.week_starts);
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
                .series = std::move(partitions.series),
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
  const PartitionSpec& spec = *step.job.partition_by();
  const Partitioning before = std::exchange(partitions.stored, {.scheme = std::move(scheme)});
  Partitioning& stored = partitions.stored;
  stored.first = before.first;
  stored.start = before.start;
  const bool is_upgrade = before.scheme == plain_scheme_of(spec) && spec.is_dated && was_read_by_values(spec.columns);
  if (before.survey || is_upgrade || (!before.scheme.empty() && step.job.has_dimensions()))
    stored.survey = {.is_upgrade = is_upgrade, .uncovered = before.survey ? before.survey->uncovered : std::nullopt};
  step.effects.save_partitioning = true;
  for (const auto& [name, series] : std::exchange(partitions.series, {})) {
    if (series_of(spec, name) == name) partitions.series[name] = series;
    step.effects.save_series.insert(name);
  }
  for (auto& [table, log] : partitions.logs) {
    log = {};
    step.effects.save_log_places.insert(table);
  }
  for (auto& [name, state] : partitions.loaded) {
    const Partition present = present_partition(step.job, state.partition);
    if (present.window == state.partition.window && present.series == state.partition.series) continue;
    state.partition = present;
    state.forget_readiness();
    save_partition(step.job, state);
    // They count from the window's start.
    for (const auto& [table, slice] : state.slices) {
      change_slice(step, state, table).seconds = {};
      change_slice(step, state, table).members.clear();
    }
  }
}

void follow_start(Step& step) {
  Partitioning& stored = step.job.partitions->stored;
  const auto& start = step.job.partition_by()->start;
  const auto before = std::exchange(stored.start, start);
  if (before == start) return;
  step.effects.save_partitioning = true;
  if (!before || start >= before) return;
  Survey& survey = stored.survey ? *stored.survey : stored.survey.emplace();
  survey.after.clear();
  survey.uncovered = {start.value_or(WallTime::min()),
                      survey.uncovered ? std::max(*before, survey.uncovered->end) : *before};
}

bool is_misread(const Job& job, const Partition& stored) try {
  const PartitionSpec& spec = *job.partition_by();
  if (spec.columns.time.empty()) return stored.window.has_value();
  const Partition present = read_partition_name(spec, stored.name);
  if (!present.window) return stored.window || job.has_dimensions() || spec.columns.time.size() > 1;
  // A date in a column of weeks is still that day.
  const Period period = period_of(*present.window);
  return present.name != stored.name || present.series.empty() == job.has_dimensions() ||
         (period != Period::day && period != period_of(spec).value_or(period));
} catch (const Refusal&) {
  return true;
}

// What the partition has counts as a change.
void uncover(Step& step, PartitionState& state) {
  const Job& job = step.job;
  review_slices(step, state);
  const auto is_in = [&](const Inputs::Item& item) { return item.second.watched && is_slice_in(state, item); };
  // Without any start, no history runs.
  if (state.skipped == 0 && (!job.partition_by()->start || std::ranges::none_of(job.inputs.items, is_in))) return;
  for (const Inputs::Item& item : job.inputs.items) {
    if (!item.second.watched || present_slice(state, item) == nullptr) continue;
    change_slice(step, state, item.first).is_pending = true;
    state.pending_since = state.pending_since.value_or(step.now.wall);
  }
  state.review = job.partitions->review - 1;  // Which adds it up, and shows it to its gates.
  change_partition(step, state.partition);
  note_first_window(step, *state.partition.window);
}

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
  follow_start(step);
  partitions.shared_tables.clear();
  partitions.series_corrections = partitions.series_behind = partitions.series_blocked = {};
  partitions.unread.clear();
  partitions.stalled.clear();
  for (const auto& [table, input] : job.inputs.items) {
    if (!input.in_use()) continue;
    partitions.unread.insert(partitions.unread.end(), table);
    if (!log_place_of(job, table).wildcards.empty()) partitions.shared_tables.insert(table);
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

std::optional<std::string> next_survey(const Job& job) {
  if (job.partition_by() == nullptr || !job.partitions->stored.survey) return std::nullopt;
  return job.partitions->stored.survey->after;
}

void survey_partitions(Step& step, const std::vector<PartitionState>& stored) {
  Partitioning& partitioning = step.job.partitions->stored;
  step.effects.save_partitioning = true;
  if (stored.empty()) return partitioning.survey.reset();
  Survey& survey = *partitioning.survey;
  for (const PartitionState& old : stored) {
    if (!step.spend()) return;
    survey.after = old.partition.name;
    if (survey.is_upgrade && is_misread(step.job, old.partition)) {
      partitioning.misread = old.partition.name;
      partitioning.misread_at = step.now.instant;
    }
    PartitionState& state = read_partition(step, old.partition);
    const auto& [name, window, series] = state.partition;
    if (window != old.partition.window) save_partition(step.job, state);
    try {
      if (!series.empty() && !step.job.partitions->series.contains(series)) note_series(step, series, window->start);
    } catch (const Refusal&) {
      continue;  // The job is told if it ever changes.
    }
    const auto& uncovered = survey.uncovered;
    if (state.revision > 0 || !window || !uncovered) continue;
    // By its middle, since a new time zone moves `start` too.
    const WallTime middle = window->start + ((window->end - window->start) / 2);
    if (middle >= uncovered->start && middle < uncovered->end) uncover(step, state);
  }
}

}  // namespace tablecue
