// POST /v1/commits and POST /v1/feeds/s3.

#include <sstream>

#include <boost/json/parse.hpp>
#include <boost/test/unit_test.hpp>

#include "fixture.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

const std::string job_on_t = tables_then_jobs + job("j", succeeds);
const std::string one_accepted = "accepted 1, duplicates 0, unwatched 0";
const std::string one_duplicate = "accepted 0, duplicates 1, unwatched 0";

std::string send(const TestDaemon& daemon, std::string body, Headers headers = {}) {
  return tally_of(daemon.post("/v1/commits", std::move(body), std::move(headers)));
}

std::string commit_lines(int count) {
  std::string lines;
  for (int version = 0; version < count; ++version)
    lines += fmt::format("{{\"table\":\"t\",\"version\":{}}}\n", version);
  return lines;
}

std::string gzip(const std::string& plain) {
  const TemporaryFolder folder;
  write_file(folder / "body", plain);
  return run_program({"gzip", "--stdout", folder / "body"}).output;
}

// Sends the captured requests whose step `is_wanted`, with their own headers. Returns how many events were accepted.
int replay_minio(const TestDaemon& daemon, const std::function<bool(const std::string&)>& is_wanted) {
  int accepted = 0;
  std::istringstream capture(read_file(source_path("tests/data/minio-delta.jsonl")));
  for (std::string line; std::getline(capture, line);) {
    const json::value request = json::parse(line);
    if (!is_wanted(at(request, "/step"))) continue;
    Headers headers;
    for (const auto& [name, value] : request.at("headers").as_object()) {
      if (name != "Content-Length") headers.emplace_back(name, at(value, ""));
    }
    const Answer answer = daemon.post("/v1/feeds/s3", at(request, "/body"), headers);
    BOOST_REQUIRE_MESSAGE(answer.status == 200, answer.body);
    accepted += std::stoi(at(answer.json(), "/accepted"));
  }
  return accepted;
}

BOOST_AUTO_TEST_SUITE(intake)

BOOST_AUTO_TEST_CASE(minio_traffic_for_a_delta_table_runs_the_job_once_in_each_life) {
  RunningDaemon daemon("tables: {orders: {location: 's3://lake/sales/orders', format: delta}}\njobs:\n" +
                       job("j", shell("echo $TABLECUE_RUN_KEY >> starts"), "table_names: [orders]"));
  daemon.post_json("/v1/jobs/j/pause");
  BOOST_TEST(replay_minio(daemon, [](const std::string& step) { return step != "drop" && step != "recreate"; }) == 12);
  BOOST_TEST(daemon.runs("j").empty());
  daemon.post_json("/v1/jobs/j/resume");
  BOOST_TEST(ranges_of(daemon.wait_for_run("j", 0, "succeeded")) == "orders -1..11");
  BOOST_TEST(daemon.runs("j").size() == 1U);

  replay_minio(daemon, [](const std::string& step) { return step == "drop"; });
  check_contains(at(daemon.wait_for_job("j", "error"), "/why"), "Table orders is dropped");
  BOOST_TEST(daemon.runs("j").size() == 1U);

  replay_minio(daemon, [](const std::string& step) { return step == "recreate"; });
  BOOST_TEST(ranges_of(daemon.wait_for_run("j", 1, "succeeded")) == "orders -1..0");
  daemon.wait_for_job("j", "idle");
  BOOST_TEST(each(daemon.get_json("/v1/alerts").at("alerts"), "/event") == "trigger_recovered trigger_error");

  const auto everything = [&] {
    std::string state = daemon.file("starts");
    for (const char* path : {"/v1/tables", "/v1/tables/orders/commits", "/v1/jobs", "/v1/runs", "/v1/alerts"}) {
      state += at(daemon.get_json(path), "");
    }
    return state;
  };
  const std::string before = everything();
  for (const bool restarts : {false, true}) {
    if (restarts) {
      daemon.kill();
      daemon.start();
    }
    BOOST_TEST(replay_minio(daemon, [](const std::string&) { return true; }) == 0);
    BOOST_TEST(everything() == before);
  }
  const json::array runs = daemon.runs("j");
  BOOST_TEST(runs.size() == 2U);
  BOOST_TEST(daemon.file("starts") == at(runs.at(0), "/key") + "\n" + at(runs.at(1), "/key") + "\n");
}

