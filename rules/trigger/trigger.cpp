#include "rules/trigger/trigger.h"

#include "base/refusal.h"
#include "base/text.h"
#include "rules/chain/chain.h"
#include "rules/chain/writes.h"
#include "rules/partition/firing.h"
#include "rules/partition/intake.h"
#include "rules/partition/scheme.h"
#include "rules/run/lifecycle.h"
#include "rules/trigger/deadlines.h"
#include "rules/trigger/engine.h"
#include "rules/trigger/gates.h"
#include "rules/trigger/lateness.h"
#include "rules/trigger/problems.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

void take_view(Step& step, Inputs::Item& item, const TableView& view) {
  Job& job = step.job;
  Boxed<Input::Gated>& gated = item.second.gated;
  if (gated) gated->head = view;
  const bool sees_less = gated && job.partition_by() == nullptr;
  if (!sees_less && view.record == item.second.view.record) return;
  job.inputs.edit(item.second, [&](Input& input) { input.view = sees_less ? gated_view(step, item) : view; });
  job.inputs.unchecked.push_back(&item);
  if (job.partition_by() != nullptr) job.partitions->unread.insert(item.first);
}

void alert_on_health(Step& step, const TableName& table, Input& input) {
  const TableView& view = input.view;
  if (!input.in_use() || std::exchange(input.cursor.alerted, input.is_failing()) == input.is_failing()) return;
  step.effects.save_cursors.insert(table);
  step.raise({.kind = input.is_failing() ? Alert::Kind::trigger_error : Alert::Kind::trigger_recovered,
              .table = table,
              .message = input.is_failing()
                             ? describe_fault(table, view.health, view.cause) + " The job waits until it is back."
                             : fmt::format("Table {} is back.", table)});
}

bool has_expiry(const Branch& node) {
  return node.spec->expire_after != Duration::zero() || std::ranges::any_of(node.children, has_expiry);
}

void settle_whole(Step& step, Views views) {
  Job& job = step.job;
  // Under catch_up: each, the next tick may take the next slot.
  for (bool has_fired = false; !has_fired || (has_pending_tick(job) && step.spend()); has_fired = true) {
    const Evaluation result = judge(step, nullptr);
    // A table tells only of its first change after a refresh. Under expiry, each later one matters too.
    if (!result.ready && has_expiry(job.root)) step.has(views, Views::fresh);
    if (!may_fire(job)) return;
    if (result.wake) step.wake_at(*result.wake);
    if (!result.holds || !step.has(views, Views::complete)) return;
    job.trigger.last_fired = step.now.instant;
    make_triggered_run(step);
    forget_wait(job, "");
  }
}

// At once, since a refresh before the next settle would date it by a later change.
void note_readiness(Step& step) {
  Job& job = step.job;
  if ((job.trigger.ready && job.root.children.empty()) || job.partition_by() != nullptr) return;
  // It takes none away, as the other views may be old, or after a start, not there yet.
  Evaluation result = evaluate(job, nullptr, step.now);
  result.node_ready.insert(job.trigger.node_ready.begin(), job.trigger.node_ready.end());
  if (job.trigger.ready) result.ready = job.trigger.ready;
  if (keep_readiness(job.trigger, result)) step.effects.save_trigger = true;
}

}  // namespace

