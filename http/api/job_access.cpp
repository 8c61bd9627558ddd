#include "http/api/job_access.h"

#include "base/text.h"
#include "http/api/arguments.h"
#include "storage/queries/receipts.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue {
namespace {

constexpr std::string_view hidden_job = "another team's job";

Refusal forbidden(const Grant& grant, std::string_view what) {
  return {Refusal::Kind::forbidden, fmt::format("the token is limited to the jobs {}, so it cannot {}",
                                                fmt::join(grant.token->jobs, ", "), what)};
}

// The scheduler's own refusal would offer the nearest name.
void require_named_job(const Call& call, const std::string& name) {
  if (!call.grant.may_see(name)) throw forbidden(call.grant, "use this one");
  try {
    call.services.scheduler.id_of(name);
  } catch (const Refusal&) {
    throw Refusal(Refusal::Kind::not_found, "there is no job " + quote(name));
  }
}

void hide_others(const Grant& grant, std::vector<std::string>& jobs) {
  if (std::erase_if(jobs, [&](const std::string& job) { return !grant.may_see(job); }) > 0)
    jobs.emplace_back(hidden_job);
}

void hide_others(const Grant& grant, Reason& reason) {
  if (reason.kind == Reason::Kind::upstream || reason.kind == Reason::Kind::gate) hide_others(grant, reason.names);
  for (Reason& part : reason.parts) hide_others(grant, part);
}

}  // namespace

void require_job_access(const Call& call, Subject subject) {
  if (!call.grant.is_limited_to_jobs()) return;
  if (const std::string job = query_text(call.request, "job"); !job.empty()) require_named_job(call, job);
  const Reader& reader = call.services.reader;
  const auto require_owner = [&](JobId job) {
    if (!job_filter(call)(job)) throw forbidden(call.grant, "use the runs of this one");
  };
  switch (subject) {
    case Subject::nothing: return;
    case Subject::job: return require_named_job(call, call.subject());
    case Subject::run: return require_owner(known_run(reader, RunKey{call.subject()}).job_id);
    case Subject::backfill: return require_owner(job_of_backfill(reader, call.subject()));
    case Subject::daemon: throw forbidden(call.grant, "do what concerns all jobs");
  }
}

std::function<bool(JobId)> job_filter(const Call& call) {
  if (!call.grant.is_limited_to_jobs()) return [](JobId) { return true; };
  return [grant = call.grant, &reader = call.services.reader, known = std::map<JobId, bool>()](JobId job) mutable {
    const auto [answer, is_new] = known.try_emplace(job);
    if (is_new) {
      const auto record = decode_if_any<JobRecord>(reader.get(keys::job(job)));
      answer->second = record && grant.may_see(record->name);
    }
    return answer->second;
  };
}

std::shared_ptr<const JobList> visible_jobs(const Call& call) {
  const auto all = call.services.job_index.job_list();
  if (!call.grant.is_limited_to_jobs()) return all;
  return all->only([&](const JobSpec& job) { return call.grant.may_see(job.name); });
}

std::vector<Watcher> visible_watchers(const Call& call, const TableName& table) {
  std::vector<Watcher> watchers = call.services.scheduler.watchers_of(table);
  std::erase_if(watchers, [&](const Watcher& watcher) { return !call.grant.may_see(watcher.name); });
  return watchers;
}

JobStatus as_seen_by(const Grant& grant, JobStatus status) {
  if (!grant.is_limited_to_jobs()) return status;
  std::erase_if(status.waiting_for_jobs, [&](const std::string& job) { return !grant.may_see(job); });
  for (Reason& reason : status.reasons) hide_others(grant, reason);
  return status;
}

BackfillStatus as_seen_by(const Grant& grant, BackfillStatus status) {
  std::size_t hidden = 0;
  std::erase_if(status.left.blocked, [&](const auto& item) {
    if (!grant.may_see(item.first)) hidden += item.second;
    return !grant.may_see(item.first);
  });
  if (hidden > 0) status.left.blocked[std::string(hidden_job)] = hidden;
  return status;
}

Alert as_seen_by(const Grant& grant, Alert alert) {
  if (!grant.is_limited_to_jobs()) return alert;
  // What follows the first sentence is the job's `why`, or a list of mistakes, and either may name other jobs.
  if (alert.kind == Alert::Kind::job_late || alert.kind == Alert::Kind::team_refused)
    alert.message.resize(std::min(alert.message.find(". "), alert.message.size() - 1) + 1);
  return alert;
}

}  // namespace tablecue
