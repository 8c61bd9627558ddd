// The audit trail, teams, and acts on many jobs at once.

#include "base/glob.h"
#include "base/text.h"
#include "http/api/arguments.h"
#include "http/api/job_access.h"
#include "http/api/replies.h"

namespace tablecue::routes {
namespace {

// Collects the jobs' answers, which come on one thread, and responds once the last has.
class ManyJobs {
 public:
  ManyJobs(Respond respond, std::size_t count) : respond_(std::move(respond)), awaited_(count + 1) {}

  void take(const std::string& job, const Result<JobStatus>& answer) {
    const auto* const refusal = std::get_if<Refusal>(&answer);
    refusal != nullptr ? void(left_[job] = refusal->what()) : void(changed_.insert(job));
    arrive();
  }

  // Once more than there are jobs, by whoever asks them.
  void arrive() {
    if (--awaited_ > 0) return;
    json::array left;
    for (const auto& [job, why] : left_) left.push_back({{"job", job}, {"why", valid_utf8(why)}});
    respond_(json_response({{"jobs", json::array(changed_.begin(), changed_.end())}, {"left_alone", std::move(left)}}));
  }

 private:
  Respond respond_;
  std::size_t awaited_;
  std::set<std::string> changed_;
  TextMap left_;
};

void set_many_paused(Call& call, bool paused) {
  const Body body(call.request);
  paused ? body.allow_only({"jobs", "reason"}) : body.allow_only({"jobs", "paused_by", "reason"});
  const std::vector<std::string> globs = body.values("jobs", max_name_bytes);
  if (globs.empty()) throw bad_input(R"(jobs is missing. Give a glob, such as "sales.*")");
  const auto paused_by = body.text("paused_by", max_name_bytes);
  const auto act = act_of(call, paused ? "pause" : "resume");
  const auto jobs = visible_jobs(call);
  std::vector<std::string> names;
  for (std::size_t place = 0; place < jobs->size(); ++place) {
    const std::string& name = jobs->spec(place).name;
    if (matches_any_glob(globs, name) || std::ranges::count(globs, name) > 0) names.push_back(name);
  }
  if (names.empty())
    throw Refusal(Refusal::Kind::not_found, "no job matches " + quote(fmt::to_string(fmt::join(globs, ", "))));
  Host& host = call.services.host;
  const auto many = std::make_shared<ManyJobs>(call.respond, names.size());
  for (const std::string& name : names) {
    const auto reply = [many, name, &host](Result<JobStatus> answer) {
      host.after_answer([many, name, answer = std::move(answer)] { many->take(name, answer); });
    };
    try {
      call.services.scheduler.set_paused(name, {paused, reply, act, paused_by});
    } catch (const Refusal& refusal) {
      reply(refusal);  // A reload is adding or removing it just now.
    }
  }
  host.after_answer([many] { many->arrive(); });
}

}  // namespace

void pause_jobs(Call& call) {
  in_background(call, [](Call& call) { set_many_paused(call, true); });
}

void resume_jobs(Call& call) {
  in_background(call, [](Call& call) { set_many_paused(call, false); });
}

void list_audit(Call& call) {
  in_background(call, [](Call& call) {
    const std::string name = query_text(call.request, "job");
    const auto job = name.empty() ? std::nullopt : std::optional(call.services.scheduler.id_of(name));
    const auto is_visible = job_filter(call);
    const auto fits = [&](const AuditEntry& entry) {
      return job.value_or(entry.job_id) == entry.job_id && is_visible(entry.job_id);
    };
    call.respond(
        page_response("entries", tablecue::list_audit(call.services.reader, fits, page_request(call.request))));
  });
}

void list_teams(Call& call) {
  in_background(call, [](Call& call) {
    const auto jobs = visible_jobs(call);
    std::map<std::string_view, std::size_t> counts;
    for (std::size_t place = 0; place < jobs->size(); ++place) ++counts[jobs->spec(place).labels->team];
    const bool is_limited = call.grant.is_limited_to_jobs();
    json::array teams;
    for (const TeamSpec& team : call.services.host.teams()) {
      // A team that has never had good files has no jobs.
      const auto is_granted = [&](const std::string& glob) { return call.grant.may_see(glob); };
      if (counts[team.name] == 0 && !std::ranges::all_of(team.jobs, is_granted)) continue;
      // Its globs and its mistakes may name jobs that the token must not know of.
      const std::string error = is_limited ? "its files have a mistake, which `tablecue check` shows" : team.error;
      teams.push_back({{"name", team.name},
                       {"jobs", counts[team.name]},
                       {"error", team.error.empty() ? json::value() : json::value(valid_utf8(error))}});
    }
    call.respond(json_response({{"teams", std::move(teams)}}));
  });
}

}  // namespace tablecue::routes
