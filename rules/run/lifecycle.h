#pragma once
// How a run is made, and when it gets one of its job's slots.

#include "rules/trigger/step.h"

namespace tablecue {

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

// Starts the retries that are due, and gives free slots to all runs but the first attempts of partitions.
void advance_runs(Step& step);

// Gives a backfill of ticks the slots that live work has left.
void start_past_ticks(Step& step);

}  // namespace tablecue
