// The routes behind the web page, the metrics, and the API's description. scripts/browser-test checks the page itself.

#include <set>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/json/serialize.hpp>
#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "http/api/api.h"
#include "tests/support/daemon.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

std::string job(std::string_view name, std::string_view tables, std::string_view keys = "run: {command: 'true'}") {
  return fmt::format("  {}: {{trigger: {{table_update: {{table_names: [{}], condition: ALL_UPDATED}}}}, {}}}\n", name,
                     tables, keys);
}

std::string writing(std::string_view table) { return fmt::format("writes: [{}], run: {{command: 'true'}}", table); }

const std::string header = "tables: {t: {}, u: {}, v: {}, w: {}}\njobs:\n";
const std::string mixed_jobs =
    header + job("a_idle", "u") + job("b_waits", "t, u") + job("c_paused", "u") +
    job("D_Fails", "t", "max_retries: 1, min_retry_interval_millis: 1, run: {command: 'false'}") + job("e_error", "v") +
    job("f_idle", "t");

// One job in each of five states, and a second idle one.
struct MixedDaemon : TestDaemon {
  MixedDaemon() : TestDaemon(mixed_jobs) {
    start();
    commit("t", 1);
    commit("t", 1);
    commit("v", 1);
    wait_for_run("e_error", 0, "succeeded");
    post_json("/v1/commits", R"({"table": "v", "event": "drop", "id": "x"})");
    post_json("/v1/jobs/c_paused/pause");
    wait_for_run("D_Fails", 0, "failed");
    wait_for_run("f_idle", 0, "succeeded");
    // Asking a job itself would bring the board up to date, and so hide a step that it had missed.
    wait_until("the drop is counted", [&] { return get_json("/v1/summary").at("jobs").at("error") == 1; });
  }
};

std::string names_in(const json::value& reply) {
  std::string names;
  for (const auto& item : reply.at("jobs").as_array()) {
    names += (names.empty() ? "" : " ") + std::string(item.at("name").as_string());
  }
  return names;
}

std::string pages_of(const TestDaemon& daemon, const std::string& query) {
  std::string pages;
  for (std::string token;; pages += " | ") {
    const json::value page = daemon.get_json(fmt::format("/v1/jobs?limit=2&{}&page_token={}", query, token));
    pages += names_in(page);
    if (page.at("next_page_token").is_null()) return pages;
    token = page.at("next_page_token").as_string();
  }
}

std::string header_of(const Answer& answer, std::string_view name) {
  const auto found = std::ranges::find(answer.headers, name, &Headers::value_type::first);
  return found == answer.headers.end() ? "" : found->second;
}

double metric(const TestDaemon& daemon, const std::string& series) {
  const std::string text = daemon.get("/metrics").body;
  const std::string start = "\ntablecue_" + series + " ";
  BOOST_TEST_REQUIRE(contains(text, start), series);
  return std::stod(text.substr(text.find(start) + start.size()));
}

void check_refused(const Answer& answer, unsigned status, std::string_view part) {
  BOOST_TEST(answer.status == status);
  BOOST_TEST(contains(answer.error_message(), part), answer.body);
}

BOOST_AUTO_TEST_CASE(jobs_are_counted_sorted_and_searched) {
  const MixedDaemon daemon;
  BOOST_TEST(json::serialize(daemon.get_json("/v1/summary").at("jobs")) ==
             R"({"error":1,"blocked":0,"failed":1,"running":0,"waiting":1,"paused":1,"idle":2})");
  BOOST_TEST(pages_of(daemon, "order=worst") == "e_error D_Fails | b_waits c_paused | a_idle f_idle");
  BOOST_TEST(pages_of(daemon, "order=name") == "D_Fails a_idle | b_waits c_paused | e_error f_idle");
  BOOST_TEST(pages_of(daemon, "state=IDLE") == "a_idle f_idle");
  BOOST_TEST(pages_of(daemon, "search=D") == "D_Fails a_idle | c_paused f_idle");
  BOOST_TEST(pages_of(daemon, "search=f&order=worst&state=idle") == "f_idle");
  BOOST_TEST(pages_of(daemon, "search=nothing").empty());
  check_refused(daemon.get("/v1/jobs?order=best"), 400, "name or worst");
  check_refused(daemon.get("/v1/jobs?state=done"), 400, "Give error, blocked");
  for (const std::string token : {"nonsense", "961", "61", "0zz"}) {
    check_refused(daemon.get("/v1/jobs?order=worst&page_token=" + token), 400, "page_token");
  }
}

