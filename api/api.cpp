#include "api/api.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "api/routes.h"
#include "rules/text.h"

namespace tablecue {
namespace {

struct Route {
  std::string_view method;
  std::string_view path;  // "*" stands for one segment.
  void (*serve)(Call&);
};

constexpr auto all_routes = std::to_array<Route>({
    {"POST", "v1/commits", routes::post_commits},
    {"POST", "v1/feeds/s3", routes::post_s3_events},
    {"GET", "healthz", routes::get_health},
    {"GET", "v1/tables", routes::list_tables},
    {"GET", "v1/tables/*", routes::get_table},
    {"GET", "v1/tables/*/commits", routes::list_table_commits},
    {"POST", "v1/tables/*/reset", routes::reset_table},
    {"GET", "v1/jobs", routes::list_jobs},
    {"GET", "v1/jobs/*", routes::get_job},
    {"POST", "v1/jobs/*/pause", routes::pause_job},
    {"POST", "v1/jobs/*/resume", routes::resume_job},
    {"POST", "v1/jobs/*/runs", routes::force_run},
    {"GET", "v1/runs", routes::list_runs},
    {"GET", "v1/runs/*", routes::get_run},
    {"GET", "v1/runs/*/log", routes::get_run_log},
    {"GET", "v1/runs/*/commits", routes::list_run_commits},
    {"POST", "v1/runs/*/retry", routes::retry_run},
    {"POST", "v1/runs/*/cancel", routes::cancel_run},
    {"POST", "v1/runs/*/resolve", routes::resolve_run},
    {"GET", "v1/alerts", routes::list_alerts},
    {"POST", "v1/reload", routes::reload},
    {"POST", "v1/backup", routes::back_up},
});

bool matches(std::string_view pattern, const std::vector<std::string>& path) {
  for (const std::string& segment : path) {
    const std::string_view wanted = pattern.substr(0, pattern.find('/'));
    if (pattern.empty() || (wanted != "*" && wanted != segment)) return false;
    pattern.remove_prefix(std::min(pattern.size(), wanted.size() + 1));
  }
  return pattern.empty();
}

}  // namespace

void handle_request(const Services& services, Request request, Respond respond) {
  const auto* const route =
      std::ranges::find_if(all_routes, [&](const Route& candidate) { return matches(candidate.path, request.path); });
  if (route != all_routes.end() && route->method == request.method) {
    Call call{services, std::move(request), std::move(respond)};
    route->serve(call);
    return;
  }
  const std::string path = quote(fmt::format("/{}", fmt::join(request.path, "/")));
  if (route == all_routes.end()) throw Refusal(Refusal::Kind::not_found, "there is no route " + path);
  Response response = error_response(405, fmt::format("{} takes {}, not {}", path, route->method, request.method));
  response.headers.emplace_back("Allow", route->method);
  respond(std::move(response));
}

}  // namespace tablecue
