#include "rules/chain/origins.h"

#include "base/refusal.h"
#include "base/seams.h"
#include "rules/chain/state.h"
#include "rules/partition/firing.h"
#include "rules/run/lifecycle.h"
#include "rules/run/rulings.h"

namespace tablecue {
namespace {

using List = OpenRuns::List;

// The writer's newest run of what the values name, if the commit came while that ran, or soon after.
std::optional<Run> run_behind(const Step& step, const Writer& writer, const TableName& table, Moment received,
                              const PartitionValues& values) try {
  const std::vector<Placement> placements = place(*writer.partition_by, table, values);
  if (placements.empty()) return std::nullopt;
  const auto state = step.archive.find_partition(writer.job, placements.front().partition.name);
  auto run = state && state->run ? step.archive.find_run(*state->run) : std::nullopt;
  const bool is_its_time =
      run && run->admitted_at <= received.wall &&
      (!run->ended_at || received.instant <= run->ended_at->instant + step.job.spec->upstream_grace);
  return is_its_time ? run : std::nullopt;
} catch (const Refusal&) {
  return std::nullopt;
}

bool is_cancelled(const Step& step, const std::string& backfill) {
  return step.effects.cancelled_backfill == backfill || step.archive.find_cancel(backfill);
}

// False if no other backfill wants it.
bool hand_over(Step& step, Run& run) {
  Origin rest = without_cancelled(step, run.origin);
  if (rest.claimants.empty() || rest.has(run.backfill)) return false;
  step.job.runs.unlist(run);
  give_origin(run, std::move(rest));
  run.request.clear();
  step.save(run);
  return true;
}

}  // namespace

Origin origin_of(const Step& step, const Run& run) {
  if (run.cause == Cause::manual || TC_PLANTED("backfill-id-not-carried-down")) return {};
  Origin origin = run.origin;
  // A retry after the cancel is the operator's own wish.
  std::erase_if(origin.claimants, [&](const Claimant& claimant) {
    const auto cancel = step.archive.find_cancel(claimant.backfill);
    return cancel && cancel->at < run.dispatched_at;
  });
  return origin;
}

Origin origin_of(const Step& step, const TableName& table, const LogRecord& record, const Commit& commit,
                 const PartitionValues& values) {
  if (commit.origin) return *commit.origin;
  if (!step.job.chain) return {};
  for (auto [at, end] = step.job.chain->neighbours.silent_writers.equal_range(table); at != end; ++at) {
    if (const auto run = run_behind(step, at->second, table, record.received, values)) return origin_of(step, *run);
  }
  return {};
}

Origin origin_of_changes(const Step& step) {
  if (!step.job.chain) return {};
  std::optional<Origin> all;
  for (const auto& [table, input] : step.job.inputs.items) {
    if (!input.changed()) continue;
    const Boxed<BackfillChanges>& changes = (input.gated ? input.gated->head : input.view).backfill_changes;
    Origin own = changes && changes->last > input.cursor.seen ? changes->origin : Origin{};
    if (changes && (changes->after > input.cursor.seen || changes->last < input.view.position.sequence))
      own.has_live_work = true;
    all ? all->merge(own) : void(all = std::move(own));
  }
  return without_cancelled(step, all.value_or(Origin{}));
}

void give_origin(Run& run, Origin origin) {
  if (origin.claimants.empty()) return;
  run.backfill = origin.claimants.front().backfill;
  run.origin = std::move(origin);
}

Origin without_cancelled(const Step& step, Origin origin) {
  std::erase_if(origin.claimants, [&](const Claimant& claimant) { return is_cancelled(step, claimant.backfill); });
  return origin;
}

bool cancel_backfill(Step& step, const std::string& id) {
  Job& job = step.job;
  if (Run* const alone = job.runs.find({id})) {
    if (alone->unfinished()) cancel_open_run(step, *alone);
    return true;
  }
  if (!is_cancelled(step, id) && step.archive.find_backfill(id)) step.effects.cancelled_backfill = id;
  for (Run* run = nullptr; (run = job.runs.first(List::to_cancel, id)) != nullptr;) {
    if (!step.spend()) return false;
    if (!hand_over(step, *run)) cancel_open_run(step, *run);
  }
  if (job.partition_by() != nullptr) rejudge_all(*job.partitions);
  return true;
}

bool finish_cancels(Step& step) {
  std::map<std::string, bool> is_stored;
  for (Run* const run : step.job.runs.all(List::to_cancel)) {
    if (!is_stored.contains(run->backfill)) is_stored[run->backfill] = is_cancelled(step, run->backfill);
    // A later attempt may be an operator's retry after the cancel.
    if (!is_stored[run->backfill] || run->attempt > 1) continue;
    if (!step.spend()) return false;
    if (!hand_over(step, *run)) cancel_open_run(step, *run);
  }
  return true;
}

BackfillWork work_left(const Step& step, const std::string& backfill) {
  const Job& job = step.job;
  const auto is_its = [&](const Run* run) { return run->origin.has(backfill); };
  BackfillWork work{.is_under_way = std::ranges::any_of(job.runs.all(List::under_way), is_its)};
  if (job.chain) {
    for (const auto& [run, writes] : job.chain->writes)
      work.is_under_way = work.is_under_way || writes.origin.has(backfill);
  }
  const bool is_stopped = job.paused() || job.inputs.is_failing() || halting_run(job) != nullptr;
  const auto count = [&](bool will_run) { ++(will_run && !is_stopped ? work.waiting : work.blocked[job.record.name]); };
  if (job.partition_by() == nullptr) {
    if (job.spec && job.trigger.ready && origin_of_changes(step).has(backfill)) count(!job.inputs.lacks_data());
    return work;
  }
  work.is_under_way = work.is_under_way || (!is_stopped && !job.partitions->stalled.empty());
  for (const std::string& name : job.partitions->coming_of_backfills) {
    const auto state = job.partitions->loaded.find(name);
    if (state != job.partitions->loaded.end() && state->second.origin.has(backfill))
      count(!state->second.ready || is_on_its_way(job, state->second));
  }
  return work;
}

}  // namespace tablecue
