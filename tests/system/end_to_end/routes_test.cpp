// The routes that read and operate.

#include <boost/test/unit_test.hpp>

#include "base/text.h"
#include "fixture.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

const std::string routed_job = tables_then_jobs + job("j", succeeds);

// One field of every item of a list, read two at a time, with "|" between the pages. `path` ends with "?" or "&".
std::string pages_of(const TestDaemon& daemon, const std::string& path, std::string_view list, std::string_view field) {
  std::string pages;
  for (std::string token; token != "null";) {
    const json::value page = daemon.get_json(fmt::format("{}limit=2&page_token={}", path, percent_encode(token)));
    pages += (token.empty() ? "" : " | ") + each(page.at(list), field);
    token = at(page, "/next_page_token");
  }
  return pages;
}

BOOST_AUTO_TEST_SUITE(routes)

BOOST_AUTO_TEST_CASE(every_list_comes_in_pages) {
  const RunningDaemon daemon(routed_job + job("l", shell("false"), "table_names: [u]") + job("k", succeeds));
  for (int version = 1; version <= 3; ++version) {
    daemon.commit("u", version);
    daemon.wait_for_run("l", version - 1, "failed");
  }
  daemon.post_json("/v1/commits", R"([{"table": "t", "version": 1}, {"table": "t", "version": 2},
                                      {"table": "t", "version": 3}, {"table": "a", "version": 1}])");
  const json::value run = daemon.wait_for_run("j", 0, "succeeded");
  daemon.wait_for_run("k", 0, "succeeded");

  BOOST_TEST(pages_of(daemon, "/v1/tables?", "tables", "/name") == "a t | u");
  BOOST_TEST(pages_of(daemon, "/v1/jobs?", "jobs", "/name") == "j k | l");
  BOOST_TEST(pages_of(daemon, "/v1/tables/t/commits?", "commits", "/version") == "3 2 | 1");
  BOOST_TEST(pages_of(daemon, path_of(run, "/commits?"), "commits", "/version") == "1 2 | 3");
  BOOST_TEST(pages_of(daemon, "/v1/alerts?", "alerts", "/job") == "l l | l");
  BOOST_TEST(pages_of(daemon, "/v1/runs?", "runs", "/state") == "succeeded succeeded | failed failed | failed");
  BOOST_TEST(pages_of(daemon, "/v1/runs?job=l&", "runs", "/tables/u/version") == "3 2 | 1");
  BOOST_TEST(pages_of(daemon, "/v1/runs?state=FAILED&", "runs", "/job") == "l l | l");
  BOOST_TEST(pages_of(daemon, "/v1/runs?job=j&state=succeeded&", "runs", "/key") == at(run, "/key"));
  BOOST_TEST(pages_of(daemon, "/v1/runs?job=j&state=failed&", "runs", "/key").empty());
  BOOST_TEST(at(daemon.get_json(path_of(run)), "") == at(run, ""));

  for (const std::string& path : std::vector<std::string>{"/v1/tables", "/v1/jobs", "/v1/runs", "/v1/alerts",
                                                          "/v1/tables/t/commits", path_of(run, "/commits")}) {
    check_refused(daemon.get(path + "?limit=0"), 400, "limit");
    check_refused(daemon.get(path + "?limit=many"), 400, "limit");
    check_refused(daemon.get(path + "?page_token=nonsense"), 400, "page_token");
  }
  check_refused(daemon.get("/v1/runs?state=done"), 400, "Give queued, running");
}

BOOST_AUTO_TEST_CASE(a_page_holds_a_hundred_by_default_and_a_thousand_at_most) {
  const RunningDaemon daemon(routed_job);
  std::string body;
  for (int version = 0; version < 1001; ++version) body += fmt::format("{{\"table\":\"u\",\"version\":{}}}\n", version);
  daemon.post_json("/v1/commits", body);
  BOOST_TEST(daemon.get_json("/v1/tables/u/commits").at("commits").as_array().size() == 100U);
  BOOST_TEST(daemon.get_json("/v1/tables/u/commits?limit=5000").at("commits").as_array().size() == 1000U);
}