BOOST_AUTO_TEST_CASE(the_counts_follow_a_reload_and_a_restart) {
  MixedDaemon daemon;
  daemon.write_config(header + job("renamed", "u", "renamed_from: c_paused, run: {command: 'true'}") +
                      job("b_waits", "t, u") + job("added", "w"));
  daemon.post_json("/v1/reload");
  for (int round = 0; round < 2; ++round) {
    BOOST_TEST(json::serialize(daemon.get_json("/v1/summary").at("jobs")) ==
               R"({"error":0,"blocked":0,"failed":0,"running":0,"waiting":1,"paused":1,"idle":1})");
    BOOST_TEST(pages_of(daemon, "order=worst") == "b_waits renamed | added");
    check_refused(daemon.get("/v1/graph?job=a_idle"), 404, "was removed");
    daemon.kill();
    daemon.start();
  }
}

BOOST_AUTO_TEST_CASE(metrics_count_what_happened) {
  const MixedDaemon daemon;
  BOOST_TEST(metric(daemon, R"(jobs{state="idle"})") == 2);
  BOOST_TEST(metric(daemon, R"(commits_total{result="accepted"})") == 3);
  BOOST_TEST(metric(daemon, R"(commits_total{result="duplicate"})") == 1);
  BOOST_TEST(metric(daemon, "attempts_started_total") == 4);
  BOOST_TEST(metric(daemon, R"(attempts_ended_total{outcome="succeeded"})") == 2);
  BOOST_TEST(metric(daemon, R"(attempts_ended_total{outcome="retried"})") == 1);
  BOOST_TEST(metric(daemon, R"(attempts_ended_total{outcome="failed"})") == 1);
  BOOST_TEST(metric(daemon, "run_duration_seconds_count") == 3);
  BOOST_TEST(metric(daemon, "alerts_raised_total") == 2);
  BOOST_TEST(!contains(daemon.get("/metrics").body, "D_Fails"));

  daemon.post_json("/v1/feeds/s3", "not JSON");
  BOOST_TEST(metric(daemon, R"(feed_events_total{result="rejected"})") == 1);

  daemon.write_config("jobs: 7");
  BOOST_TEST(daemon.post("/v1/reload").status == 400U);
  BOOST_TEST(metric(daemon, "last_reload_failed") == 1);
  daemon.write_config(mixed_jobs);
  daemon.post_json("/v1/reload");
  BOOST_TEST(metric(daemon, "last_reload_failed") == 0);
}

