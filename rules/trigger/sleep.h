#pragma once
// Most jobs do nothing most of the time. Such a job may sleep: it is kept as a few encoded bytes, and is the same job
// when it wakes. Its tables and its timer do not know of that.

#include "rules/trigger/step.h"

namespace tablecue {

struct SleepingInput {
  Cursor cursor{};
  TableView view{};
  bool is_stale{};
};

// All of such a job that does not come from its definition.
struct SleepingJob {
  JobRecord record{};
  Trigger trigger{};
  std::map<TableName, SleepingInput> inputs{};
  Instant first_change{};
};

bool can_sleep(const Job& job);
SleepingJob put_to_sleep(Job job);

// The step's job is empty. `spec` is the definition that it had.
void wake(Step& step, SleepingJob sleeper, std::shared_ptr<const JobSpec> spec);
// As the job was stored: without a definition or views.
Job stored_job(SleepingJob sleeper);

// A start leaves a job asleep if both of these hold, since its first step could only find that it is idle. The first
// is of a stored job that has been given its tables' views.
bool has_nothing_to_do(const Job& job);
bool only_waits_for_changes(const JobSpec& spec);

}  // namespace tablecue
