#include "rules/trigger/ticks.h"

#include "base/prose.h"
#include "base/seams.h"
#include "rules/partition/partition.h"
#include "rules/run/keys.h"
#include "rules/run/lifecycle.h"
#include "rules/trigger/problems.h"

namespace tablecue {
namespace {

using CatchUp = TriggerSpec::CatchUp;

std::optional<WallTime> earlier_of(std::optional<WallTime> one, std::optional<WallTime> other) {
  return one && (!other || *one < *other) ? one : other;
}

// Of those that count.
std::optional<WallTime> next_own_tick(const Timetable& timetable, const Schedule& schedule, WallTime after) {
  return next_tick(schedule, std::max(after, timetable.added.at(schedule.text)));
}

std::optional<WallTime> next_own_tick(const Job& job, WallTime after) {
  std::optional<WallTime> next;
  for (const Schedule* const schedule : job.spec->trigger.schedules())
    next = earlier_of(next, next_own_tick(*job.trigger.timetable, *schedule, after));
  return next;
}

std::optional<WallTime> last_own_tick(const Job& job, WallTime until) {
  std::optional<WallTime> last;
  for (const Schedule* const schedule : job.spec->trigger.schedules()) {
    const auto tick = latest_tick(*schedule, until);
    if (tick > job.trigger.timetable->added.at(schedule->text)) last = std::max(last, tick);
  }
  return last;
}

void follow_schedules(Step& step, Timetable& timetable) {
  const Job& job = step.job;
  const bool had_schedule = !timetable.added.empty();
  std::map<std::string, WallTime> added;
  for (const Schedule* const schedule : job.spec->trigger.schedules())
    added[schedule->text] =
        timetable.added.contains(schedule->text) ? timetable.added.at(schedule->text) : step.now.wall;
  timetable.added = std::move(added);
  if (timetable.added.empty()) {
    timetable.taken = timetable.reached = {};
    return;
  }
  // Windows go on from where they ended, even across an edit or a removal. Partitions do so only across an edit.
  const bool is_new = timetable.taken == WallTime{} || (!had_schedule && timetable.is_by_partition);
  if (is_new) timetable.taken = std::max(timetable.taken, last_tick_until(job, step.now.wall).value_or(step.now.wall));
  timetable.reached = timetable.is_by_partition
                          ? timetable.taken
                          : std::max(timetable.taken, last_own_tick(job, timetable.reached).value_or(WallTime{}));
}

void drop_ticks_until(Step& step, WallTime tick, std::string_view cause) {
  Timetable& timetable = *step.job.trigger.timetable;
  Run run = new_run(step, Cause::schedule);
  run.scheduled_at = tick;
  run.window = {std::exchange(timetable.taken, tick), tick};
  give_triggered_key(step, run);
  add_skipped_run(step, std::move(run), fmt::format("catch_up is skip, and {}", cause));
}

void notice_whole_ticks(Step& step, Timetable& timetable) {
  const Job& job = step.job;
  const bool skips = job.spec->trigger.catch_up == CatchUp::skip;
  // Those that pass meanwhile are dropped together.
  if (skips && !may_fire(job)) return;
  if (TC_PLANTED("clock-set-back-repeats-ticks") && timetable.taken > step.tick_time())
    timetable.taken = timetable.reached = step.tick_time();
  if (const auto next = next_own_tick(job, timetable.reached); !next || *next > step.tick_time()) return;
  timetable.reached = *last_own_tick(job, step.tick_time());
  step.effects.save_trigger = true;
  if (!skips) return;
  if (!timetable.was_free)
    return drop_ticks_until(step, timetable.reached, "its ticks passed during an outage, a pause or a run");
  if (const auto before = last_own_tick(job, timetable.reached - Duration(1)); before > timetable.taken)
    drop_ticks_until(step, *before, "a later tick came first");
}

void tell_of_idle_tick(Step& step, const Partition& partition) {
  const std::string message = fmt::format(
      "The tick for {} has started nothing: the job knows no value of {}, and watches no table that could name one. A "
      "backfill with --where and --force does.",
      partition.name, list_of(step.job.partition_by()->columns.dimensions));
  if (step.job.trigger.unprocessed.empty()) step.raise({.kind = Alert::Kind::no_partition, .message = message});
  note_unprocessed(step, message);
}

void notice_partition_ticks(Step& step, Timetable& timetable) {
  Job& job = step.job;
  while (job.partitions->open < step.daemon.max_waiting_partitions) {
    const Partition partition = partition_from(job, timetable.taken);
    const auto tick = tick_of_partition(job, partition);
    if (!tick || *tick > step.tick_time() || !step.spend()) return;
    timetable.taken = timetable.reached = partition.window->end;
    step.effects.save_trigger = true;
    if (job.has_dimensions() && job.partitions->series.empty() && job.spec->trigger.watched_tables().empty())
      tell_of_idle_tick(step, partition);
    for (const Partition& own : in_each_series(job, partition)) {
      PartitionState& state = change_partition(step, own);
      if (job.spec->trigger.catch_up == CatchUp::skip && !timetable.was_free) {
        note_skipped(step, state, SkipCause::catch_up);
      } else {
        state.has_tick = true;
        note_first_window(step, *partition.window);
      }
    }
    step.budget -= std::ssize(job.partitions->series);
  }
}

}  // namespace

void configure_timetable(Step& step) {
  Job& job = step.job;
  Boxed<Timetable>& timetable = job.trigger.timetable;
  const bool is_timed = job.spec && (job.spec->deadline || !job.spec->trigger.schedules().empty());
  if (!timetable && !is_timed) return;
  if (!timetable) timetable.emplace();
  const auto stored = [&] {
    return std::tuple(timetable->added, timetable->taken, timetable->reached, timetable->is_by_partition,
                      timetable->checked);
  };
  const auto before = stored();
  const bool is_by_partition = job.spec ? job.partition_by() != nullptr : timetable->is_by_partition;
  if (std::exchange(timetable->is_by_partition, is_by_partition) != is_by_partition || !job.spec ||
      !job.spec->deadline) {
    timetable->checked.reset();
    timetable->overdue.reset();
  }
  job.spec ? follow_schedules(step, *timetable) : timetable->added.clear();
  if (stored() != before) step.effects.save_trigger = true;
}

void notice_ticks(Step& step) {
  if (!step.job.has_schedule()) return;
  Timetable& timetable = *step.job.trigger.timetable;
  timetable.is_by_partition ? notice_partition_ticks(step, timetable) : notice_whole_ticks(step, timetable);
}

void await_tick(Step& step) {
  Job& job = step.job;
  if (!job.has_schedule() || step.effects.has_more) return;
  Timetable& timetable = *job.trigger.timetable;
  if (timetable.is_by_partition) {
    timetable.was_free = !job.paused() && !job.inputs.is_failing();
    const auto tick = tick_of_partition(job, partition_from(job, timetable.taken));
    if (job.partitions->open < step.daemon.max_waiting_partitions) step.wake_at_tick(tick);
  } else if ((timetable.was_free = may_fire(job))) {
    const bool skips = job.spec->trigger.catch_up == CatchUp::skip;
    for (const Schedule* const schedule : job.spec->trigger.schedules()) {
      if (skips || !has_pending_tick(job, *schedule))
        step.wake_at_tick(next_own_tick(timetable, *schedule, timetable.reached));
    }
  }
}

bool has_pending_tick(const Job& job) {
  return job.has_schedule() && job.trigger.timetable->reached > job.trigger.timetable->taken;
}

bool has_pending_tick(const Job& job, const Schedule& schedule) {
  const Timetable& timetable = *job.trigger.timetable;
  return has_pending_tick(job) &&
         next_own_tick(timetable, schedule, timetable.taken).value_or(WallTime::max()) <= timetable.reached;
}

bool take_ticks(Step& step, Run& run, bool obeys_each) {
  Job& job = step.job;
  if (!has_pending_tick(job)) return false;
  Timetable& timetable = *job.trigger.timetable;
  run.keeps_failure = obeys_each && job.spec->trigger.catch_up == CatchUp::each;
  const WallTime tick =
      run.keeps_failure && !TC_PLANTED("each-merges-ticks") ? *next_own_tick(job, timetable.taken) : timetable.reached;
  run.scheduled_at = tick;
  run.window = {std::exchange(timetable.taken, tick), tick};
  step.effects.save_trigger = true;
  return true;
}

std::optional<WallTime> first_tick_after(const Job& job, WallTime time, WallTime until) {
  std::optional<WallTime> first;
  for (const Schedule* const schedule : job.spec->trigger.schedules())
    first = earlier_of(first, next_tick(*schedule, time));
  return first <= until ? first : std::nullopt;
}

std::optional<WallTime> last_tick_until(const Job& job, WallTime time) {
  std::optional<WallTime> last;
  for (const Schedule* const schedule : job.spec->trigger.schedules())
    last = std::max(last, latest_tick(*schedule, time));
  return last;
}

std::optional<WallTime> coming_tick(const Job& job, WallTime now) {
  if (!job.has_schedule()) return std::nullopt;
  const Timetable& timetable = *job.trigger.timetable;
  if (timetable.is_by_partition) return tick_of_partition(job, partition_from(job, timetable.taken));
  return next_own_tick(job, std::max(now, timetable.reached));
}

std::string tick_zone_of(const Job& job) {
  if (job.has_schedule()) return job.spec->trigger.schedules().front()->time_zone;
  return job.spec && job.spec->deadline ? job.spec->deadline->schedule.time_zone : "";
}

std::optional<WallTime> tick_of_window(const Schedule& schedule, const Window& window) {
  return next_tick(schedule, window.end - Duration(1));
}

std::optional<WallTime> tick_of_partition(const Job& job, const Partition& partition) {
  if (!job.has_schedule() || !partition.window) return std::nullopt;
  return tick_of_window(*job.spec->trigger.schedules().front(), *partition.window);
}

Partition partition_from(const Job& job, WallTime time) {
  const PartitionSpec& spec = *job.partition_by();
  return partition_holding(job, *spec.columns.period, std::max(time, spec.start.value_or(time)));
}

}  // namespace tablecue
