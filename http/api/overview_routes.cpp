// The routes that look at all jobs at once, and the files that are built in.

#include "base/text.h"
#include "http/api/arguments.h"
#include "http/api/graph.h"
#include "http/api/job_access.h"
#include "http/api/replies.h"
#include "http/web/files.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue::routes {
namespace {

// The page runs its own scripts and nothing else, talks to this server alone, and cannot turn text into markup.
constexpr std::string_view content_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

Refusal bad_argument(std::string_view name, std::string_view found, std::string_view expected) {
  return {Refusal::Kind::bad_input, fmt::format("{} is {}. Give {}.", name, quote(found), expected)};
}

JobQuery job_query(const Request& request) {
  const std::string order = ascii_lower(query_text(request, "order"));
  if (!order.empty() && order != "name" && order != "worst") throw bad_argument("order", order, "name or worst");
  JobQuery query{.by_worst = order == "worst",
                 .search = std::string(trimmed(query_text(request, "search"))),
                 .owner = std::string(trimmed(query_text(request, "owner"))),
                 .tag = std::string(trimmed(query_text(request, "tag")))};
  if (const std::string problem = ascii_lower(query_text(request, "problem")); !problem.empty()) {
    query.needs_problem = true;
    for (const Problem candidate : all_problems) {
      if (name_of(candidate) == problem) query.problem = candidate;
    }
    if (!query.problem && problem != "any")
      throw bad_argument("problem", problem, "any, failed, unknown, retrying, late or unprocessed");
  }
  if (const std::string state = ascii_lower(query_text(request, "state")); !state.empty()) {
    for (const JobState candidate : worst_first) {
      if (name_of(candidate) == state) query.state = candidate;
    }
    if (!query.state) throw bad_argument("state", state, "error, blocked, failed, running, waiting, paused or idle");
  }
  return query;
}

// Collects the jobs' own answers, and responds once the last has come.
class JobPage {
 public:
  JobPage(const Call& call, const Page<std::string>& names, JobQuery query)
      : respond_(call.respond),
        grant_(call.grant),
        query_(std::move(query)),
        next_token_(names.next_token),
        answers_(names.items.size()),
        awaited_(names.items.size() + 1) {}

  void set(std::size_t index, Result<JobStatus> answer) {
    if (auto* const status = std::get_if<JobStatus>(&answer)) answers_[index] = std::move(*status);
    arrive();
  }

  // Once more than there are jobs: the asker calls it too, when all are asked.
  void arrive() {
    if (--awaited_ > 0) return;
    Page<JobStatus> page{.next_token = next_token_};
    for (auto& answer : answers_) {
      if (answer && query_.accepts(answer->state, answer->problems))
        page.items.push_back(as_seen_by(grant_, std::move(*answer)));
    }
    respond_(page_response("jobs", page));
  }

 private:
  Respond respond_;
  Grant grant_;
  JobQuery query_;
  std::string next_token_;
  std::vector<std::optional<JobStatus>> answers_;
  std::atomic<std::size_t> awaited_;
};

void list_chosen_jobs(Call& call) {
  const JobQuery query = job_query(call.request);
  const Page<std::string> names = visible_jobs(call)->names(query, page_request(call.request));
  const auto page = std::make_shared<JobPage>(call, names, query);
  for (std::size_t index = 0; index < names.items.size(); ++index) {
    const auto reply = [page, index, &host = call.services.host](Result<JobStatus> answer) {
      host.after_answer([=, answer = std::move(answer)]() mutable { page->set(index, std::move(answer)); });
    };
    try {
      call.services.scheduler.describe_job(names.items[index], {.reply = reply});
    } catch (const Refusal& refusal) {
      reply(refusal);  // A reload is adding or removing it just now.
    }
  }
  page->arrive();
}

Graph graph_for(const Call& call, const std::shared_ptr<const JobList>& job_list) {
  const std::string job = query_text(call.request, "job");
  const std::string table = query_text(call.request, "table");
  if (job.empty() && table.empty()) return whole_graph(*job_list);
  if (!job.empty() && !table.empty()) throw bad_input("give job or table, not both");
  if (!job.empty()) {
    if (const auto place = job_list->place_of(job)) return graph_around(*job_list, *place);
    call.services.scheduler.id_of(job);  // Refuses with the nearest spelling, unless the job once existed.
    throw not_found("job {} was removed from the configuration", quote(job));
  }
  TableName name;
  try {
    name = parse_table_name(table);
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.kind(), fmt::format("table {}", refusal.what()));
  }
  call.services.scheduler.watchers_of(name);  // Refuses an unknown table.
  return graph_around(*job_list, name);
}

