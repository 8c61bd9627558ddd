// `tablecue simulate` and POST /v1/simulate.

#include <boost/json/serialize.hpp>

#include "commands.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

const std::string leaves_a_mark = shell("echo ran >>marks");

std::string new_file(const TestDaemon& daemon, const std::string& text, std::string_view name = "new.yaml") {
  write_file(daemon.folder() / name, text);
  return daemon.folder() / name;
}

// `job` is an index into the report, which is in order of name.
json::value runs_of(const json::value& report, int job, std::string_view side = "simulated") {
  return report.at_pointer(fmt::format("/jobs/{}/{}/runs", job, side));
}

std::string all_ranges(const json::value& runs) {
  std::string ranges;
  for (const json::value& run : runs.as_array()) ranges += (ranges.empty() ? "" : "; ") + ranges_of(run);
  return ranges;
}

Answer post_config(const TestDaemon& daemon, const std::string& text) {
  return daemon.post("/v1/simulate", json::serialize(json::object{{"config", text}}));
}

std::string commit_at(std::string_view table, int version, std::string_view time) {
  return fmt::format(R"({{"table": "{}", "version": {}, "timestamp": "2026-01-01T{}Z"}})", table, version, time);
}

BOOST_AUTO_TEST_SUITE(simulate)

BOOST_AUTO_TEST_CASE(stored_commits_give_the_same_runs_or_those_of_new_rules) {
  const RunningDaemon daemon(tables_then_jobs + job("a", leaves_a_mark) + job("gone", succeeds, "table_names: [u]"));
  for (int version = 1; version <= 3; ++version) {
    daemon.commit("t", version);
    daemon.wait_for_run("a", version - 1, "succeeded");
  }
  daemon.post_json("/v1/tables/t/reset");
  daemon.commit("t", 1);
  daemon.wait_for_run("a", 3, "succeeded");

  const json::value same = json_of(daemon, {"simulate", "-c", daemon.config_file(), "--run-seconds", "0"});
  BOOST_TEST(all_ranges(runs_of(same, 0)) == "t -1..1; t 1..2; t 2..3; t -1..1");
  BOOST_TEST(all_ranges(runs_of(same, 0, "actual")) == all_ranges(runs_of(same, 0)));

  const std::string file = new_file(
      daemon,
      tables_then_jobs +
          job("b", leaves_a_mark + ", renamed_from: a", "table_names: [t], wait_after_last_change_seconds: 3600") +
          job("both", leaves_a_mark, "table_names: [t, u], condition: ALL_UPDATED"));
  const std::string text = output_of(daemon, {"simulate", "--config", file});
  for (const char* part : {"Replayed 4 commits", "b     4    1  ", "both  -    0  ", "gone  0    -  ", "t 3..3"}) {
    check_contains(text, part);
  }
  const json::value one = json_of(daemon, {"simulate", "-c", file, "--job", "b", "--limit", "1"});
  BOOST_TEST(each(one.at("jobs"), "/actual/count") == "4");
  BOOST_TEST(all_ranges(runs_of(one, 0, "actual")) == "t -1..1");
  BOOST_TEST(one.at_pointer("/jobs/0/run_seconds").to_number<double>() > 0);
  BOOST_TEST(at(json_of(daemon, {"simulate", "-c", file, "--since", "2999-01-01"}), "/commits") == "0");
  check_fails(daemon, {"simulate", "-c", file, "--job", "boht"}, 1, R"(Did you mean "both"?)");
  check_fails(daemon, {"simulate", "-c", file, "--since", "monday"}, 1, R"(since is "monday")");

  BOOST_TEST(daemon.file("marks") == "ran\nran\nran\nran\n");
  BOOST_TEST(daemon.runs("a").size() == 4U);
  daemon.commit("u", 1);
  wait_until("a later line is logged", [&] { return contains(daemon.log(), "job gone"); });
  BOOST_TEST(!contains(daemon.log(), "job b"));
}

BOOST_AUTO_TEST_CASE(a_chain_of_partitions_replays_with_each_announcement_once) {
  const RunningDaemon daemon(
      tables_then_jobs +
      job("head", succeeds + ", writes: [u], announce_writes: true", "table_names: [t], partition_by: day") +
      job("tail", succeeds, "table_names: [u], partition_by: day"));
  int version = 0;
  for (const std::string day : {"2026-01-01", "2026-01-02", "2026-01-01"}) {
    output_of(daemon, {"notify", "t", "--version", std::to_string(version), "--partition", "day=" + day});
    daemon.wait_for_run("tail", version++, "succeeded");
  }
  const json::value report = json_of(daemon, {"simulate", "-c", daemon.config_file(), "--run-seconds", "0"});
  BOOST_TEST(at(report, "/commits") == "3");
  for (const char* side : {"actual", "simulated"}) {
    BOOST_TEST(each(runs_of(report, 1, side), "/partition") == "2026-01-01 2026-01-02 2026-01-01");
    BOOST_TEST(each(runs_of(report, 1, side), "/revision") == "1 1 2");
  }
}

