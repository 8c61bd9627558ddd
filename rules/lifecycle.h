#pragma once

// What becomes of a run: slots, attempts, retries, and the operator's rulings.
// A function that throws a Refusal has changed nothing.

#include "rules/job.h"

namespace tablecue {

// Forced runs beyond this many unfinished ones are refused.
constexpr std::size_t max_unfinished_runs = 1000;

struct ForceRequest {
  bool full{};
  std::string token{};  // Random unless `named_by_token`.
  bool named_by_token{};
};

// Somebody's word on how a run ended.
struct Ruling {
  RunState state{};  // succeeded or failed.
  std::string message{};
  bool by_target{};  // A callback. It reports an outcome; only an operator overrules one, or lifts a block.
};

// The run as it was last saved. Retention may have removed it a moment ago, which is a Refusal.
Run stored_run(const Step& step, const RunKey& key);

std::size_t slots(const Job& job);
std::size_t unfinished_runs(const Job& job);

// The oldest run that keeps the job from firing until it is retried or resolved, or null.
const Run* blocking_run(const Job& job);

// Both need views that are current.
void make_triggered_run(Step& step);
RunKey force_run(Step& step, const ForceRequest& request);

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

// Gives out free slots and starts the retries that are due.
void advance_runs(Step& step);

// For a data directory that may have forgotten what it started: pauses the job, and makes its unfinished runs unknown.
void distrust(Step& step, const std::string& message);

}  // namespace tablecue