BOOST_AUTO_TEST_CASE(a_commit_shows_its_runs_or_why_it_has_none) {
  const RunningDaemon daemon(routed_job);
  daemon.post_json("/v1/commits", R"([{"table": "t", "version": 5}, {"table": "t", "version": 2},
      {"table": "t", "version": 6, "operation": "Optimize"}, {"table": "u", "version": 1}])");
  const std::string key = at(daemon.wait_for_run("j", 0, "succeeded"), "/key");
  const json::value commits = daemon.get_json("/v1/tables/t/commits").at("commits");
  BOOST_TEST(each(commits, "/why") == "It changed no data. A higher version came before it. null");
  BOOST_TEST(at(commits, "/2/runs/0") == key);
  BOOST_TEST(at(daemon.get_json("/v1/tables/u/commits"), "/commits/0/why") == "No job watches this table.");
  BOOST_TEST(at(daemon.get_json("/v1/tables/t"), "/version") == "5");
}

BOOST_AUTO_TEST_CASE(a_job_says_what_it_waits_for) {
  const RunningDaemon daemon(tables_then_jobs + job("j", succeeds, "table_names: [t, u], condition: ALL_UPDATED"));
  daemon.commit("t", 1);
  const json::value waiting = daemon.wait_for_job("j", "waiting");
  BOOST_TEST(at(waiting, "/why").starts_with("Waiting for a change to u since 2"));
  BOOST_TEST(at(waiting, "/waiting_for") == R"(["u"])");
  BOOST_TEST(at(waiting, "/due_at") == "null");

  daemon.post_json("/v1/commits", R"({"table": "t", "event": "access_lost"})");
  daemon.commit("u", 1);
  BOOST_TEST(at(daemon.get_json("/v1/tables/t"), "/state") == "unreachable");
  check_contains(at(daemon.wait_for_job("j", "error"), "/why"), "Table t is out of reach");
  daemon.post_json("/v1/commits", R"({"table": "t", "event": "access_restored"})");
  BOOST_TEST(ranges_of(daemon.wait_for_run("j", 0, "succeeded")) == "t -1..1, u -1..1");
}

BOOST_AUTO_TEST_CASE(a_reset_lets_versions_start_over) {
  const RunningDaemon daemon(routed_job);
  daemon.commit("t", 1);
  const std::string first = at(daemon.wait_for_run("j", 0, "succeeded"), "/key");
  BOOST_TEST(at(daemon.post_json("/v1/tables/t/reset"), "/version") == "-1");
  BOOST_TEST(at(daemon.commit("t", 1), "/accepted") == "1");
  const json::value second = daemon.wait_for_run("j", 1, "succeeded");
  BOOST_TEST(ranges_of(second) == "t -1..1");
  BOOST_TEST(at(second, "/key") != first);
}

BOOST_AUTO_TEST_CASE(names_may_need_escaping) {
  const std::string name = "a/b c+d?e#f%g&é";
  const std::string escaped = "a%2Fb%20c%2Bd%3Fe%23f%25g%26%C3%A9";
  const RunningDaemon daemon(fmt::format("tables: {{'{}': {{}}}}\njobs:\n", name) +
                             job(name, succeeds, fmt::format("table_names: ['{}']", name)));
  BOOST_TEST(at(daemon.post_json("/v1/jobs/" + escaped + "/pause"), "/name") == name);
  daemon.commit(name, 1);
  BOOST_TEST(at(daemon.get_json("/v1/tables/%60A" + escaped.substr(1) + "%60"), "/name") == name);
  BOOST_TEST(at(daemon.get_json("/v1/tables/" + escaped + "/commits"), "/commits/0/table") == name);
  BOOST_TEST(daemon.command({"resume", name}).status == 0);
  daemon.wait_for_run(name, 0, "succeeded");
  BOOST_TEST(at(daemon.get_json("/v1/runs?job=" + escaped), "/runs/0/job") == name);
  check_contains(daemon.command({"runs", name}).output, "succeeded");
  check_contains(daemon.command({"tables", name}).output, name);
}

