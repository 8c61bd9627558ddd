#include "rules/trigger/deadlines.h"

#include "base/prose.h"
#include "base/seams.h"
#include "rules/partition/partition.h"
#include "rules/trigger/problems.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

// A run that a deadline started belongs to the stretch before that deadline.
bool counts_for_deadline(const Job& job, const Run& run) {
  const auto& timetable = job.trigger.timetable;
  return timetable && timetable->checked && !timetable->is_by_partition && run.number >= timetable->first_run &&
         !run.is_repeat && (!run.due_at || TC_PLANTED("deadline-run-counts-for-the-next"));
}

void begin_stretch(Step& step, Timetable& timetable, WallTime start) {
  timetable.checked = start;
  timetable.first_run = step.archive.next_sequence();
  timetable.has_started = timetable.has_succeeded = false;
  step.effects.save_trigger = true;
}

// What is missing, or else what became of the run.
std::string shortfall(const Job& job, const PartitionState* partition, bool has_started) {
  const std::vector<TableName> absent = has_started ? std::vector<TableName>{} : absent_tables(job, partition);
  std::string text = absent.empty() ? "" : fmt::format(" Missing: {}.", list_of(absent));
  if (!has_started && job.spec->deadline->then_runs && !job.paused() && !job.inputs.is_failing())
    text += " It runs with what there is.";
  if (job.paused()) text += " The job is paused.";
  if (job.inputs.is_failing()) text += " One of the job's tables is dropped or out of reach.";
  if (!has_started) return text;
  if (partition != nullptr) return fmt::format("{} Its run is {}.", text, name_of(partition->run_state));
  return text +
         (job.runs.count(OpenRuns::List::unfinished) > 0 ? " A run has yet to end." : " Its run did not succeed.");
}

void check_whole(Step& step, Timetable& timetable) {
  const Job& job = step.job;
  const Deadline& deadline = *job.spec->deadline;
  const WallTime due = *latest_tick(deadline.schedule, step.tick_time());
  note_successes_for_deadline(step);
  // Of several that an outage has hidden, the later ones had no run.
  if (due != coming_deadline(job)) timetable.has_started = timetable.has_succeeded = false;
  if (!timetable.has_succeeded) {
    step.raise({.kind = Alert::Kind::deadline_missed,
                .message = fmt::format("No run has succeeded by the deadline of {}.{}", format_time(due),
                                       shortfall(job, nullptr, timetable.has_started))});
    note_missed_deadline(step, nullptr, due);
    if (deadline.then_runs && !timetable.has_started) timetable.overdue = due;
  }
  begin_stretch(step, timetable, due);
}

void check_partition(Step& step, const Partition& partition, WallTime due) {
  Job& job = step.job;
  PartitionState& state = read_partition(step, partition);
  if (state.was_done || state.run_state == RunState::succeeded || state.run_state == RunState::skipped) return;
  review_slices(step, state);
  step.raise({.kind = Alert::Kind::deadline_missed,
              .run = state.run,
              .message = fmt::format("Partition {} has missed its deadline of {}.{}", partition.name, format_time(due),
                                     shortfall(job, &state, state.revision > 0))});
  note_missed_deadline(step, &state, due);
  if (!job.spec->deadline->then_runs || state.revision > 0) return;
  change_partition(step, partition).overdue = due;
  note_first_window(step, *partition.window);
}

void check_window(Step& step, Timetable& timetable, WallTime due) {
  const Partition dated = partition_from(step.job, *timetable.checked);
  timetable.checked = dated.window->end;
  step.effects.save_trigger = true;
  const std::vector<Partition> partitions = in_each_series(step.job, dated);
  for (const Partition& partition : partitions) check_partition(step, partition, due);
  step.budget -= std::ssize(step.job.partitions->series);
  if (!partitions.empty()) return;
  note_missed_deadline(step, nullptr, due);
  step.raise(
      {.kind = Alert::Kind::deadline_missed,
       .message = fmt::format("Partition {} has missed its deadline of {}. No table has named a value for {} yet.",
                              dated.name, format_time(due), list_of(step.job.partition_by()->columns.dimensions))});
}

}  // namespace

void watch_deadline(Step& step, Views views) {
  Job& job = step.job;
  if (!job.spec->deadline) return;
  Timetable& timetable = *job.trigger.timetable;
  if (!timetable.checked) {
    const auto last = latest_tick(job.spec->deadline->schedule, step.now.wall);
    begin_stretch(step, timetable, timetable.is_by_partition ? last.value_or(step.now.wall) : step.now.wall);
  }
  while (const auto due = coming_deadline(job)) {
    if (*due > step.tick_time()) return step.wake_at_tick(due);
    if (!step.has(views, Views::complete) || !step.spend()) return;
    timetable.is_by_partition ? check_window(step, timetable, *due) : check_whole(step, timetable);
  }
}

std::vector<TableName> absent_tables(const Job& job, const PartitionState* partition) {
  std::vector<TableName> absent;
  for (const Inputs::Item& item : job.inputs.items) {
    const auto& [table, input] = item;
    if (!input.in_use()) continue;
    const bool needs_only_data = !input.watched && (partition == nullptr || !log_place_of(job, table).has_values);
    const bool is_in = needs_only_data        ? !input.lacks_data()
                       : partition != nullptr ? is_slice_in(*partition, item)
                                              : input.changed();
    if (!is_in) absent.push_back(table);
  }
  return absent;
}

std::optional<WallTime> coming_deadline(const Job& job) {
  if (!job.spec || !job.spec->deadline || !job.trigger.timetable->checked) return std::nullopt;
  const Schedule& schedule = job.spec->deadline->schedule;
  const WallTime checked = *job.trigger.timetable->checked;
  if (job.partition_by() == nullptr) return next_tick(schedule, checked);
  return tick_of_window(schedule, *partition_from(job, checked).window);
}

bool is_overdue(const Job& job) { return job.trigger.timetable && job.trigger.timetable->overdue; }

bool take_deadline(Step& step, Run& run) {
  if (!is_overdue(step.job)) return false;
  run.due_at = std::exchange(step.job.trigger.timetable->overdue, std::nullopt);
  run.absent_tables = absent_tables(step.job, nullptr);
  step.effects.save_trigger = true;
  return true;
}

void note_start_for_deadline(Step& step, const Run& run) {
  if (counts_for_deadline(step.job, run) && !std::exchange(step.job.trigger.timetable->has_started, true))
    step.effects.save_trigger = true;
}

void note_successes_for_deadline(Step& step) {
  for (const auto& [key, run] : step.effects.save_runs) {
    if (run.phase != Phase::succeeded || !counts_for_deadline(step.job, run)) continue;
    if (!std::exchange(step.job.trigger.timetable->has_succeeded, true)) step.effects.save_trigger = true;
  }
}

}  // namespace tablecue
