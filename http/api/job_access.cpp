#include "http/api/job_access.h"

#include "base/text.h"
#include "http/api/arguments.h"
#include "http/api/replies.h"
#include "storage/queries/backfills.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"
#include "storage/records/scan.h"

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

constexpr std::string_view backfill_mark = "bf-";

std::string without_others_backfills(const Call& call, std::string_view json) {
  const auto is_visible = job_filter(call);
  std::string result;
  std::string id;  // Neighbours mostly have the same.
  bool is_hidden = false;
  for (std::size_t at = 0; (at = json.find(backfill_mark)) != std::string_view::npos;) {
    const std::size_t end = json.find_first_not_of("0123456789abcdef", at + backfill_mark.size());
    if (const std::string_view next = json.substr(at, end - at); next != id) {
      const auto backfill = decode_if_any<Backfill>(call.services.reader.get(keys::backfill(id = next)));
      is_hidden = backfill && !is_visible(backfill->job_id);
    }
    result += json.substr(0, at);
    json.remove_prefix(at + id.size());
    if (is_hidden && result.ends_with(R"("backfill":")")) {
      result.replace(result.size() - 1, 1, "null");
      json.remove_prefix(1);
    } else {
      result += is_hidden ? std::string_view("another team's backfill") : id;
    }
  }
  return result.append(json);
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

bool owns_all_below(const Call& call, JobId job) try {
  if (!call.grant.is_limited_to_jobs()) return true;
  const std::string name = decode<JobRecord>(call.services.reader.get(keys::job(job)).value()).name;
  return std::ranges::all_of(call.services.scheduler.names_below(name), std::bind_front(&Grant::may_see, &call.grant));
} catch (const Refusal&) {
  return false;  // It was removed, so what lay below it is not known.
}

std::function<bool(const Notice&)> intake_filter(const Call& call) {
  if (!call.grant.is_limited_to_jobs())
    return [&grant = call.grant](const Notice& notice) { return grant.may_ingest(notice.table); };
  std::set<TableName> tables;
  const auto jobs = visible_jobs(call);
  for (std::size_t place = 0; place < jobs->size(); ++place) {
    const JobSpec& job = jobs->spec(place);
    for (const TableName& table : job.trigger.watched_tables()) tables.insert(table);
    for (const TableName& table : job.trigger.required_tables()) tables.insert(table);
    for (const WrittenTable& table : job.writes) tables.insert(table.name);
  }
  // A drop or a create would do to other jobs what a reset does.
  return [tables = std::move(tables)](const Notice& notice) {
    return notice.commit.event == Event::commit && tables.contains(notice.table);
  };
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
  auto all = call.services.job_index.job_list();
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
  // What follows the first sentence may name other jobs, or their tables.
  using enum Alert::Kind;
  if (alert.kind == job_late || alert.kind == team_refused || alert.kind == discovery_failed)
    alert.message.resize(std::min(alert.message.find(". "), alert.message.size() - 1) + 1);
  return alert;
}

bool may_see_alert(const Call& call, const Alert& alert) {
  if (!call.grant.may_see(alert.job)) return false;
  const auto run =
      call.grant.is_limited_to_jobs() && alert.run ? find_run(call.services.reader, *alert.run) : std::nullopt;
  return !run || job_filter(call)(run->job_id);
}

Respond hiding_others_backfills(const Call& call) {
  return [call = Call{call.services, {}, call.respond, call.grant}](Response response) {
    if (response.content_type != "application/json" || response.body.find(backfill_mark) == std::string::npos)
      return call.respond(std::move(response));
    Call later = call;
    routes::in_background(later, [response = std::move(response)](Call& call) mutable {
      response.body = without_others_backfills(call, response.body);
      call.respond(std::move(response));
    });
  };
}

}  // namespace tablecue