json::array names_of(const std::set<TableName>& tables) {
  json::array names;
  for (const TableName& table : tables) names.emplace_back(table.value);
  return names;
}

Health stored_health(const Reader& reader, const TableName& table) {
  Health health = Health::ok;
  scan_numbered(reader, keys::prefix(keys::Kind::log, table), newest_sequence, Direction::older,
                [&](std::string_view, std::string_view newest) {
                  health = decode<LogHead>(newest).table.view.health;
                  return false;
                });
  return health;
}

void send_file(Call& call, const std::string& path) {
  const WebFile* const file = find_web_file(path);
  if (file == nullptr) throw Refusal(Refusal::Kind::not_found, "there is no file " + quote(path));
  call.respond({.body = std::string(file->content),
                .content_type = file->content_type,
                .headers = {{"Content-Security-Policy", std::string(content_security_policy)},
                            {"Referrer-Policy", "no-referrer"},
                            {"Cache-Control", "no-cache"}}});
}

}  // namespace

void list_jobs(Call& call) {
  const JobQuery query = job_query(call.request);
  if (!query.is_plain() || call.grant.is_limited_to_jobs()) return in_background(call, list_chosen_jobs);
  call.services.scheduler.list_jobs(page_request(call.request), reply_with_page<JobStatus>(call, "jobs"));
}

void get_summary(Call& call) {
  in_background(call, [](Call& call) {
    const auto job_list = visible_jobs(call);
    json::object object;
    object["version"] = TABLECUE_VERSION;
    object["instance"] = call.services.instance;
    object["now"] = format_time(call.services.clock.now().wall);
    object["may_operate"] = !call.grant.token || call.grant.token->scope == TokenSpec::Scope::operate;
    json::object& counts = object["jobs"].emplace_object();
    for (const JobState state : worst_first) counts[name_of(state)] = job_list->count(state);
    json::object& problems = object["problems"].emplace_object();
    for (const Problem problem : all_problems) problems[name_of(problem)] = job_list->count(problem);
    object["jobs_with_problems"] = job_list->count_with_problems();
    object["caller"] = call.grant.token ? json::value(call.grant.token->name) : nullptr;
    object["limited_to_jobs"] = call.grant.is_limited_to_jobs();
    call.respond(json_response(object));
  });
}

void get_graph(Call& call) {
  in_background(call, [](Call& call) {
    const auto visible = visible_jobs(call);
    const Graph graph = graph_for(call, visible);
    json::object object;
    json::array& jobs = object["jobs"].emplace_array();
    for (const auto& [place, job] : graph.jobs) {
      json::object& entry = jobs.emplace_back(json::object()).get_object();
      entry["name"] = job.name;
      entry["state"] = name_of(job.state);
      entry["problems"] = to_json(visible->problems(place));
      entry["watches"] = names_of(job.watches);
      entry["requires"] = names_of(job.required);
      entry["writes"] = names_of(job.writes);
    }
    object["tables"] = names_of(graph.tables);
    json::object& faults = object["table_states"].emplace_object();
    for (const TableName& table : graph.tables) {
      if (const Health health = stored_health(call.services.reader, table); health != Health::ok)
        faults[table.value] = name_of(health);
    }
    object["truncated"] = graph.truncated;
    call.respond(json_response(object));
  });
}

void get_discovery(Call& call) {
  const auto texts = [](const std::vector<std::string>& items) { return json::array(items.begin(), items.end()); };
  DiscoveryStatus status = call.services.host.discovery_status();
  if (call.grant.is_limited_to_jobs()) status.warnings.clear();  // They name templates.
  json::array patterns;
  for (const PatternStatus& pattern : status.patterns) {
    patterns.push_back({{"source", valid_utf8(pattern.source)},
                        {"tables", texts(pattern.globs)},
                        {"found", pattern.tables},
                        {"listed_at", pattern.listed_at ? json::value(format_time(*pattern.listed_at)) : nullptr},
                        {"error", pattern.error.empty() ? nullptr : json::value(pattern.error)},
                        {"warnings", texts(pattern.warnings)}});
  }
  call.respond(json_response({{"patterns", std::move(patterns)}, {"warnings", texts(status.warnings)}}));
}

void get_page(Call& call) { send_file(call, "index.html"); }

void get_static_file(Call& call) { send_file(call, "static/" + call.request.path.at(1)); }

void get_openapi(Call& call) { send_file(call, "openapi.json"); }

}  // namespace tablecue::routes
