#include "rules/chain/origins.h"

#include "base/refusal.h"
#include "base/seams.h"
#include "rules/chain/state.h"
#include "rules/partition/firing.h"
#include "rules/run/lifecycle.h"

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

// False if no other backfill wants it.
bool hand_over(Step& step, Run& run) {
  std::vector<std::string>& others = run.other_backfills;
  std::erase_if(others, [&](const std::string& id) { return is_cancelled(step, id); });
  if (others.empty()) return false;
  step.job.runs.unlist(run);
  run.backfill = std::move(others.back());
  others.pop_back();
  run.request.clear();
  step.save(run);
  return true;
}

}  // namespace

Origin origin_of(const Step& step, const Run& run) {
  if (run.backfill.empty() || run.cause == Cause::manual || TC_PLANTED("backfill-id-not-carried-down")) return {};
  // A retry after the cancel is the operator's own wish.
  const auto cancel = step.archive.find_cancel(run.backfill);
  if (cancel && cancel->at < run.dispatched_at) return {};
  return {run.backfill, run.reaches_down, run.has_live_work || !run.other_backfills.empty()};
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
  return all && !is_cancelled(step, all->backfill) ? *all : Origin{};
}

void give_origin(Run& run, Origin origin) {
  run.has_live_work = !origin.backfill.empty() && origin.has_live_work;
  run.reaches_down = origin.reaches_down;
  run.backfill = std::move(origin.backfill);
}

bool is_cancelled(const Step& step, const std::string& backfill) {
  return !backfill.empty() && (step.effects.cancelled_backfill == backfill || step.archive.find_cancel(backfill));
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

BackfillWork work_left(const Step& step, const std::set<std::string>& backfills) {
  const Job& job = step.job;
  const auto is_theirs = [&](const Run* run) { return backfills.contains(run->backfill); };
  BackfillWork work{.is_under_way = std::ranges::any_of(job.runs.all(List::under_way), is_theirs)};
  for (const std::string& id : backfills) {
    const Run* const in_line = job.runs.first(List::to_cancel, id);
    work.is_under_way = work.is_under_way || (in_line != nullptr && in_line->unfinished());
  }
  if (job.chain) {
    for (const auto& [run, writes] : job.chain->writes)
      work.is_under_way = work.is_under_way || backfills.contains(writes.backfill);
  }
  const bool is_stopped = job.paused() || job.inputs.is_failing() || halting_run(job) != nullptr;
  const auto count = [&](bool will_run) { ++(will_run && !is_stopped ? work.waiting : work.blocked[job.record.name]); };
  if (job.partition_by() == nullptr) {
    if (job.spec && job.trigger.ready && backfills.contains(origin_of_changes(step).backfill))
      count(!job.inputs.lacks_data());
    return work;
  }
  work.is_under_way = work.is_under_way || (!is_stopped && !job.partitions->stalled.empty());
  for (const auto& [name, id] : job.partitions->coming_backfills) {
    const auto state = job.partitions->loaded.find(name);
    if (state != job.partitions->loaded.end() && backfills.contains(id))
      count(!state->second.ready || is_on_its_way(job, state->second));
  }
  return work;
}

}  // namespace tablecue
