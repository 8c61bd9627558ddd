#include "rules/trigger/problems.h"

#include "rules/partition/partition.h"
#include "rules/trigger/lateness.h"

namespace tablecue {
namespace {

using List = OpenRuns::List;

// The record is written at each run. Past this many partitions, each further one is noted in its own.
constexpr std::size_t max_missed_deadlines = 100;

bool has_late_table(const Job& job) {
  const auto& expected = job.spec->trigger.special->expected;
  // Each that is not late has a deadline.
  if (job.inputs.deadlines && job.inputs.deadlines->size() >= expected.size()) return false;
  return std::ranges::any_of(
      expected, [&](const auto& item) { return job.inputs.items.at(item.first).cursor.expectation.is_late; });
}

bool has_missed_deadline(const Job& job) {
  const auto& timetable = job.trigger.timetable;
  return job.spec->deadline && timetable && (!timetable->missed.empty() || timetable->more_missed > 0);
}

bool has_unprocessed_work(const Job& job) { return job.partition_by() != nullptr && !job.trigger.unprocessed.empty(); }

void make_deadline_good(Step& step, Timetable& timetable, const Run& run) {
  if (timetable.missed.erase(run.partition.value_or("")) + timetable.missed.erase("") > 0)
    step.effects.save_trigger = true;
  if (timetable.more_missed == 0 || !run.partition || !step.job.partitions) return;
  PartitionState& state = read_partition(step, partition_of(run));
  if (std::exchange(state.missed_deadline, std::nullopt) < timetable.more_missed_from) return;
  --timetable.more_missed;
  save_partition(step.job, state);
  step.effects.save_trigger = true;
}

}  // namespace

std::string_view name_of(Problem problem) {
  constexpr std::array names{"failed", "unknown", "retrying", "late", "unprocessed"};
  return names.at(static_cast<std::size_t>(problem));
}

Problems problems_of(const Job& job) {
  Problems problems;
  if (!job.spec) return problems;
  problems.set(Problem::failed, job.runs.count(List::failing) > 0);
  problems.set(Problem::unknown, job.runs.count(List::unknown) > 0);
  problems.set(Problem::retrying, job.runs.count(List::retrying) > 0);
  problems.set(Problem::late, job.trigger.expectation.is_late || has_missed_deadline(job) || has_late_table(job));
  problems.set(Problem::unprocessed, job.runs.count(List::cancelled) > 0 || has_unprocessed_work(job));
  return problems;
}

std::vector<Reason> explain_problems(const Job& job, Moment now, const std::vector<Reason>& told) {
  using enum Reason::Kind;
  std::vector<Reason> reasons;
  if (!job.spec) return reasons;
  const auto about = [&](Reason::Kind kind, List list) {
    const Run* const run = job.runs.first(list);
    if (run == nullptr) return;
    if (kind == failed && run->phase != Phase::failed) kind = redoes_failure;
    const auto says_the_same = [&](const Reason& other) {
      return other.run && other.run->key == run->key && (other.kind == kind || other.kind == blocked);
    };
    if (std::ranges::any_of(told, says_the_same)) return;
    reasons.push_back({.kind = kind, .count = job.runs.count(list), .run = std::make_shared<const Run>(*run)});
  };
  about(failed, List::failing);
  about(blocked, List::unknown);
  about(retrying, List::retrying);
  for (std::string& warning : lateness_warnings(job, now))
    reasons.push_back({.kind = late, .detail = std::move(warning)});
  if (has_missed_deadline(job)) {
    Reason& reason = reasons.emplace_back(Reason{.kind = missed_deadline, .count = job.trigger.timetable->more_missed});
    for (const auto& [partition, due] : job.trigger.timetable->missed) {
      if (!partition.empty()) reason.names.push_back(partition);
      reason.time = std::max(reason.time, std::optional(due));
    }
  }
  about(cancelled, List::cancelled);
  if (has_unprocessed_work(job)) reasons.push_back({.kind = unprocessed, .detail = job.trigger.unprocessed});
  return reasons;
}

void note_missed_deadline(Step& step, PartitionState* partition, WallTime due) {
  Timetable& timetable = *step.job.trigger.timetable;
  step.effects.save_trigger = true;
  if (partition == nullptr || timetable.missed.size() < max_missed_deadlines) {
    timetable.missed[partition != nullptr ? partition->partition.name : ""] = due;
    return;
  }
  if (timetable.more_missed++ == 0) timetable.more_missed_from = due;
  partition->missed_deadline = due;
  save_partition(step.job, *partition);
}

void note_unprocessed(Step& step, std::string sentence) {
  step.job.trigger.unprocessed = std::move(sentence);
  step.job.trigger.unprocessed_after = step.archive.next_sequence();
  step.effects.save_trigger = true;
}

void close_problems(Step& step) {
  Trigger& trigger = step.job.trigger;
  for (const auto& [key, run] : step.effects.save_runs) {
    if (run.is_repeat || (run.phase != Phase::succeeded && run.phase != Phase::skipped)) continue;
    const bool is_forced = run.cause == Cause::backfill || run.cause == Cause::manual;
    if (is_forced && run.number > trigger.unprocessed_after && !std::exchange(trigger.unprocessed, "").empty())
      step.effects.save_trigger = true;
    if (trigger.timetable) make_deadline_good(step, *trigger.timetable, run);
  }
}

void dismiss_problems(Step& step) {
  Trigger& trigger = step.job.trigger;
  if (!std::exchange(trigger.unprocessed, "").empty()) step.effects.save_trigger = true;
  if (!trigger.timetable) return;
  if (!std::exchange(trigger.timetable->missed, {}).empty()) step.effects.save_trigger = true;
  if (std::exchange(trigger.timetable->more_missed, 0) > 0) step.effects.save_trigger = true;
}

}  // namespace tablecue