BOOST_AUTO_TEST_CASE(every_example_can_be_simulated) {
  check_on_every_example(RunningDaemon(tables_then_jobs), "simulate", "Replayed 0 commits");
}

BOOST_AUTO_TEST_CASE(a_table_that_was_read_replays_without_its_files) {
  const std::string config = "jobs: {j: {trigger: {file_arrival: {url: inbox}}, run: {command: 'true'}}}\n";
  TestDaemon daemon(config);
  write_file(daemon.folder() / "inbox/earlier.csv", "1\n");
  daemon.start();
  wait_until("the first read is over", [&] { return at(daemon.get_json("/v1/tables"), "/tables/0/id") != "null"; });
  const Words simulate{"simulate", "-c", daemon.config_file()};
  BOOST_TEST(at(json_of(daemon, simulate), "/jobs/0/simulated/count") == "0");

  write_file(daemon.folder() / "inbox/new.csv", "2\n");
  output_of(daemon, {"notify", "./inbox", "--id", "look"});
  const std::string id = at(daemon.wait_for_run("j", 0, "succeeded"), "/tables/.~1inbox/id");
  remove_all(daemon.folder() / "inbox");
  BOOST_TEST(each(runs_of(json_of(daemon, simulate), 0), "/tables/.~1inbox/id") == id);
}

BOOST_AUTO_TEST_CASE(a_delta_log_replays_with_its_history_its_partitions_and_its_absence) {
  TestDaemon daemon("tables: {t: {location: lake, poll_seconds: 0.05}}\njobs:\n" +
                    job("days", succeeds, "table_names: [t], partition_by: day") + job("whole", succeeds));
  const auto write_version = [&](int version, const std::string& table = "lake") {
    const std::string name = fmt::format("/_delta_log/{:020}.json", version);
    write_file(daemon.folder() / "next", read_file(source_path("tests/data/delta-orders" + name)));
    create_directories(daemon.folder() / (table + "/_delta_log"));
    rename(daemon.folder() / "next", daemon.folder() / (table + name));
  };
  const auto wait_for_runs = [&](std::size_t index) {
    for (const char* name : {"days", "whole"}) daemon.wait_for_run(name, index, "succeeded");
  };
  for (const int version : {0, 1, 2}) write_version(version);
  daemon.start();
  wait_until("the first read is over", [&] { return at(daemon.get_json("/v1/tables/t"), "/version") == "2"; });
  daemon.commit("t", 2);
  wait_for_runs(0);
  write_version(3);
  wait_for_runs(1);
  rename(daemon.folder() / "lake", daemon.folder() / "away");
  daemon.wait_for_job("whole", "error");
  write_version(4, "away");
  rename(daemon.folder() / "away", daemon.folder() / "lake");
  wait_for_runs(2);

  const json::value report = json_of(daemon, {"simulate", "-c", daemon.config_file(), "--run-seconds", "0"});
  for (const char* side : {"actual", "simulated"}) {
    BOOST_TEST(each(runs_of(report, 0, side), "/partition") == "2026-01-02 2026-01-02 2026-01-01", side);
    BOOST_TEST(all_ranges(runs_of(report, 1, side)) == "t -1..2; t 2..3; t 3..4", side);
  }
}

BOOST_AUTO_TEST_CASE(the_command_fills_in_includes_and_variables_on_its_own_side) {
  const RunningDaemon daemon(tables_then_jobs + job("j", succeeds));
  daemon.commit("u", 5);
  new_file(daemon,
           "jobs:\n  first: &base {trigger: {table_update: {table_names: ['${var.name}']}}, " + succeeds +
               "}\n  second: {<<: *base, max_concurrent_runs: '${env.SLOTS}'}\n",
           "jobs/more.yaml");
  const std::string file =
      new_file(daemon, "variables: {name: {default: t}}\ninclude: jobs/*.yaml\ntables: {t: {}, u: {}}\n");
  const Finished finished = run_program({built_path("tablecue"), "simulate", "-c", file, "--var", "name=u", "--json"},
                                        {{"TABLECUE_URL", daemon.url()}, {"SLOTS", "2"}});
  BOOST_REQUIRE_MESSAGE(finished.status == 0, finished.errors);
  const json::value report = json::parse(finished.output);
  BOOST_TEST(each(report.at("jobs"), "/name") == "first j second");
  BOOST_TEST(all_ranges(runs_of(report, 2)) == "u -1..5");
}