BOOST_AUTO_TEST_CASE(metrics_time_stored_commits_and_count_refusals) {
  TestDaemon daemon(header + job("j", "t"));
  daemon.start();
  BOOST_TEST(metric(daemon, R"(http_errors_total{status="400"})") == 0);
  daemon.commit("t", 1);
  daemon.post_json("/v1/feeds/cloudevents", R"({"specversion": "1.0", "id": "a", "source": "s", "type": "commit",
                                                "data": {"table": "t", "version": 2}})");
  BOOST_TEST(metric(daemon, R"(feed_events_total{result="accepted"})") == 1);
  daemon.post_json("/v1/feeds/s3", "not JSON");
  BOOST_TEST(daemon.post("/v1/commits", "not JSON").status == 400U);
  BOOST_TEST(daemon.get("/v1/jobs/nothing").status == 404U);
  BOOST_TEST(daemon.get("/v1/jobs/" + std::string(20'000, 'x')).status == 431U);  // It never reaches a route.

  BOOST_TEST(metric(daemon, "commit_latency_seconds_count") == 2);
  BOOST_TEST(metric(daemon, "commit_latency_seconds_sum") > 0);
  for (const int status : {400, 404, 431}) {
    BOOST_TEST(metric(daemon, fmt::format(R"(http_errors_total{{status="{}"}})", status)) == 1, status);
  }
}

BOOST_AUTO_TEST_CASE(a_log_is_read_from_an_offset_while_it_grows) {
  TestDaemon daemon(header +
                    job("j", "t", "run: {command: 'echo one; until [ -e go ]; do sleep 0.02; done; echo two'}"));
  daemon.start();
  daemon.commit("t", 1);
  const std::string path =
      fmt::format("/v1/runs/{}/log", daemon.wait_for_run("j", 0, "running").at("key").as_string().c_str());
  wait_until("the first line", [&] { return daemon.get(path + "?offset=0").body == "one\n"; });
  BOOST_TEST(header_of(daemon.get(path), "tablecue-next-offset") == "4");
  BOOST_TEST(header_of(daemon.get(path), "tablecue-attempt") == "1");
  BOOST_TEST(daemon.get(path + "?offset=4").body.empty());
  BOOST_TEST(metric(daemon, R"(runs{state="running"})") == 1);
  BOOST_TEST(metric(daemon, "longest_running_seconds") > 0);

  write_file(daemon.folder() / "go", "");
  daemon.wait_for_run("j", 0, "succeeded");
  BOOST_TEST(daemon.get(path + "?offset=4").body == "two\n");
  BOOST_TEST(daemon.get(path + "?offset=99").body.empty());
  BOOST_TEST(header_of(daemon.get(path + "?offset=99"), "tablecue-next-offset") == "8");
  BOOST_TEST(metric(daemon, R"(runs{state="running"})") == 0);
  check_refused(daemon.get(path + "?offset=-1"), 400, "offset");
}

BOOST_AUTO_TEST_CASE(the_graph_follows_reads_and_writes) {
  TestDaemon daemon(header + job("first", "t", writing("u")) + job("second", "u", writing("v")) + job("third", "v") +
                    job("sibling", "t") + job("apart", "w"));
  daemon.start();
  const json::value whole = daemon.get_json("/v1/graph");
  BOOST_TEST(names_in(whole) == "apart first second sibling third");
  BOOST_TEST(json::serialize(whole.at("jobs").at(1)) ==
             R"({"name":"first","state":"idle","problems":[],"watches":["t"],"requires":[],"writes":["u"]})");
  BOOST_TEST(!whole.at("truncated").as_bool());
  BOOST_TEST(names_in(daemon.get_json("/v1/graph?job=third")) == "first second third");
  BOOST_TEST(names_in(daemon.get_json("/v1/graph?table=T")) == "first second sibling third");
  check_refused(daemon.get("/v1/graph?job=thrid"), 404, "Did you mean");
  check_refused(daemon.get("/v1/graph?table=nothing"), 404, "no table");
  check_refused(daemon.get("/v1/graph?table=t&job=first"), 400, "not both");
}

BOOST_AUTO_TEST_CASE(a_large_graph_is_cut_short) {
  std::string config = header + job("worst", "u");
  for (int number = 0; number < 100; ++number) config += job(fmt::format("j{}", number), "t");
  TestDaemon daemon(config);
  daemon.start();
  daemon.post_json("/v1/jobs/worst/pause");
  BOOST_TEST(names_in(daemon.get_json("/v1/graph")) == "worst");
  BOOST_TEST(daemon.get_json("/v1/graph").at("truncated").as_bool());
  BOOST_TEST(daemon.get_json("/v1/graph?table=t").at("jobs").as_array().size() == 60U);
  BOOST_TEST(daemon.get_json("/v1/graph?table=t").at("truncated").as_bool());
}

BOOST_AUTO_TEST_CASE(only_the_page_needs_no_token) {
  TestDaemon daemon("auth: {tokens: [{token: hush-read, scope: read}]}\n" + header + job("j", "t"));
  daemon.start();
  BOOST_TEST(daemon.get("/").body == read_file(source_path("http/web/index.html")));
  BOOST_TEST(contains(header_of(daemon.get("/"), "content-security-policy"), "default-src 'none'"));
  BOOST_TEST(daemon.get("/static/main.js").body == read_file(source_path("http/web/static/main.js")));
  check_refused(daemon.get("/static/nothing.js"), 404, "no file");
  for (const char* path : {"/metrics", "/openapi.json", "/v1/summary", "/v1/graph", "/v1/jobs?order=worst"}) {
    BOOST_TEST(daemon.get(path).status == 401U, path);
  }
}

BOOST_AUTO_TEST_CASE(the_description_has_every_route_and_no_other) {
  TestDaemon daemon(header + job("j", "t"));
  daemon.start();
  const json::value description = daemon.get_json("/openapi.json");
  std::set<std::string> described;
  for (const auto& item : description.at("paths").as_object()) {
    std::string path(item.key());
    for (std::size_t at = 0; (at = path.find('{')) != std::string::npos;)
      path.replace(at, path.find('}') - at + 1, "*");
    for (const auto& operation : item.value().as_object()) {
      described.insert(boost::to_upper_copy(std::string(operation.key())) + " " + path);
    }
  }
  for (const std::string& route : route_names()) BOOST_TEST(described.erase(route) == 1U, route + " is not described");
  for (const std::string& route : described) BOOST_ERROR(route + " does not exist");
}

}  // namespace
}  // namespace tablecue::testing