BOOST_AUTO_TEST_CASE(what_does_not_exist_is_404) {
  const RunningDaemon daemon("tables: {orders: {}}\njobs:\n" + job("revenue", succeeds, "table_names: [orders]"));
  for (const char* path : {"/v1/tables/ordres", "/v1/tables/ordres/commits"}) {
    check_refused(daemon.get(path), 404, R"(Did you mean "orders"?)");
  }
  check_refused(daemon.post("/v1/tables/ordres/reset"), 404, "no table");
  for (const char* path : {"/v1/jobs/revenu", "/v1/runs?job=revenu"}) {
    check_refused(daemon.get(path), 404, R"(Did you mean "revenue"?)");
  }
  for (const std::string action : {"pause", "resume", "runs"}) {
    check_refused(daemon.post("/v1/jobs/revenu/" + action), 404, "no job");
  }
  for (const std::string rest : {"", "/log", "/commits"})
    check_refused(daemon.get("/v1/runs/tc-0" + rest), 404, "no run");
  for (const std::string action : {"retry", "cancel", "resolve"}) {
    check_refused(daemon.post("/v1/runs/tc-0/" + action, R"({"state": "failed"})"), 404, "no run");
  }
  for (const char* path : {"/v1/commit", "/v1/jobs/revenue/pause/now"}) {
    check_refused(daemon.post(path), 404, "no route");
  }
  check_refused(daemon.post("/v1/feeds/other"), 404, "no feed");
}

BOOST_AUTO_TEST_CASE(the_wrong_method_is_405_and_does_nothing) {
  const RunningDaemon daemon(routed_job);
  for (const char* path :
       {"/v1/commits", "/v1/tables/t/reset", "/v1/jobs/j/resume", "/v1/jobs/j/pause", "/v1/jobs/j/runs",
        "/v1/runs/k/retry", "/v1/runs/k/cancel", "/v1/runs/k/resolve", "/v1/reload", "/v1/backup"}) {
    const Answer answer = daemon.get(path);
    check_refused(answer, 405, "takes POST");
    BOOST_TEST(header_of(answer, "allow") == "POST");
  }
  for (const char* path : {"/healthz", "/v1/tables", "/v1/tables/t", "/v1/tables/t/commits", "/v1/jobs", "/v1/jobs/j",
                           "/v1/runs", "/v1/runs/k", "/v1/runs/k/log", "/v1/runs/k/commits", "/v1/alerts"}) {
    check_refused(daemon.post(path), 405, "takes GET");
  }
  BOOST_TEST(at(daemon.get_json("/v1/jobs/j"), "/state") == "idle");
  BOOST_TEST(at(daemon.get_json("/healthz"), "/status") == "ok");
}

BOOST_AUTO_TEST_CASE(a_backup_needs_an_absolute_path) {
  const RunningDaemon daemon(routed_job);
  check_refused(daemon.post("/v1/backup", R"({"directory": "copy"})"), 400, "absolute");
  const std::string folder = daemon.folder() / "copy";
  BOOST_TEST(at(daemon.post_json("/v1/backup", R"({"directory": ")" + folder + "\"}"), "/directory") == folder);
  BOOST_TEST(!std::filesystem::is_empty(folder));
}

BOOST_AUTO_TEST_CASE(a_foreign_host_or_origin_is_403) {
  const RunningDaemon daemon(routed_job);
  const auto send = [&](const char* header, const std::string& value) {
    return daemon.post("/v1/commits", R"({"table": "t", "version": 1})", {{header, value}});
  };
  for (const char* host : {"site.invalid", "localhost.site.invalid", "127.0.0.1.site.invalid:8470"}) {
    check_refused(send("Host", host), 403, "Host");
  }
  for (const char* origin : {"http://site.invalid", "null", "http://127.0.0.1:1"}) {
    check_refused(send("Origin", origin), 403, "Origin");
  }
  BOOST_TEST(at(daemon.get_json("/v1/tables/t"), "/version") == "-1");
  BOOST_TEST(send("Origin", daemon.url()).status == 200U);
  for (const char* host : {"localhost", "[::1]"}) {
    BOOST_TEST(send("Host", fmt::format("{}:{}", host, daemon.port())).status == 200U);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