void configure(Step& step, std::shared_ptr<const JobSpec> spec, Neighbours neighbours) {
  Job& job = step.job;
  job.spec = std::move(spec);
  job.root = {};
  job.is_gate = false;
  const bool removed = job.spec == nullptr;
  if (std::exchange(job.record.removed, removed) != removed) step.effects.save_record = true;
  auto& inputs = job.inputs.items;
  for (auto& [table, input] : inputs)
    input = {std::move(input.cursor), std::move(input.gated ? input.gated->head : input.view)};
  if (!removed) {
    if (job.record.name != job.spec->name) {
      if (!job.record.name.empty()) job.record.former_names.push_back(job.record.name);
      job.record.name = job.spec->name;
      step.effects.save_record = true;
    }
    const TriggerSpec& trigger = job.spec->trigger;
    trigger.for_each([&](const TriggerNode& node) {
      for (const TriggerEntry& entry : node.entries) {
        for (const TableName& table : entry.tables) {
          Input& input = inputs[table];
          const bool is_first = !std::exchange(input.watched, true);
          input.starts_now = (is_first || input.starts_now) && node.start_from == TriggerSpec::StartFrom::now;
        }
      }
      for (const TableName& table : node.required) inputs[table].required = true;
    });
    for (const TableName& table : trigger.special->snapshot_tables) inputs[table].has_snapshots = true;
    for (const TableName& table : trigger.special->file_tables) inputs[table].has_files = true;
    for (const TableName& table : trigger.special->value_tables) inputs[table].has_values = true;
    for (const auto& [table, every] : trigger.special->expected) inputs[table].expect_every = every;
    job.root = branch_of(trigger, job.inputs);
    configure_gates(job, neighbours);
    for (const Gate& gate : trigger.special->gates) {
      Inputs::Item& item = *inputs.find(gate.table);
      if (item.second.gated->head.record == Sequence{}) item.second.gated->head = item.second.view;
      if (!trigger.partition_by) item.second.view = gated_view(step, item);
    }
  }
  configure_timetable(step);
  job.inputs.stale.clear();
  job.inputs.deadlines = {};
  for (auto& item : inputs) {
    auto& [table, input] = item;
    if (!input.watched && std::exchange(input.cursor.joined, false)) step.effects.save_cursors.insert(table);
    if (!input.in_use() && std::exchange(input.cursor.alerted, false)) {
      step.effects.save_cursors.insert(table);
      // A view that is back gives way to its tables, which ends the trouble as an edit does.
      if (!removed)
        step.raise({.kind = Alert::Kind::trigger_recovered,
                    .table = table,
                    .message = fmt::format("Table {} no longer holds the job.", table)});
    }
    job.inputs.unchecked.push_back(&item);
  }
  job.runs.unpark_all();
  configure_partitions(step);
  job.inputs.recount();
  configure_chain(step, std::move(neighbours));
}

void on_table_changed(Step& step, const TableChanged& change) {
  Job& job = step.job;
  const auto found = job.inputs.items.find(change.table);
  if (found == job.inputs.items.end() || !found->second.in_use()) return;
  if (!job.inputs.has_changed()) job.first_change = change.view.changed_at;
  take_view(step, *found, change.view);
  if (!std::exchange(found->second.is_stale, true)) job.inputs.stale.push_back(&*found);
  Cursor& cursor = found->second.cursor;
  const auto& lowest = change.lowest_data_version;
  if (cursor.joined && cursor.opening && lowest && (!cursor.first_version || *lowest < *cursor.first_version) &&
      !found->second.gated) {
    cursor.first_version = lowest;
    step.effects.save_cursors.insert(change.table);
  }
  note_readiness(step);
}

void on_gate_passed(Step& step, const std::string& partition) {
  Job& job = step.job;
  if (!job.spec) return;
  if (job.partition_by() != nullptr) return on_passed(step, partition);
  if (!partition.empty()) return;
  if (!job.inputs.has_changed()) job.first_change = step.now.instant;
  for (const Gate& gate : job.spec->trigger.special->gates) {
    Inputs::Item& item = *job.inputs.items.find(gate.table);
    take_view(step, item, TableView(item.second.gated->head));
  }
  note_readiness(step);
}

bool on_view(Step& step, const TableName& table, const TableView& view) {
  Job& job = step.job;
  if (job.chain) on_written_table(job, table, view);
  const auto found = job.inputs.items.find(table);
  if (found == job.inputs.items.end() || !found->second.in_use()) return false;
  take_view(step, *found, view);
  found->second.is_stale = false;
  if (!found->second.watched || found->second.cursor.joined) return false;
  job.inputs.edit(found->second, [&](Input& input) {
    Cursor& cursor = input.cursor;
    cursor.joined = true;
    cursor.seen = input.view.record;
    if (cursor.done) return;
    cursor.opening = input.starts_now;
    cursor.done = cursor.opening ? input.view.position : Position{.life = view.position.life};
  });
  return true;
}

