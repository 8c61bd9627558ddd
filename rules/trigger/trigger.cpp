#include "rules/trigger/trigger.h"

#include <algorithm>

#include "base/refusal.h"
#include "base/text.h"
#include "rules/chain/chain.h"
#include "rules/chain/writes.h"
#include "rules/partition/firing.h"
#include "rules/partition/intake.h"
#include "rules/run/lifecycle.h"
#include "rules/trigger/lateness.h"

namespace tablecue {
namespace {

using Condition = TriggerSpec::Condition;

void keep_later(std::optional<Instant>& latest, const Input& input) {
  if (input.changed()) latest = std::max(latest, std::optional(input.view.changed_at));
}

std::optional<Instant> last_change(const Trigger& trigger) {
  std::optional<Instant> latest;
  for (const auto& [table, input] : trigger.inputs) keep_later(latest, input);
  return latest;
}

// The condition is judged at the time of the change, not of our learning of it, so a restart moves no timer.
void note_ready(Step& step) {
  Trigger& trigger = step.job.trigger;
  if (trigger.ready || step.job.partition_by() != nullptr) return;
  const auto latest = last_change(trigger);
  if (!latest || !missing_entries(step.job, *latest).empty()) return;
  trigger.ready = latest;
  step.effects.save_trigger = true;
}

// What made the job ready may have left it, or have gone with its table's life.
void forget_empty_readiness(Step& step) {
  Trigger& trigger = step.job.trigger;
  if (!trigger.ready || last_change(trigger)) return;
  trigger.ready.reset();
  step.effects.save_trigger = true;
}

std::string describe_error(const TableName& table, const TableView& view) {
  return fmt::format("Table {} is {}{}{}.", table, view.health == Health::dropped ? "dropped" : "out of reach",
                     view.cause.empty() ? "" : ": ", view.cause);
}

void alert_on_health(Step& step) {
  for (auto& [table, input] : step.job.trigger.inputs) {
    const bool failing = input.view.health != Health::ok;
    if (!input.in_use() || failing == input.cursor.alerted) continue;
    input.cursor.alerted = failing;
    step.effects.save_trigger = true;
    step.raise({.kind = failing ? Alert::Kind::trigger_error : Alert::Kind::trigger_recovered,
                .table = table,
                .message = failing ? describe_error(table, input.view) + " The job waits until it is back."
                                   : fmt::format("Table {} is back.", table)});
  }
}

bool may_fire(const Job& job) {
  return !job.paused() && halting_run(job) == nullptr && unfinished_runs(job) < slots(job) &&
         table_errors(job).empty() && required_without_data(job).empty();
}

void settle_whole(Step& step, bool views_are_current) {
  Job& job = step.job;
  if (!job.trigger.ready) forget_wait(job, "");
  note_ready(step);
  if (!job.trigger.ready) {
    // A table tells only of its first change after a look. Under expiry, each later one matters too.
    const TriggerSpec& spec = job.spec->trigger;
    const bool expires = spec.condition == Condition::all_updated && spec.expire_after != Duration::zero();
    if (expires && !views_are_current) step.effects.look = true;
    return;
  }
  const Instant upstream = await_upstream(step, {}, *job.trigger.ready);
  const auto timers = due_time(job);
  if (!timers || !may_fire(job) || upstream == Instant::max()) return;
  if (const Instant due = std::max(*timers, upstream); due > step.now.instant) {
    step.wake_at(due);
  } else if (views_are_current) {
    job.trigger.last_fired = step.now.instant;
    make_triggered_run(step);
    forget_wait(job, "");
  } else {
    step.effects.look = true;
  }
}

}  // namespace

void configure(Step& step, std::shared_ptr<const JobSpec> spec, Neighbours neighbours) {
  Job& job = step.job;
  job.spec = std::move(spec);
  const bool removed = job.spec == nullptr;
  if (std::exchange(job.record.removed, removed) != removed) step.effects.save_record = true;

  auto& inputs = job.trigger.inputs;
  for (auto& [table, input] : inputs) input.watched = input.required = input.is_iceberg = false;
  if (!removed) {
    if (job.record.name != job.spec->name) {
      if (!job.record.name.empty()) job.record.former_names.push_back(job.record.name);
      job.record.name = job.spec->name;
      step.effects.save_record = true;
    }
    for (const TriggerEntry& entry : job.spec->trigger.entries) {
      for (const TableName& table : entry.tables) inputs[table].watched = true;
    }
    for (const TableName& table : job.spec->trigger.required) inputs[table].required = true;
    for (const TableName& table : job.spec->trigger.iceberg_tables) inputs[table].is_iceberg = true;
  }
  for (auto& [table, input] : inputs) {
    if (!input.watched && std::exchange(input.cursor.joined, false)) step.effects.save_trigger = true;
    if (!input.in_use() && std::exchange(input.cursor.alerted, false)) step.effects.save_trigger = true;
  }
  configure_partitions(step);
  configure_chain(step, std::move(neighbours));
}

void on_table_changed(Step& step, const TableChanged& bump) {
  const auto found = step.job.trigger.inputs.find(bump.table);
  if (found == step.job.trigger.inputs.end() || !found->second.in_use()) return;
  Input& input = found->second;
  Cursor& cursor = input.cursor;
  if (!last_change(step.job.trigger)) step.job.first_change = bump.view.changed_at;
  input.view = bump.view;
  const auto& lowest = bump.lowest_data_version;
  if (cursor.joined && cursor.opening && lowest && (!cursor.first_version || *lowest < *cursor.first_version)) {
    cursor.first_version = lowest;
    step.effects.save_trigger = true;
  }
  note_ready(step);
}

bool on_look(Job& job, const TableName& table, const TableView& view) {
  Input& input = job.trigger.inputs.at(table);
  Cursor& cursor = input.cursor;
  input.view = view;
  if (!input.watched || cursor.joined) return false;
  cursor.joined = true;
  cursor.seen = view.record;
  if (!cursor.done) {
    cursor.opening = job.spec->trigger.start_from == TriggerSpec::StartFrom::now;
    cursor.done = cursor.opening ? view.position : Position{.life = view.position.life};
  }
  return true;
}

bool follows_late_commits(const Job& job, const Input& input) {
  if (!input.watched) return false;
  return input.cursor.done ? input.cursor.opening : job.spec->trigger.start_from == TriggerSpec::StartFrom::now;
}

void set_paused(Step& step, bool paused) {
  Job& job = step.job;
  if (!paused && job.spec && job.spec->trigger.paused) {
    throw Refusal(Refusal::Kind::conflict,
                  fmt::format("job {} is paused in the configuration. Set its pause_status to UNPAUSED and reload.",
                              quote(job.record.name)));
  }
  if (std::exchange(job.record.paused, paused) != paused) step.effects.save_record = true;
}

void settle(Step& step, bool views_are_current) {
  Job& job = step.job;
  alert_on_health(step);
  forget_empty_readiness(step);
  advance_runs(step);
  if (job.partition_by() != nullptr) {
    settle_partitions(step, views_are_current);
  } else if (job.spec) {
    settle_whole(step, views_are_current);
  }
  if (job.spec) watch_lateness(step, views_are_current);
  if (!job.chain) return;
  note_writes(step);
  settle_waiters(step, views_are_current);
}

void close_step(Step& step) {
  if (step.job.chain) close_writes(step);
  if (!step.job.partitions) return;
  note_partition_runs(step);
  if (step.job.partition_by() == nullptr) close_merged_partitions(step);
  put_away_partitions(step);
}

std::optional<Instant> due_time(const TriggerSpec& spec, const Timing& timing) {
  Instant due = timing.last_change + spec.quiet;
  if (spec.max_wait != Duration::zero()) due = std::min(due, timing.ready + spec.max_wait);
  if (spec.min_interval == Duration::zero()) return due;

  const bool from_completion = spec.min_time_from == TriggerSpec::MinTimeFrom::completion;
  if (from_completion && timing.is_running) return std::nullopt;
  const auto& since = from_completion ? timing.last_ended : timing.last_fired;
  return since ? std::max(due, *since + spec.min_interval) : due;
}

std::string_view holding_timer(const TriggerSpec& spec, const Timing& timing, Instant due) {
  const auto& since =
      spec.min_time_from == TriggerSpec::MinTimeFrom::completion ? timing.last_ended : timing.last_fired;
  if (spec.min_interval != Duration::zero() && since && due == *since + spec.min_interval) {
    return "min_time_between_triggers_seconds";
  }
  const bool is_capped = spec.max_wait != Duration::zero() && due == timing.ready + spec.max_wait;
  return is_capped ? "max_wait_seconds" : "wait_after_last_change_seconds";
}

std::optional<Instant> due_time(const Job& job) {
  const Trigger& trigger = job.trigger;
  const auto latest = last_change(trigger);
  if (!job.spec || !trigger.ready || !latest) return std::nullopt;
  return due_time(job.spec->trigger,
                  {*trigger.ready, *latest, trigger.last_fired, trigger.last_ended, unfinished_runs(job) > 0});
}

std::vector<TableName> missing_entries(const Job& job, Instant time) {
  std::vector<TableName> missing;
  if (!job.spec || job.spec->trigger.condition == Condition::any_updated) return missing;
  const Duration expire_after = job.spec->trigger.expire_after;
  for (const TriggerEntry& entry : job.spec->trigger.entries) {
    std::optional<Instant> latest;
    for (const TableName& table : entry.tables) keep_later(latest, job.trigger.inputs.at(table));
    if (!latest || (expire_after != Duration::zero() && time - *latest > expire_after)) missing.push_back(entry.name);
  }
  return missing;
}

std::vector<TableName> required_without_data(const Job& job) {
  std::vector<TableName> empty;
  for (const auto& [table, input] : job.trigger.inputs) {
    if (input.required && !input.view.position.has_data()) empty.push_back(table);
  }
  return empty;
}

std::vector<std::string> table_errors(const Job& job) {
  std::vector<std::string> errors;
  for (const auto& [table, input] : job.trigger.inputs) {
    if (input.in_use() && input.view.health != Health::ok) errors.push_back(describe_error(table, input.view));
  }
  return errors;
}

}  // namespace tablecue
