#include "rules/run/skipping.h"

#include "base/seams.h"
#include "rules/chain/chain.h"
#include "rules/partition/firing.h"
#include "rules/run/forcing.h"
#include "rules/run/keys.h"
#include "rules/run/lifecycle.h"
#include "rules/run/ranges.h"
#include "rules/trigger/deadlines.h"
#include "rules/trigger/problems.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

constexpr std::size_t max_skips_listed = 100;

void record_skip(Step& step, Run run, Forced& skipped) {
  const RunKey key = run.key;
  add_skipped_run(step, std::move(run), "skipped by an operator");
  if (skipped.total++ == 0) skipped.id = key.value;
  if (skipped.runs->size() < max_skips_listed) skipped.runs->push_back(step.effects.save_runs.at(key));
}

void skip_whole(Step& step, const std::string& token, Forced& skipped) {
  Job& job = step.job;
  Run run = new_run(step, Cause::manual);
  const bool has_ticks = take_ticks(step, run, false);
  const bool was_overdue = take_deadline(step, run);
  if (!has_ticks && !was_overdue && !job.inputs.has_changed() && job.runs.count(OpenRuns::List::to_fold) == 0) return;
  run.key = forced_key(step.daemon.instance, run.job, std::nullopt, token);
  run.tables = next_ranges(job.inputs, false);
  if (!TC_PLANTED("skip-leaves-cursors")) move_cursors(step, false);
  for (Run* const earlier : fold_failures(step, run)) cover_run(step, *earlier, run);
  forget_wait(job, "");
  record_skip(step, std::move(run), skipped);
}

}  // namespace

bool Skipping::advance(Step& step, const std::string& token, Forced& skipped) {
  if (!skipped.runs) skipped.runs.emplace();
  notice_ticks(step);
  if (step.effects.has_more) return false;
  dismiss_problems(step);
  if (step.job.partition_by() == nullptr) {
    skip_whole(step, token, skipped);
    return true;
  }
  Partitions& partitions = *step.job.partitions;
  was_at_limit_ = was_at_limit_ || !partitions.stalled.empty() || partitions.open >= step.daemon.max_waiting_partitions;
  const std::string own_token = round_ == 0 ? token : fmt::format("{}/{}", token, round_);
  auto& loaded = partitions.loaded;
  for (auto next = last_partition_ ? loaded.upper_bound(*last_partition_) : loaded.begin(); next != loaded.end();
       ++next) {
    if (!step.spend(step.job.inputs.items.size() + 1)) return false;
    last_partition_ = next->first;
    if (!next->second.is_open()) continue;
    Run run = new_run(step, Cause::manual);
    run.key = forced_key(step.daemon.instance, run.job, next->first, own_token);
    skip_partition(step, next->second, run);
    record_skip(step, std::move(run), skipped);
  }
  last_partition_.reset();
  ++round_;
  return !std::exchange(was_at_limit_, false);
}

}  // namespace tablecue
