#pragma once
// A backfill's way down a chain: which work is its own, how much of that is left, and its cancel.

#include "rules/trigger/step.h"

namespace tablecue {

// What the run's writes pass on.
Origin origin_of(const Step& step, const Run& run);
// Of a commit's change to one partition.
Origin origin_of(const Step& step, const TableName& table, const LogRecord& record, const Commit& commit,
                 const PartitionValues& values);
// Of the pending changes of a job without partitions.
Origin origin_of_changes(const Step& step);
void give_origin(Run& run, Origin origin);

Origin without_cancelled(const Step& step, Origin origin);
// For the backfill's own job, and then for each below it. It also takes the key of a run that was forced alone. True
// when it is done.
bool cancel_backfill(Step& step, const std::string& id);
// At a start, for cancels that a crash has cut short. True when it is done.
bool finish_cancels(Step& step);

// Once the job has settled.
BackfillWork work_left(const Step& step, const std::string& backfill);

}  // namespace tablecue
