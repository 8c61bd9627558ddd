#pragma once
// Jobs that feed jobs.
//
// A job that becomes ready asks each job that writes one of its tables to say when it has drained. That job first asks
// the same of its own upstream, then refreshes its views, and answers when the work that it has by then has ended and
// its writes are seen. Jobs at rest are not asked. The waits are not stored: after a restart, a job asks again.

#include "rules/chain/state.h"
#include "rules/trigger/step.h"

namespace tablecue {

// Follows configure.
void configure_chain(Step& step, Neighbours neighbours);

// For a job or a partition that is ready. Only the first call asks, and returns whether there is anyone to wait for.
bool ask_upstream(Step& step, const Partition& partition);
bool awaits_upstream(const Job& job, const std::string& partition);
// The names of the jobs that hold it.
std::vector<std::string> awaited_jobs(const Job& job, const std::string& partition);
// It has fired, or is ready no more.
void forget_wait(Job& job, const std::string& partition);

void on_asked(Step& step, JobId asker, const Wait& wait);
void on_answered(Step& step, JobId upstream, const Wait& wait);

// Whoever waits for the run waits for the partition that must now run again too.
void carry_work_forward(Job& job, const std::string& partition, const RunKey& run, const Partition& next);

// Ends settle: answers those whose wait is over.
void settle_waiters(Step& step, Views views);
// Once a step.
void close_chain(Step& step);

// Whether a job downstream might have to wait for this one.
bool has_work(const Job& job);

}  // namespace tablecue
