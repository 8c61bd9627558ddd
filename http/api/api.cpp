#include "http/api/api.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.h"
#include "http/api/job_access.h"
#include "http/api/replies.h"

namespace tablecue {
namespace {

struct Route {
  std::string_view method;
  std::string_view path;  // "*" stands for one segment.
  Access access;
  Subject subject;
  void (*serve)(Call&);
};

// A path may have a row for each of several methods. The first row that fits serves.
constexpr auto all_routes = std::to_array<Route>({
    {"POST", "v1/commits", Access::ingest, Subject::nothing, routes::post_commits},
    {"POST", "v1/feeds/*", Access::feed, Subject::nothing, routes::serve_named_feed},
    {"OPTIONS", "v1/feeds/*", Access::feed, Subject::nothing, routes::serve_named_feed},
    {"GET", "v1/feeds/*", Access::feed, Subject::nothing, routes::serve_named_feed},
    {"POST", "api/v1/lineage", Access::feed, Subject::nothing, routes::post_lineage},
    {"POST", "api/v1/lineage/batch", Access::feed, Subject::nothing, routes::post_lineage},
    {"GET", "v1/feeds", Access::read, Subject::nothing, routes::list_feeds},
    {"GET", "healthz", Access::open, Subject::nothing, routes::get_health},
    {"GET", "readyz", Access::open, Subject::nothing, routes::get_health},
    {"GET", "", Access::open, Subject::nothing, routes::get_page},
    {"GET", "static/*", Access::open, Subject::nothing, routes::get_static_file},
    {"GET", "metrics", Access::read, Subject::daemon, routes::get_metrics},
    {"GET", "openapi.json", Access::read, Subject::nothing, routes::get_openapi},
    {"GET", "v1/summary", Access::read, Subject::nothing, routes::get_summary},
    {"GET", "v1/graph", Access::read, Subject::nothing, routes::get_graph},
    {"GET", "v1/discovery", Access::read, Subject::nothing, routes::get_discovery},
    {"GET", "v1/tables", Access::read, Subject::nothing, routes::list_tables},
    {"GET", "v1/tables/*", Access::read, Subject::nothing, routes::get_table},
    {"GET", "v1/tables/*/commits", Access::read, Subject::nothing, routes::list_table_commits},
    {"GET", "v1/tables/*/trace", Access::read, Subject::nothing, routes::trace_commit},
    {"POST", "v1/tables/*/reset", Access::operate, Subject::daemon, routes::reset_table},
    {"GET", "v1/jobs", Access::read, Subject::nothing, routes::list_jobs},
    {"GET", "v1/jobs/*", Access::read, Subject::job, routes::get_job},
    {"POST", "v1/jobs/*/pause", Access::operate, Subject::job, routes::pause_job},
    {"POST", "v1/jobs/*/resume", Access::operate, Subject::job, routes::resume_job},
    {"POST", "v1/jobs/*/runs", Access::operate, Subject::job, routes::force_run},
    {"POST", "v1/jobs/*/skip", Access::operate, Subject::job, routes::skip_job},
    {"POST", "v1/pause", Access::operate, Subject::nothing, routes::pause_jobs},
    {"POST", "v1/resume", Access::operate, Subject::nothing, routes::resume_jobs},
    {"GET", "v1/pools", Access::read, Subject::nothing, routes::list_pools},
    {"GET", "v1/jobs/*/partitions", Access::read, Subject::job, routes::list_partitions},
    {"GET", "v1/jobs/*/calendar", Access::read, Subject::job, routes::get_calendar},
    {"GET", "v1/jobs/*/wait", Access::read, Subject::job, routes::get_wait},
    {"GET", "v1/jobs/*/backfills", Access::read, Subject::job, routes::list_backfills},
    {"GET", "v1/backfills/*", Access::read, Subject::backfill, routes::get_backfill},
    {"POST", "v1/backfills/*/cancel", Access::operate, Subject::backfill, routes::cancel_backfill},
    {"GET", "v1/runs", Access::read, Subject::nothing, routes::list_runs},
    {"GET", "v1/runs/*", Access::read, Subject::run, routes::get_run},
    {"GET", "v1/runs/*/log", Access::read, Subject::run, routes::get_run_log},
    {"GET", "v1/runs/*/commits", Access::read, Subject::run, routes::list_run_commits},
    {"GET", "v1/runs/*/files", Access::read, Subject::run, routes::list_run_files},
    {"POST", "v1/runs/*/retry", Access::operate, Subject::run, routes::retry_run},
    {"POST", "v1/runs/*/cancel", Access::operate, Subject::run, routes::cancel_run},
    {"POST", "v1/runs/*/resolve", Access::resolve, Subject::run, routes::resolve_run},
    {"GET", "v1/alerts", Access::read, Subject::nothing, routes::list_alerts},
    {"GET", "v1/audit", Access::read, Subject::nothing, routes::list_audit},
    {"GET", "v1/teams", Access::read, Subject::nothing, routes::list_teams},
    {"POST", "v1/reload", Access::operate, Subject::daemon, routes::reload},
    {"POST", "v1/backup", Access::operate, Subject::daemon, routes::back_up},
    {"POST", "v1/simulate", Access::operate, Subject::daemon, routes::simulate},
});

bool matches(std::string_view pattern, const std::vector<std::string>& path) {
  for (const std::string& segment : path) {
    const std::string_view wanted = pattern.substr(0, pattern.find('/'));
    if (pattern.empty() || (wanted != "*" && wanted != segment)) return false;
    pattern.remove_prefix(std::min(pattern.size(), wanted.size() + 1));
  }
  return pattern.empty();
}

const Route* find_route(const Request& request) {
  const auto* const route = std::ranges::find_if(all_routes, [&](const Route& candidate) {
    return candidate.method == request.method && matches(candidate.path, request.path);
  });
  return route == all_routes.end() ? nullptr : route;
}

Response no_route(const Request& request) {
  std::vector<std::string_view> methods;
  for (const Route& route : all_routes) {
    if (matches(route.path, request.path)) methods.push_back(route.method);
  }
  const std::string path = quote(fmt::format("/{}", fmt::join(request.path, "/")));
  if (methods.empty()) return error_response(404, "there is no route " + path);
  Response response =
      error_response(405, fmt::format("{} takes {}, not {}", path, fmt::join(methods, " or "), request.method));
  response.headers.emplace_back("Allow", fmt::format("{}", fmt::join(methods, ", ")));
  return response;
}

}  // namespace

std::vector<std::string> route_names() {
  std::vector<std::string> names;
  for (const Route& route : all_routes) names.push_back(fmt::format("{} /{}", route.method, route.path));
  return names;
}

Access access_to(const Request& request) {
  const Route* const route = find_route(request);
  return route != nullptr ? route->access : Access::any_token;
}

void handle_request(const Services& services, Request request, Respond respond) {
  const Route* const route = find_route(request);
  if (route == nullptr) return respond(no_route(request));
  Grant grant = request.caller.has_value() ? std::any_cast<Grant>(std::move(request.caller)) : Grant{};
  Call call{services, std::move(request), std::move(respond), std::move(grant)};
  const bool is_intake = route->access == Access::ingest || route->access == Access::feed;
  if (!call.grant.is_limited_to_jobs() || is_intake) return route->serve(call);
  call.respond = hiding_others_backfills(call);
  routes::in_background(call, [route](Call& call) {
    require_job_access(call, route->subject);
    route->serve(call);
  });
}

}  // namespace tablecue
