#include "rules/trigger/status.h"

#include "rules/chain/chain.h"
#include "rules/partition/status.h"
#include "rules/run/lifecycle.h"
#include "rules/trigger/deadlines.h"
#include "rules/trigger/engine.h"
#include "rules/trigger/gates.h"
#include "rules/trigger/lateness.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

constexpr std::size_t max_listed_runs = 1000;

// Returns why it waits, if it does.
std::vector<Reason> describe_whole(const Job& job, Moment now, JobStatus& status) {
  if (!job.spec) return {};
  Reason reason = explain(job, nullptr, now);
  status.waiting_for = missing_in(reason);
  for (const auto& [table, input] : job.inputs.items) {
    if (input.changed()) status.pending_tables.push_back(table);
    if (input.lacks_data() && std::ranges::count(status.waiting_for, table) == 0) status.waiting_for.push_back(table);
  }
  if (const auto due = evaluate(job, nullptr, now).due) status.due_at = now.wall_at(*due);
  status.waiting_for_jobs = reason.kind == Reason::Kind::gate ? reason.names : awaited_jobs(job, "");
  return {std::move(reason)};
}

std::vector<Reason> reasons_for(const Job& job, const JobStatus& status, std::vector<Reason> waits, Moment now) {
  using enum Reason::Kind;
  using List = OpenRuns::List;
  std::vector<Reason> reasons;
  const auto about = [&](Reason::Kind kind, const Run& run) {
    reasons.push_back({.kind = kind, .run = std::make_shared<const Run>(run)});
    if (run.retry_at) reasons.back().time = now.wall_at(*run.retry_at);
  };
  switch (status.state) {
    case JobState::error:
      for (const auto& [table, input] : job.inputs.items) {
        if (!input.is_failing()) continue;
        reasons.push_back({.kind = input.view.health == Health::dropped ? table_dropped : table_unreachable,
                           .names = {table.value},
                           .detail = input.view.cause});
      }
      break;
    case JobState::paused:
      reasons.push_back({.kind = job.spec && job.spec->trigger.paused ? paused_in_configuration : paused,
                         .detail = job.spec ? job.spec->labels->missing_variable : ""});
      break;
    case JobState::blocked:
      if (blocking_run(job) == nullptr) return waits;
      about(blocked, *blocking_run(job));
      break;
    case JobState::running: {
      about(under_way, *job.runs.first(job.runs.count(List::with_slot) > 0 ? List::with_slot : List::under_way));
      const std::size_t queued = job.runs.count(List::forced) + job.runs.count(List::past_ticks) +
                                 job.runs.count(List::retried) + job.runs.count(List::in_line);
      if (queued > 0 && !job.has_free_slot()) {
        reasons.push_back({.kind = more_runs,
                           .detail = job.depends_on_past() ? "depends_on_past" : "max_concurrent_runs",
                           .count = queued});
      }
      break;
    }
    case JobState::waiting: return waits;
    case JobState::failed: about(failed, *job.runs.first(List::failed)); return reasons;
    case JobState::idle:
      if (status.partitioned && !job.trigger.unprocessed.empty()) return reasons;
      if (!status.tables.empty()) return {{idle}};
      return job.has_schedule() ? reasons : std::vector<Reason>{{no_trigger}};
  }
  if (has_pending_tick(job)) reasons.push_back({.kind = gathered_ticks, .time = job.trigger.timetable->reached});
  if (status.pending_tables.empty()) return reasons;
  Reason& changes = reasons.emplace_back(Reason{gathered});
  for (const TableName& table : status.pending_tables) changes.names.push_back(table.value);
  return reasons;
}

bool names_a_tick(const Reason& reason) {
  return reason.kind == Reason::Kind::tick || std::ranges::any_of(reason.parts, names_a_tick);
}

bool waits_at_gate(const Job& job) {
  return job.spec && std::ranges::any_of(job.spec->trigger.special->gates, [&](const Gate& gate) {
           return !awaited_gates(job.inputs.items.at(gate.table)).empty();
         });
}

}  // namespace

std::string_view name_of(JobState state) {
  constexpr std::array names{"error", "paused", "blocked", "running", "waiting", "failed", "idle"};
  return names.at(static_cast<std::size_t>(state));
}

JobState state_of(const Job& job) {
  if (job.inputs.is_failing()) return JobState::error;
  if (job.paused()) return JobState::paused;
  if (blocking_run(job) != nullptr || lacks_a_past_partition(job)) return JobState::blocked;
  if (job.runs.count(OpenRuns::List::under_way) > 0) return JobState::running;
  if (job.partition_by() != nullptr ? has_waiting_partitions(job) : has_pending_work(job) || waits_at_gate(job))
    return JobState::waiting;
  return job.runs.count(OpenRuns::List::failed) > 0 ? JobState::failed : JobState::idle;
}

JobStatus status_of(const Step& step) {
  const Job& job = step.job;
  JobStatus status{.name = job.record.name,
                   .state = state_of(job),
                   .next_tick = coming_tick(job, step.now.wall),
                   .next_deadline = coming_deadline(job),
                   .pool = job.spec ? job.spec->run->pool : "",
                   .paused = job.paused(),
                   .partitioned = job.partition_by() != nullptr,
                   .warnings = lateness_warnings(job, step.now)};
  for (const auto& [table, input] : job.inputs.items) {
    if (input.watched) status.tables.push_back(table);
  }
  for (const Run* const run : job.runs.all(OpenRuns::List::unfinished, {}, max_listed_runs)) {
    status.unfinished_runs.push_back(run->key);
  }
  if (const Run* const run = blocking_run(job)) status.blocked_by = run->key;
  auto waits = status.partitioned ? describe_partitions(job, step.now, status) : describe_whole(job, step.now, status);
  status.reasons = reasons_for(job, status, std::move(waits), step.now);
  if (status.partitioned && !job.partitions->stalled.empty()) {
    status.reasons.push_back({.kind = Reason::Kind::partition_limit, .count = step.daemon.max_waiting_partitions});
  }
  const bool names_tick = !status.reasons.empty() && names_a_tick(status.reasons.front());
  if (job.has_schedule() && !names_tick)
    status.reasons.push_back({.kind = Reason::Kind::next_tick, .time = status.next_tick});
  if (status.next_deadline)
    status.reasons.push_back({.kind = Reason::Kind::next_deadline, .time = status.next_deadline});
  status.problems = problems_of(job);
  status.problem_reasons = explain_problems(job, step.now, status.reasons);
  status.paused_by = job.record.paused_by;
  status.spec = job.spec;
  return status;
}

}  // namespace tablecue
