// The part of Scheduler that follows a backfill down a chain.

#include "storage/queries/backfills.h"

#include "actors/scheduler/scheduler.h"
#include "base/seams.h"

namespace tablecue {
namespace {

// The last is the next.
using Itinerary = std::shared_ptr<std::vector<TriggerMailbox*>>;

TriggerMailbox& take_next(const Itinerary& jobs) {
  TriggerMailbox& next = *jobs->back();
  jobs->pop_back();
  return next;
}

void cancel_in_each(const Itinerary& jobs, const CancelBackfill& request) {
  if (jobs->empty()) return request.reply(true);
  take_next(jobs).send({CancelBackfill{request.id,
                                       [jobs, request](const Result<bool>&) {
                                         if (TC_PLANTED("cancel-stops-at-its-job")) jobs->clear();
                                         cancel_in_each(jobs, {request.id, request.reply});
                                       },
                                       request.act}});
}

void describe_in_each(const Itinerary& jobs, const DescribeBackfill& request, BackfillWork sum) {
  if (jobs->empty()) return request.reply(sum);
  const auto go_on = [jobs, request, sum = std::move(sum)](const Result<BackfillWork>& result) {
    BackfillWork all = std::get<BackfillWork>(result);
    all.waiting += sum.waiting;
    all.is_under_way = all.is_under_way || sum.is_under_way;
    all.blocked.insert(sum.blocked.begin(), sum.blocked.end());
    describe_in_each(jobs, request, std::move(all));
  };
  take_next(jobs).send({DescribeBackfill{request.id, go_on}});
}

}  // namespace

// Each comes before all that feed it. On a stack of its own, since a chain may be longer than a thread's stack allows.
std::vector<JobId> Scheduler::job_and_those_below(JobId job) const {
  std::vector<JobId> order;
  std::set<JobId> seen{job};
  for (std::vector<std::pair<JobId, std::size_t>> path{{job, 0}}; !path.empty();) {
    auto& [id, edges_taken] = path.back();
    const auto below = below_.find(id);
    if (below == below_.end() || edges_taken == below->second.size()) {
      order.push_back(id);
      path.pop_back();
    } else if (const JobId next = below->second[edges_taken++]; seen.insert(next).second) {
      path.emplace_back(next, 0);
    }
  }
  return order;
}

std::vector<TriggerMailbox*> Scheduler::triggers_below(JobId job) const {
  std::vector<TriggerMailbox*> triggers;
  for (const JobId id : job_and_those_below(job)) triggers.push_back(&trigger_of(id));
  return triggers;
}

std::vector<std::string> Scheduler::names_below(const std::string& job) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const JobId id : job_and_those_below(known_job(job, false))) {
    if (const auto& spec = jobs_.at(id).spec) names.push_back(spec->name);
  }
  return names;
}

void Scheduler::cancel_backfill(CancelBackfill request) {
  const JobId owner = job_of_backfill(context_.journal.durable(), request.id);
  const std::lock_guard lock(mutex_);
  cancel_in_each(std::make_shared<std::vector<TriggerMailbox*>>(triggers_below(owner)), request);
}

void Scheduler::describe_backfill(const std::string& id, Reply<BackfillWork> reply) {
  const JobId owner = job_of_backfill(context_.journal.durable(), id);
  // First, since a run that ends later may cause work in a job that has been asked.
  const auto counts = backfill_status(context_.journal.durable(), id).counts;
  const BackfillWork own{.is_under_way = counts.contains(RunState::queued) || counts.contains(RunState::running)};
  const DescribeBackfill request{id, std::move(reply)};
  const std::lock_guard lock(mutex_);
  describe_in_each(std::make_shared<std::vector<TriggerMailbox*>>(triggers_below(owner)), request, own);
}

}  // namespace tablecue
