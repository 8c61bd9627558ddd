#pragma once
// What becomes of a run: slots, attempts, retries, and the operator's rulings.
// A function that throws a Refusal has changed nothing.

#include "rules/trigger/step.h"

namespace tablecue {

// Somebody's word on how a run ended.
struct Ruling {
  RunState state{};  // succeeded or failed.
  std::string message{};
  // That of a callback, which reports an outcome. Only an operator overrules one, or lifts a block.
  std::string callback_token{};
};

// The run as it stands. Retention may have removed it a moment ago, which is a Refusal.
Run latest_run(const Step& step, const RunKey& key);

// The oldest run that keeps the job from firing until it is retried or resolved, or null.
const Run* blocking_run(const Job& job);
// The same, leaving out a failed partition, which holds back only those after it.
const Run* halting_run(const Job& job);

// For a job without partitions: whether nothing but its trigger stands before a run.
bool may_fire(const Job& job);
// For such a job. Needs complete views.
void make_triggered_run(Step& step);

// The steps of making and starting a run. A new one has neither key nor ranges.
Run new_run(Step& step, Cause cause);
void give_triggered_key(const Step& step, Run& run);
void cover_run(Step& step, Run& earlier, Run& later);
void admit_run(Step& step, Run& run);
void add_skipped_run(Step& step, Run run, std::string message);

// After a restart: hands the dispatcher every attempt that it had. Those of `starts` may have begun. A command
// that was left to another node becomes unknown, and is among them only to keep its slot in a pool.
void resume_attempts(Step& step);

// After an edit: the attempts that await a permit do so in the job's present pool, at its present priority.
void follow_new_pool(Step& step);

// Whether a command that is resumed must not be started, even though none of its files shows that it has been.
bool may_have_begun_unseen(const Run& run, const std::string& files_id);

// Word from the dispatcher. Word of any attempt but the one under way is stale, and ignored.
// `phase` is the one that the dispatcher knew of.
void on_limit_reached(Step& step, const AttemptId& id, std::string limit, Phase phase);
void on_permit(Step& step, const AttemptId& id);
void on_started(Step& step, const AttemptId& id);
void on_remote(Step& step, const AttemptId& id, Remote remote);
void on_ended(Step& step, const AttemptId& id, const Outcome& outcome);

// Word from the node that a command was left to. Without an outcome, it never began there.
void on_node_report(Step& step, const AttemptId& id, const std::optional<Outcome>& outcome);

// Each takes the key of a run of this job.
void retry_run(Step& step, const RunKey& key);
void cancel_run(Step& step, const RunKey& key);
void resolve_run(Step& step, const RunKey& key, const Ruling& ruling);
// For one that is unfinished, or that a restore has made unknown while it stood in line.
void cancel_open_run(Step& step, Run& run);

// Starts the retries that are due, and gives free slots to all runs but the first attempts of partitions.
void advance_runs(Step& step);

// Gives a backfill of ticks the slots that live work has left.
void start_past_ticks(Step& step);

// For a data directory that may have forgotten what it started: pauses the job, and makes its unfinished runs unknown.
void pause_after_restore(Step& step, const std::string& message);

}  // namespace tablecue
