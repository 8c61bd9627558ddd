#pragma once

// What becomes of a run: slots, attempts, retries, and the operator's rulings.
// A function that throws a Refusal has changed nothing.

#include <functional>

#include "rules/trigger/job.h"

namespace tablecue {

// Somebody's word on how a run ended.
struct Ruling {
  RunState state{};  // succeeded or failed.
  std::string message{};
  bool by_target{};  // A callback. It reports an outcome; only an operator overrules one, or lifts a block.
};

// The run as it was last saved. Retention may have removed it a moment ago, which is a Refusal.
Run stored_run(const Step& step, const RunKey& key);

std::size_t slots(const Job& job);
std::size_t taken_slots(const Job& job);
std::size_t unfinished_runs(const Job& job);

// It failed or was cancelled, and no later run has taken its work over.
bool is_owed(const Run& run);

// The oldest run that keeps the job from firing until it is retried or resolved, or null.
const Run* blocking_run(const Job& job);

// The same, leaving out a failed partition, which holds back only those after it.
const Run* halting_run(const Job& job);

// Needs views that are current.
void make_triggered_run(Step& step);

// The steps of making and starting a run. A new one has neither key nor ranges.
Run new_run(Step& step, Cause cause);
void give_triggered_key(const Step& step, Run& run);
void cover_run(Step& step, Run& owed, const RunKey& later);
void admit_run(Step& step, Run& run);
void drop_closed(Job& job);

// After a restart: hands the dispatcher every attempt that may be under way.
void resume_attempts(Step& step);

// Word from the dispatcher. Word of any attempt but the one under way is stale, and ignored.
void on_started(Step& step, const AttemptId& id);
void on_remote(Step& step, const AttemptId& id, Remote remote);
void on_ended(Step& step, const AttemptId& id, const Outcome& outcome);

// Each takes the key of a run of this job.
void retry_run(Step& step, const RunKey& key);
void cancel_run(Step& step, const RunKey& key);
void resolve_run(Step& step, const RunKey& key, const Ruling& ruling);

// Cancels each run that `is_meant`, if it is unfinished, or a restore has made it unknown while it stood in line.
void cancel_runs(Step& step, const std::function<bool(const Run&)>& is_meant);

// Starts the retries that are due, and gives free slots to all runs but the first attempts of partitions.
void advance_runs(Step& step);

// For a data directory that may have forgotten what it started: pauses the job, and makes its unfinished runs unknown.
void pause_after_restore(Step& step, const std::string& message);

}  // namespace tablecue
