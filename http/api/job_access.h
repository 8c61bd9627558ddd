#pragma once

// What a token with `jobs` may see and do. Every route names its subject, so none can be left out.

#include "http/api/routes.h"

namespace tablecue {

enum class Subject {
  nothing,   // The reply holds no job, or the route leaves out those of others. A `job` in the query is checked.
  job,       // The path names one,
  run,       // or one of its runs,
  backfill,  // or one of its backfills.
  daemon     // It concerns every job.
};

// Throws a Refusal unless the call's token may use the route on that subject. It may read the disk.
void require_job_access(const Call& call, Subject subject);

// Whether the job and all that its backfills can reach are the token's.
bool owns_all_below(const Call& call, JobId job);

// Whether the token may report this. One that has `jobs` may only report commits, to the tables of those.
std::function<bool(const Notice&)> intake_filter(const Call& call);

// Whether the call's token may know of that job, by the name that it has now. It remembers its answers.
std::function<bool(JobId)> job_filter(const Call& call);

// Those that the call's token may know of.
std::shared_ptr<const JobList> visible_jobs(const Call& call);
std::vector<Watcher> visible_watchers(const Call& call, const TableName& table);

// Without the names of other jobs.
JobStatus as_seen_by(const Grant& grant, JobStatus status);
BackfillStatus as_seen_by(const Grant& grant, BackfillStatus status);
Alert as_seen_by(const Grant& grant, Alert alert);

// It goes by the job's name at the time, and for an alert about a run also by the name that it has now.
bool may_see_alert(const Call& call, const Alert& alert);

// A run carries the id of the backfill that caused it, which may be another team's. This takes those out of any reply.
Respond hiding_others_backfills(const Call& call);

}  // namespace tablecue