BOOST_AUTO_TEST_CASE(a_feed_counts_events_that_concern_no_table_as_ignored) {
  const RunningDaemon daemon(job_on_t);
  const json::value reply = daemon.post_json("/v1/feeds/s3", R"({"Records": [{"eventName": "ObjectCreated:Put",
      "s3": {"bucket": {"name": "other"}, "object": {"key": "a.csv", "sequencer": "01"}}}]})");
  BOOST_TEST(at(reply, "") == R"({"accepted":0,"duplicates":0,"unwatched":0,"ignored":1})");
}

BOOST_AUTO_TEST_CASE(counts_accepted_duplicate_and_unwatched_commits) {
  const RunningDaemon daemon(job_on_t);
  BOOST_TEST(send(daemon, R"({"table": "t", "version": 7, "id": null, "unknown": [1]})") == one_accepted);
  BOOST_TEST(send(daemon, R"([{"table": " `T` ", "version": "7"}, {"table": "t", "version": 7.0},
                              {"table": "u", "id": "a"}, {"table": "u", "id": "a"}, {"table": "x", "version": 3}])") ==
             "accepted 2, duplicates 3, unwatched 1");
  BOOST_TEST(send(daemon, R"({"table": "x", "version": 3})") == one_duplicate);
  BOOST_TEST(send(daemon, "[]") == "accepted 0, duplicates 0, unwatched 0");
  const json::value tables = daemon.get_json("/v1/tables").at("tables");
  BOOST_TEST(each(tables, "/name") == "t u x");
  BOOST_TEST(each(tables, "/version") == "7 -1 3");
  BOOST_TEST(each(tables, "/declared") == "true true false");
  daemon.wait_for_job("j", "idle");
  BOOST_TEST(daemon.runs("j").size() == 1U);
}

BOOST_AUTO_TEST_CASE(the_idempotency_key_is_the_id_of_a_single_object) {
  const RunningDaemon daemon(job_on_t);
  const Headers key{{"Idempotency-Key", "load-1"}};
  BOOST_TEST(send(daemon, R"({"table": "t"})", key) == one_accepted);
  BOOST_TEST(send(daemon, R"({"table": "t"})", key) == one_duplicate);
  BOOST_TEST(send(daemon, R"({"table": "t", "id": "load-1"})") == one_duplicate);
  const json::value run = daemon.wait_for_run("j", 0, "succeeded");
  BOOST_TEST(ranges_of(run) == "t null..null");
  BOOST_TEST(at(run, "/tables/t/id") == "load-1");
  BOOST_TEST(send(daemon, R"({"table": "t", "id": "own"})", key) == one_accepted);
  BOOST_TEST(at(daemon.wait_for_run("j", 1, "succeeded"), "/tables/t/from_id") == "load-1");
  check_refused(daemon.post("/v1/commits", R"([{"table": "t"}, {"table": "u"}])", key), 400, "both missing");
}

