#include "rules/trigger/sleep.h"

#include "base/seams.h"
#include "rules/trigger/trigger.h"

namespace tablecue {
namespace {

// To wake a job costs all its inputs, whereas a step costs only those that it touches.
constexpr std::size_t max_sleeping_inputs = 8;

void move_stored_part(SleepingJob& sleeper, Job& job) {
  job.record = std::move(sleeper.record);
  job.trigger = std::move(sleeper.trigger);
  for (auto& [table, input] : sleeper.inputs) job.inputs.items[table].cursor = std::move(input.cursor);
}

}  // namespace

bool can_sleep(const Job& job) {
  return job.runs.empty() && !job.partitions && !job.chain && !job.is_gate && !job.trigger.timetable &&
         job.trigger.unfinished_backfill.empty() && job.inputs.items.size() <= max_sleeping_inputs &&
         std::ranges::none_of(job.inputs.items, [](const auto& item) { return item.second.gated.has_value(); });
}

SleepingJob put_to_sleep(Job job) {
  SleepingJob sleeper{std::move(job.record), std::move(job.trigger), {}, job.first_change};
  for (auto& [table, input] : job.inputs.items)
    sleeper.inputs[table] = {std::move(input.cursor), std::move(input.view), input.is_stale};
  return sleeper;
}

void wake(Step& step, SleepingJob sleeper, std::shared_ptr<const JobSpec> spec) {
  if (TC_PLANTED("sleep-forgets-views")) {
    for (auto& [table, input] : sleeper.inputs) input.view = {};
  }
  Job& job = step.job;
  move_stored_part(sleeper, job);
  job.first_change = sleeper.first_change;
  for (auto& [table, input] : job.inputs.items) input.view = std::move(sleeper.inputs.at(table).view);
  configure(step, std::move(spec), {});
  for (Inputs::Item& item : job.inputs.items) {
    item.second.is_stale = sleeper.inputs.at(item.first).is_stale;
    if (item.second.is_stale) job.inputs.stale.push_back(&item);
  }
}

Job stored_job(SleepingJob sleeper) {
  Job job;
  move_stored_part(sleeper, job);
  return job;
}

bool has_nothing_to_do(const Job& job) {
  const auto is_quiet = [](const Inputs::Item& item) {
    const auto& [cursor, view] = std::tie(item.second.cursor, item.second.view);
    return !cursor.alerted && !cursor.expectation.since &&
           (!cursor.joined || (view.health == Health::ok && view.last_change() <= cursor.seen));
  };
  const Trigger& trigger = job.trigger;
  return can_sleep(job) && !job.record.removed && !job.record.paused && !trigger.ready && trigger.node_ready.empty() &&
         !trigger.expectation.since && trigger.unpassed_run.value.empty() && trigger.unprocessed.empty() &&
         std::ranges::all_of(job.inputs.items, is_quiet);
}

bool only_waits_for_changes(const JobSpec& spec) {
  const TriggerSpec& trigger = spec.trigger;
  return !trigger.paused && !trigger.partition_by && !spec.deadline && spec.expect_every == Duration::zero() &&
         spec.writes.empty() && trigger.special->expected.empty() && trigger.special->gates.empty() &&
         trigger.schedules().empty() && trigger.required_tables().empty();
}

}  // namespace tablecue
