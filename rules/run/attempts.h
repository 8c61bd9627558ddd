#pragma once
// The attempts of a run that has a slot, from the dispatch of each to its end or retry.

#include "rules/trigger/step.h"

namespace tablecue {

void dispatch(Step& step, Run& run);
void queue_next_attempt(Run& run, bool same_token);
// Retries the run if it failed and has retries left.
void end_attempt(Step& step, Run& run, const Outcome& outcome);
void cancel_unstarted(Step& step, Run& run);
void alert_on_end(Step& step, const Run& run);

// Queues the next attempt of each unknown run that is safe to repeat.
void retry_unknown_runs(Step& step);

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

}  // namespace tablecue