BOOST_AUTO_TEST_CASE(a_posted_configuration_gets_nothing_of_the_daemons_machine) {
  const RunningDaemon daemon(tables_then_jobs + job("j", succeeds), {{"PRIVATE", "t"}, {"BUNDLE_VAR_x", "t"}});
  const auto watching = [](const std::string& name) {
    return tables_then_jobs + job("j", succeeds, "table_names: [" + name + "]");
  };
  BOOST_TEST(post_config(daemon, "listen: 127.0.0.1:1\n" + watching("t")).status == 200U);
  check_refused(post_config(daemon, watching("'${env.PRIVATE}'")), 400, "cannot use variables");
  check_refused(post_config(daemon, watching(R"("\x24{env.PRIVATE}")")), 400, "cannot use variables");
  check_refused(post_config(daemon, "variables: {x: u}\n" + watching("'${var.x}'")), 400, "cannot use variables");
  check_refused(post_config(daemon, "include: " + daemon.config_file()), 400, "cannot include");
  check_refused(post_config(daemon, "<<: {include: '" + daemon.config_file() + "'}"), 400, "cannot include");
  check_refused(post_config(daemon, watching("nothing")), 400, R"(config: job "j": )");
  check_refused(post_config(daemon, "jobs: [1"), 400, "is not valid YAML");
  check_refused(daemon.post("/v1/simulate", "jobs: {}"), 400, "must be a JSON object");
  check_refused(daemon.post("/v1/simulate", "{}"), 400, "config is missing");
  check_refused(daemon.post("/v1/simulate", R"({"limit": -1})"), 400, "limit");
  check_refused(daemon.post("/v1/simulate", R"({"form": 1})"), 400, "unknown field");
}

BOOST_AUTO_TEST_CASE(too_much_work_is_refused) {
  const RunningDaemon daemon(tables_then_jobs + job("j", succeeds));
  std::string aliases = "x0: &x0 [" + std::string(1000, 'a') + "]\n";
  for (int level = 1; level < 30; ++level) aliases += fmt::format("x{0}: &x{0} [*x{1}, *x{1}]\n", level, level - 1);
  check_refused(post_config(daemon, aliases + "jobs: {j: {writes: *x29}}"), 400, "too much to simulate");

  std::string partitions = R"({"n": 0})";
  for (int count = 0; count < 200'000; ++count) partitions += fmt::format(R"(,{{"n": {}}})", count + 1);
  daemon.post_json("/v1/commits", R"({"table": "u", "version": 1, "partitions": [)" + partitions + "]}");
  check_refused(post_config(daemon, tables_then_jobs + job("j", succeeds)), 413, "more than 200000 commits");
}

BOOST_AUTO_TEST_CASE(a_file_is_replayed_by_its_timestamps_with_no_daemon) {
  const TestDaemon stopped(tables_then_jobs + job("busy", leaves_a_mark) +
                           job("quiet", leaves_a_mark, "table_names: [t], wait_after_last_change_seconds: 60"));
  const auto over = [&](const std::string& text) {
    return Words{"simulate",      "-c", stopped.config_file(), "--commits", new_file(stopped, text, "commits"),
                 "--run-seconds", "45"};
  };
  const Words words =
      over("\xef\xbb\xbf" + commit_at("t", 4, "10:00:00") + "\r\n\r\n" + commit_at("t", 1, "09:00:00") + "\r\n" +
           commit_at("T", 2, "09:00:20") + "\n" + commit_at("t", 3, "09:00:30") + "\n" + commit_at("t", 3, "09:30:00"));
  const json::value report = json_of(stopped, words);
  BOOST_TEST(each(runs_of(report, 0), "/created_at") ==
             "2026-01-01T09:00:00Z 2026-01-01T09:00:45Z 2026-01-01T10:00:00Z");
  BOOST_TEST(each(runs_of(report, 1), "/created_at") == "2026-01-01T09:01:30Z 2026-01-01T10:01:00Z");
  BOOST_TEST(all_ranges(runs_of(report, 1)) == "t -1..3; t 3..4");
  check_contains(output_of(stopped, words),
                 "quiet:\nTIME                      WOULD HAVE\n2026-01-01T09:01:30.000Z  t up to 3\n");
  BOOST_TEST(!exists(stopped.folder() / "marks"));
  BOOST_TEST(!exists(stopped.folder() / "data"));

  const std::string good = commit_at("t", 1, "09:00:00") + "\n";
  check_fails(stopped, over(good + R"({"table": "t", "version": 2})"), 1, R"(commits:2: "timestamp" is missing)");
  check_fails(stopped, over(good + "{"), 1, "commits:2: is cut short");
  check_fails(stopped, over(""), 1, "has no commit");
  check_fails(stopped, over(commit_at("other", 1, "09:00:00")), 1, "no commit to a table of the configuration");
  check_fails(stopped, {"simulate", "-c", stopped.config_file(), "--commits", stopped.folder() / "none"}, 1,
              "cannot be read");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
