#include "http/api/api.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.h"
#include "http/api/routes.h"

namespace tablecue {
namespace {

struct Route {
  std::string_view method;
  std::string_view path;  // "*" stands for one segment.
  Access access;
  void (*serve)(Call&);
};

// A path may have a row for each of several methods. The first row that fits serves.
constexpr auto all_routes = std::to_array<Route>({
    {"POST", "v1/commits", Access::ingest, routes::post_commits},
    {"POST", "v1/feeds/*", Access::feed, routes::serve_named_feed},
    {"OPTIONS", "v1/feeds/*", Access::feed, routes::serve_named_feed},
    {"GET", "v1/feeds/*", Access::feed, routes::serve_named_feed},
    {"POST", "api/v1/lineage", Access::feed, routes::post_lineage},
    {"POST", "api/v1/lineage/batch", Access::feed, routes::post_lineage},
    {"GET", "v1/feeds", Access::read, routes::list_feeds},
    {"GET", "healthz", Access::open, routes::get_health},
    {"GET", "", Access::open, routes::get_page},
    {"GET", "static/*", Access::open, routes::get_static_file},
    {"GET", "metrics", Access::read, routes::get_metrics},
    {"GET", "openapi.json", Access::read, routes::get_openapi},
    {"GET", "v1/summary", Access::read, routes::get_summary},
    {"GET", "v1/graph", Access::read, routes::get_graph},
    {"GET", "v1/discovery", Access::read, routes::get_discovery},
    {"GET", "v1/tables", Access::read, routes::list_tables},
    {"GET", "v1/tables/*", Access::read, routes::get_table},
    {"GET", "v1/tables/*/commits", Access::read, routes::list_table_commits},
    {"GET", "v1/tables/*/trace", Access::read, routes::trace_commit},
    {"POST", "v1/tables/*/reset", Access::operate, routes::reset_table},
    {"GET", "v1/jobs", Access::read, routes::list_jobs},
    {"GET", "v1/jobs/*", Access::read, routes::get_job},
    {"POST", "v1/jobs/*/pause", Access::operate, routes::pause_job},
    {"POST", "v1/jobs/*/resume", Access::operate, routes::resume_job},
    {"POST", "v1/jobs/*/runs", Access::operate, routes::force_run},
    {"POST", "v1/jobs/*/skip", Access::operate, routes::skip_job},
    {"GET", "v1/pools", Access::read, routes::list_pools},
    {"GET", "v1/jobs/*/partitions", Access::read, routes::list_partitions},
    {"GET", "v1/backfills/*", Access::read, routes::get_backfill},
    {"POST", "v1/backfills/*/cancel", Access::operate, routes::cancel_backfill},
    {"GET", "v1/runs", Access::read, routes::list_runs},
    {"GET", "v1/runs/*", Access::read, routes::get_run},
    {"GET", "v1/runs/*/log", Access::read, routes::get_run_log},
    {"GET", "v1/runs/*/commits", Access::read, routes::list_run_commits},
    {"GET", "v1/runs/*/files", Access::read, routes::list_run_files},
    {"POST", "v1/runs/*/retry", Access::operate, routes::retry_run},
    {"POST", "v1/runs/*/cancel", Access::operate, routes::cancel_run},
    {"POST", "v1/runs/*/resolve", Access::resolve, routes::resolve_run},
    {"GET", "v1/alerts", Access::read, routes::list_alerts},
    {"POST", "v1/reload", Access::operate, routes::reload},
    {"POST", "v1/backup", Access::operate, routes::back_up},
    {"POST", "v1/simulate", Access::operate, routes::simulate},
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
  route->serve(call);
}

}  // namespace tablecue