BOOST_AUTO_TEST_CASE(a_refused_request_names_its_cause_and_stores_nothing) {
  const RunningDaemon daemon(job_on_t);
  const std::string good = R"({"table": "t", "version": 1})";
  const auto after_good = [&](const std::string& item) {
    return daemon.post("/v1/commits", good + "\n" + R"({"table": "x", "version": 1})" + "\n" + item);
  };
  const std::string long_name(1025, 'n');
  for (const auto& [item, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"version": 2})", R"("table" is missing)"},
           {R"({"table": "t"})", R"("version" and "id" are both missing)"},
           {R"({"table": "t", "version": -1})", R"("version" is -1)"},
           {R"({"table": "t", "version": 1.5})", R"("version" is 1.5)"},
           {R"({"table": "t", "version": 9223372036854775808})", R"("version" is)"},
           {R"({"table": "t", "event": "drop"})", R"("id" is missing)"},
           {R"({"table": "t", "id": "a", "event": "vanish"})", R"("event" is)"},
           {R"({"table": "t", "version": 2, "data_change": "no"})", R"("data_change" is)"},
           {R"({"table": "t", "version": 2, "timestamp": "noon"})", R"("timestamp" is)"},
           {R"({"table": "t", "version": 2, "partitions": 1})", R"("partitions" is)"},
           {R"({"version": 2, "table": ")" + long_name + "\"}", "1024 bytes"},
           {R"({"table": "t", "version": 2, "a": )" + std::string(65, '[') + std::string(65, ']') + "}", "than 64"},
           {R"({"table": "t", "version": 2)", "cut short"},
           {"7", "Write an object"}}) {
    const Answer answer = after_good(item);
    check_refused(answer, 400, cause);
    check_contains(answer.body, "item 3");
  }
  check_refused(daemon.post("/v1/commits"), 400, "empty");
  check_refused(daemon.post("/v1/commits", good, {{"Content-Encoding", "gzip"}}), 400, "gzip");
  check_refused(daemon.post("/v1/commits", commit_lines(10'001)), 413, "10000 items");
  const std::string padded = good + std::string(std::size_t{16} << 20, ' ');
  check_refused(daemon.post("/v1/commits", padded), 413, "16 MiB");
  check_refused(daemon.post("/v1/commits", gzip(padded), {{"Content-Encoding", "gzip"}}), 413, "after gunzip");

  BOOST_TEST(each(daemon.get_json("/v1/tables").at("tables"), "/version") == "-1 -1");
  BOOST_TEST(daemon.runs("j").empty());
  BOOST_TEST(send(daemon, commit_lines(10'000)) == "accepted 10000, duplicates 0, unwatched 0");
  BOOST_TEST(ranges_of(daemon.wait_for_run("j", 0, "succeeded")) == "t -1..9999");
}

BOOST_AUTO_TEST_CASE(takes_bodies_as_curl_and_editors_make_them) {
  const RunningDaemon daemon(job_on_t);
  int version = 0;
  const auto next = [&] { return fmt::format(R"({{"table": "t", "version": {}}})", ++version); };
  const auto from_file = [&](const std::string& body) {
    write_file(daemon.folder() / "body", body);
    return "@" + (daemon.folder() / "body").string();
  };
  const auto curl = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {"curl", "--disable", "--noproxy", "*", "-sSv", daemon.url() + "/v1/commits"});
    const Finished finished = run_program(words);
    BOOST_TEST(finished.output == "{\"accepted\":1,\"duplicates\":0,\"unwatched\":0}\n");
    return finished.errors;
  };
  curl({"-d", next()});
  curl({"--json", next()});
  curl({"--http1.0", "-d", next()});
  curl({"-H", "Content-Type: text/plain", "--data-binary", from_file("\uFEFF" + next() + "\r\n\r\n")});
  curl({"-H", "Transfer-Encoding: chunked", "--data-binary", from_file(next())});
  curl({"-H", "Content-Encoding: gzip", "--data-binary", from_file(gzip(next()))});
  check_contains(curl({"-H", "Expect: 100-continue", "-d", next()}), "HTTP/1.1 100 Continue");
  const std::string pretty = "[\r\n  {\r\n    \"table\": \"t\",\r\n    \"version\": 8\r\n  }\r\n]\r\n";
  curl({"--data-binary", from_file(pretty)});
  BOOST_TEST(each(daemon.get_json("/v1/tables/t/commits").at("commits"), "/version") == "8 7 6 5 4 3 2 1");
}

BOOST_AUTO_TEST_CASE(a_nearly_full_disk_refuses_commits_until_there_is_room) {
  RunningDaemon daemon("limits: {min_free_disk_mb: 1000000000}\n" + job_on_t);
  const std::string commit = R"({"table": "t", "version": 1})";
  const std::string event = R"({"specversion": "1.0", "id": "e", "source": "/s", "type": "c", "data": )" + commit + "}";
  for (const auto& [path, body] : {std::pair{"/v1/commits", commit}, {"/v1/feeds/cloudevents", event}}) {
    const Answer answer = daemon.post(path, body);
    check_refused(answer, 503, "min_free_disk_mb");
    BOOST_TEST(std::stoi(header_of(answer, "retry-after")) > 0);
  }
  BOOST_TEST(at(daemon.get_json("/v1/tables/t"), "/version") == "-1");
  BOOST_TEST(daemon.stop() == 0);
  daemon.write_config(job_on_t);
  daemon.start();
  BOOST_TEST(send(daemon, commit) == one_accepted);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
