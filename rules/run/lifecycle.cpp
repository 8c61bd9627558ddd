#include "rules/run/lifecycle.h"

#include "base/seams.h"
#include "rules/chain/origins.h"
#include "rules/partition/firing.h"
#include "rules/run/attempts.h"
#include "rules/run/keys.h"
#include "rules/run/ranges.h"
#include "rules/trigger/deadlines.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

using List = OpenRuns::List;

Run* older(Run* one, Run* other) {
  return one == nullptr || (other != nullptr && other->number < one->number) ? other : one;
}

// A command on another node may still run, so it counts against its job's slots as it does against its pool's.
bool has_slot_beside_foreign_commands(const Job& job) {
  const std::size_t foreign = std::ranges::count_if(job.runs.all(List::unknown), &Run::is_elsewhere);
  return job.runs.count(List::with_slot) + foreign < job.slots() || TC_PLANTED("retry-overlaps-foreign-command");
}

// While the job is halted, only a retry. A job with partitions starts those in line itself.
Run* next_for_a_slot(const Job& job) {
  Run* const retry = job.runs.first(List::retried);
  if (halting_run(job) != nullptr) return retry != nullptr && has_slot_beside_foreign_commands(job) ? retry : nullptr;
  Run* const next = older(retry, job.runs.first(List::forced));
  return job.partition_by() != nullptr ? next : older(next, job.runs.first(List::in_line));
}

}  // namespace

const Run* blocking_run(const Job& job) {
  return older(job.runs.first(List::unknown), job.depends_on_past() ? job.runs.first(List::unresolved) : nullptr);
}

const Run* halting_run(const Job& job) {
  return older(job.runs.first(List::unknown), job.depends_on_past() ? job.runs.first(List::unresolved_whole) : nullptr);
}

bool may_fire(const Job& job) {
  return !job.paused() && !job.inputs.is_failing() && halting_run(job) == nullptr &&
         job.runs.count(List::unfinished) - job.runs.count(List::past_ticks) < job.slots();
}

void make_triggered_run(Step& step) {
  Run run = new_run(step, Cause::table_update);
  if (take_ticks(step, run, true)) run.cause = Cause::schedule;
  if (take_deadline(step, run)) run.cause = Cause::deadline;
  give_origin(run, origin_of_changes(step));
  run.tables = next_ranges(step.job.inputs, false);
  move_cursors(step, false);
  const auto folded = fold_failures(step, run);
  if (run.is_derived() && (run.cause != Cause::table_update || !folded.empty())) run.origin.has_live_work = true;
  give_triggered_key(step, run);
  for (Run* const earlier : folded) cover_run(step, *earlier, run);
  admit_run(step, step.add(std::move(run)));
}

Run new_run(Step& step, Cause cause) {
  const Job& job = step.job;
  return {.number = step.archive.next_sequence(),
          .job_id = job.record.id,
          .job = job.record.name,
          .cause = cause,
          .tick_zone = tick_zone_of(job),
          .spec = job.spec ? job.spec->run : nullptr,
          .created_at = step.now.wall};
}

// New work meets an old key only when a sender reuses an id that was forgotten. It must not be lost to that.
void give_triggered_key(const Step& step, Run& run) {
  while (step.archive.find_run(run.key = triggered_key(step.daemon.instance, run))) ++run.revision;
}

void cover_run(Step& step, Run& earlier, Run& later) {
  later.follows_failure = later.follows_failure || earlier.follows_failure || earlier.phase == Phase::failed;
  earlier.covered_by = later.key;
  earlier.spec.reset();
  step.save(earlier);
}

void add_skipped_run(Step& step, Run run, std::string message) {
  run.phase = Phase::skipped;
  run.message = std::move(message);
  run.ended_at = step.now;
  run.spec.reset();
  step.add(std::move(run));
}

void admit_run(Step& step, Run& run) {
  if (!run.admitted_at) note_start_for_deadline(step, run);
  run.admitted_at = run.admitted_at.value_or(step.now.wall);
  run.missing.clear();
  dispatch(step, run);
}

void advance_runs(Step& step) {
  Job& job = step.job;
  if (!job.paused()) retry_unknown_runs(step);
  while (job.runs.first_time().value_or(Instant::max()) <= step.now.instant) {
    Run& run = *job.runs.first(List::timed);
    run.phase == Phase::awaiting_retry ? dispatch(step, run) : job.runs.update(run);
  }
  for (Run* run = nullptr; job.has_free_slot() && (run = next_for_a_slot(job)) != nullptr;) {
    if (run->is_in_line() && !take_leftover_turn(step, *run)) {
      job.runs.park(*run);
      continue;
    }
    // A forced run takes over what failed while it waited. A retry keeps its range.
    if (run->attempt == 1 && !run->is_repeat && !run->partition) {
      for (Run* const earlier : fold_failures(step, *run)) cover_run(step, *earlier, *run);
    }
    admit_run(step, *run);
  }
}

void start_past_ticks(Step& step) {
  Job& job = step.job;
  for (Run* run = nullptr;
       job.has_free_slot() && halting_run(job) == nullptr && (run = job.runs.first(List::past_ticks)) != nullptr;) {
    if (job.inputs.is_failing() && !run->ignores_missing) return;
    run->tables = step.archive.ranges_of_backfill(run->backfill);
    for (Run* const earlier : job.runs.of_past_tick(*run->scheduled_at)) {
      if (earlier->uncovered()) cover_run(step, *earlier, *run);
    }
    admit_run(step, *run);
  }
}

}  // namespace tablecue