Interest interest_in(const Job& job, const TableName& table) {
  Interest interest{.any_record = job.partition_by() != nullptr || is_written(job, table)};
  if (const auto found = job.inputs.items.find(table); found != job.inputs.items.end() && found->second.watched) {
    // They may move the start of the first range.
    const Cursor& cursor = found->second.cursor;
    interest.late_commits = cursor.done ? cursor.opening : found->second.starts_now;
  }
  return interest;
}

Views present_views(const Job& job) {
  return job.inputs.stale.empty() && !follows_writes(job) ? Views::fresh : Views::stale;
}

void set_paused(Step& step, bool paused, const std::string& by, const std::optional<std::string>& only_if_by) {
  Job& job = step.job;
  if (only_if_by && (!job.record.paused || job.record.paused_by != *only_if_by)) {
    throw Refusal(Refusal::Kind::conflict, job.paused() ? "someone else has paused it" : "it is not paused");
  }
  if (!paused && job.spec && !job.spec->labels->missing_variable.empty()) {
    throw conflict("job {} is paused until the environment variable {} is set", quote(job.record.name),
                   quote(job.spec->labels->missing_variable));
  }
  if (!paused && job.spec && job.spec->trigger.paused) {
    throw conflict("job {} is paused in the configuration. Set its pause_status to UNPAUSED and reload.",
                   quote(job.record.name));
  }
  const std::string paused_by = paused ? by : "";
  if (std::exchange(job.record.paused, paused) != paused) step.effects.save_record = true;
  if (std::exchange(job.record.paused_by, paused_by) != paused_by) step.effects.save_record = true;
}

void settle(Step& step, Views views) {
  Job& job = step.job;
  const std::vector<Inputs::Item*> unchecked = std::exchange(job.inputs.unchecked, {});
  for (Inputs::Item* const item : unchecked) alert_on_health(step, item->first, item->second);
  if (job.partitions) note_partition_runs(step);  // A run that has ended may unpark one that is in line.
  advance_runs(step);
  notice_ticks(step);
  if (job.spec) watch_deadline(step, views);
  if (job.partition_by() != nullptr) {
    if (step.has(views, Views::fresh)) settle_partitions(step, views);
  } else if (job.spec) {
    settle_whole(step, views);
  } else if (keep_readiness(job.trigger, {})) {
    step.effects.save_trigger = true;
  }
  if (step.effects.needs != Views::complete && !step.effects.has_more) start_past_ticks(step);
  await_tick(step);
  if (job.spec) watch_lateness(step, unchecked, views);
  if (job.chain) settle_waiters(step, views);
  if (const auto time = job.runs.first_time()) step.wake_at(*time);
}

void close_step(Step& step) {
  Job& job = step.job;
  if (job.partitions) note_partition_runs(step);
  if (job.partitions && job.partition_by() == nullptr) close_merged_partitions(step);
  if (job.chain) close_chain(step);
  if (job.trigger.timetable) note_successes_for_deadline(step);
  if (!step.effects.save_runs.empty()) close_problems(step);
  if (job.is_gate) note_passes(step);
  if (job.partitions) put_away_partitions(step);
  if (job.partitions && has_room_again(step)) step.has(Views::stale, Views::fresh);
  job.runs.drop_closed();
}

std::optional<Instant> timer_for(const Step& step, std::optional<Instant> set) {
  if (!step.effects.wake) return std::nullopt;
  const Instant at = std::clamp(*step.effects.wake, step.now.instant, step.now.instant + longest_sleep);
  return set && *set <= at ? std::nullopt : std::optional(at);
}

}  // namespace tablecue
