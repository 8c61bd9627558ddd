// Runs of commands: what they are given, and what follows from how they end.

#include <csignal>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/test/unit_test.hpp>

#include "fixture.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

const std::string names_its_shim =
    shell("echo $PPID > shim$TABLECUE_ATTEMPT; echo attempt $TABLECUE_ATTEMPT >> starts; test -e go || sleep 600");

void kill_shim(const RunningDaemon& daemon, int attempt) {
  const pid_t shim = daemon.wait_for_pid(fmt::format("shim{}", attempt));
  daemon.wait_for_file("starts", fmt::format("attempt {}", attempt));
  BOOST_REQUIRE(read_file(fmt::format("/proc/{}/comm", shim)) == "tablecue-shim\n");
  kill(shim, SIGKILL);
}

BOOST_AUTO_TEST_SUITE(commands)

BOOST_AUTO_TEST_CASE(a_command_gets_the_document_and_its_variables) {
  const RunningDaemon daemon(
      tables_then_jobs + job("j",
                             "parameters: {p: 'v{{job.trigger.table_update.u.version}}'}, run: {env: {OWN: 'a b'}, "
                             "command: 'cat > input; cp $TABLECUE_RUN_FILE file; env > variables'}",
                             "table_names: [u, t]"),
      {{"TABLECUE_TOKEN", "hunter2"}, {"INHERITED", "yes"}});
  daemon.post_json("/v1/commits", R"([{"table": "u", "version": 2, "timestamp": 1767225600000},
                                      {"table": "t", "version": 4}])");
  BOOST_TEST(at(daemon.wait_for_run("j", 0, "succeeded"), "/updated_tables") == R"(["t","u"])");
  daemon.post_json("/v1/commits", R"({"table": "t", "version": 7, "timestamp": "2026-01-01T10:00:00+01:00"})");
  const std::string key = at(daemon.wait_for_run("j", 1, "succeeded"), "/key");

  BOOST_TEST((key.size() == 35 && key.starts_with("tc-") && key.find_first_not_of("0123456789abcdef", 3) == key.npos));
  const json::value expected = json::parse(R"({"key": ")" + key + R"(", "job": "j", "attempt": 1,
      "cause": "table_update", "updated_tables": ["t"],
      "tables": {"t": {"from_version": 4, "version": 7, "updated": true, "from_id": null, "id": null,
                       "commit_timestamp": "2026-01-01T09:00:00Z"},
                 "u": {"from_version": 2, "version": 2, "updated": false, "from_id": null, "id": null,
                       "commit_timestamp": "2026-01-01T00:00:00Z"}},
      "partition": null, "revision": 1, "window": null, "parameters": {"p": "v2"}})");
  BOOST_TEST(at(json::parse(daemon.file("input")), "") == at(expected, ""));
  BOOST_TEST(daemon.file("file") == daemon.file("input"));

  const std::string variables = "\n" + daemon.file("variables");
  for (const std::string& line : std::vector<std::string>{"TABLECUE_RUN_KEY=" + key, "TABLECUE_JOB=j",
                                                          "TABLECUE_ATTEMPT=1", R"(TABLECUE_UPDATED_TABLES=["t"])",
                                                          "TABLECUE_PARTITION=", "OWN=a b", "INHERITED=yes"}) {
    BOOST_CHECK_MESSAGE(contains(variables, "\n" + line + "\n"), "the environment lacks " << line);
  }
  BOOST_TEST(!contains(variables, "hunter2"));
}

BOOST_AUTO_TEST_CASE(references_become_arguments_and_stay_text) {
  const RunningDaemon daemon(tables_then_jobs + job("$(id); {{job.id}}",
                                                    "run: {command: [printf, '<%s>', '{{job.name}}', '{{other}}', "
                                                    "'{{job.trigger.table_update.updated_tables}}', "
                                                    "'{{job.trigger.table_update.t.from_version}} to "
                                                    "{{job.trigger.table_update.`T`.version}}']}"));
  daemon.commit("t", 3);
  const json::value run = daemon.wait_for_run("$(id); {{job.id}}", 0, "succeeded");
  BOOST_TEST(daemon.get(path_of(run, "/log")).body == R"(<$(id); {{job.id}}><{{other}}><["t"]><-1 to 3>)");
}

BOOST_AUTO_TEST_CASE(a_command_starts_in_its_folder_with_three_descriptors) {
  const RunningDaemon daemon(tables_then_jobs +
                             job("j", "run: {working_dir: work, command: 'ls /proc/$$/fd; pwd -P'}"));
  daemon.create("work/empty");
  daemon.commit("t", 1);
  BOOST_TEST(daemon.get(path_of(daemon.wait_for_run("j", 0, "succeeded"), "/log")).body ==
             "0\n1\n2\n" + canonical(daemon.folder() / "work").string() + "\n");
}

BOOST_AUTO_TEST_CASE(the_outcome_and_capped_output_are_kept) {
  const RunningDaemon daemon("limits: {max_log_mb: 0.01}\n" + tables_then_jobs +
                             job("exits", shell("echo out; echo error >&2; exit 3")) +
                             job("dies", shell("kill -KILL $$")) + job("missing", "run: {command: [./nothing]}") +
                             job("talks", shell("echo first; seq 100000; echo last")));
  daemon.commit("t", 1);
  const json::value exits = daemon.wait_for_run("exits", 0, "failed");
  BOOST_TEST(at(exits, "/exit_code") == "3");
  check_contains(daemon.get(path_of(exits, "/log")).body, "out\nerror\n");
  check_contains(at(daemon.wait_for_job("exits", "failed"), "/why"), at(exits, "/key"));
  BOOST_TEST(at(daemon.wait_for_run("dies", 0, "failed"), "/message") == "killed by SIGKILL");
  check_contains(at(daemon.wait_for_run("missing", 0, "failed"), "/message"), "./nothing");

  const json::value talks = daemon.wait_for_run("talks", 0, "succeeded");
  BOOST_TEST(at(talks, "/exit_code") == "0");
  const std::string log = daemon.get(path_of(talks, "/log")).body;
  BOOST_TEST((log.starts_with("first\n") && log.ends_with("last\n") && log.size() < 11'000));
  check_contains(log, "bytes left out");
}

BOOST_AUTO_TEST_CASE(retries_keep_the_key_and_range) {
  const RunningDaemon daemon(tables_then_jobs +
                             job("j", fails_until_fixed + ", max_retries: 2, min_retry_interval_millis: 10"));
  daemon.commit("t", 1);
  const json::value failed = daemon.wait_for_run("j", 0, "failed");
  BOOST_TEST(at(failed, "/attempt") == "3");
  BOOST_TEST(each(daemon.get_json("/v1/alerts").at("alerts"), "/event") == "run_failed");

  daemon.create("fixed");
  daemon.post_json(path_of(failed, "/retry"));
  const json::value run = daemon.wait_for_run("j", 0, "succeeded");
  BOOST_TEST(at(run, "/key") == at(failed, "/key"));
  BOOST_TEST(ranges_of(run) == "t -1..1");
  BOOST_TEST(daemon.file("starts") == "attempt 1\nattempt 2\nattempt 3\nattempt 4\n");
  BOOST_TEST(daemon.get(path_of(run, "/log")).body == "attempt 4\n");
  check_contains(daemon.get(path_of(run, "/log?attempt=2")).body, "attempt 2\n");
  check_refused(daemon.get(path_of(run, "/log?attempt=5")), 404, "no attempt 5");
  check_refused(daemon.post(path_of(run, "/retry")), 409, "has succeeded");
}

BOOST_AUTO_TEST_CASE(between_retries_a_run_is_queued_and_holds_its_slot) {
  const RunningDaemon daemon(tables_then_jobs +
                             job("j", fails_until_fixed + ", max_retries: -1, min_retry_interval_millis: 3600000"));
  daemon.commit("t", 1);
  wait_until("a retry is due", [&] { return contains(at(daemon.get_json("/v1/jobs/j"), "/why"), "starts attempt 2"); });
  daemon.commit("t", 2);
  BOOST_TEST(each(daemon.runs("j"), "/state") == "queued");
  const json::value run = daemon.runs("j").at(0);
  check_contains(daemon.get(path_of(run, "/log")).body, "attempt 1\n");
  daemon.create("fixed");
  BOOST_TEST(at(daemon.post_json(path_of(run, "/cancel")), "/state") == "cancelled");
  BOOST_TEST(ranges_of(daemon.wait_for_run("j", 1, "succeeded")) == "t -1..2");
}

BOOST_AUTO_TEST_CASE(a_timeout_fails_the_run) {
  const RunningDaemon daemon(tables_then_jobs + job("j", shell("sleep 600") + ", timeout_seconds: 0.1"));
  daemon.commit("t", 1);
  check_contains(at(daemon.wait_for_run("j", 0, "failed"), "/message"), "timed out after 0.1 s");
}

BOOST_AUTO_TEST_CASE(cancel_ends_the_whole_group_with_term_then_kill) {
  const RunningDaemon daemon(tables_then_jobs + job("j", "run: {command: [sh, script]}"));
  write_file(daemon.folder() / "script", R"(trap 'echo TERM > signal; exit' TERM
      sh -c 'trap "" TERM; echo $$ > child; exec sleep 600' &
      wait)");
  daemon.commit("t", 1);
  const pid_t child = daemon.wait_for_pid("child");
  const json::value run = daemon.wait_for_run("j", 0, "running");
  check_refused(daemon.post(path_of(run, "/retry")), 409, "still running");
  check_refused(daemon.post(path_of(run, "/resolve"), R"({"state": "failed"})"), 409, "waits for no callback");
  BOOST_TEST(at(daemon.post_json(path_of(run, "/cancel")), "/cancel_requested") == "true");
  daemon.wait_for_run("j", 0, "cancelled");
  BOOST_TEST(daemon.file("signal") == "TERM\n");
  wait_for_end(child);
  BOOST_TEST(at(daemon.post_json(path_of(run, "/cancel")), "/state") == "cancelled");
}

BOOST_AUTO_TEST_CASE(what_arrives_during_a_run_makes_one_more) {
  const RunningDaemon daemon(tables_then_jobs + job("j", waits_for_go));
  daemon.commit("t", 1);
  daemon.wait_for_run("j", 0, "running");
  for (const int version : {2, 4, 3}) daemon.commit("t", version);
  daemon.create("go");
  BOOST_TEST(ranges_of(daemon.wait_for_run("j", 1, "succeeded")) == "t 1..4");
  daemon.wait_for_job("j", "idle");
  BOOST_TEST(daemon.runs("j").size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_failed_run_is_folded_into_the_next) {
  const RunningDaemon daemon(tables_then_jobs + job("j", fails_until_fixed, "table_names: [t, u]"));
  daemon.commit("t", 1);
  const json::value failed = daemon.wait_for_run("j", 0, "failed");
  daemon.create("fixed");
  daemon.commit("u", 5);
  const json::value next = daemon.wait_for_run("j", 1, "succeeded");
  BOOST_TEST(ranges_of(next) == "t -1..1, u -1..5");
  BOOST_TEST(at(next, "/updated_tables") == R"(["t","u"])");
  BOOST_TEST(at(daemon.get_json(path_of(failed)), "/covered_by") == at(next, "/key"));
  check_refused(daemon.post(path_of(failed, "/retry")), 409, at(next, "/key"));
  check_refused(daemon.post(path_of(failed, "/cancel")), 409, "already ended");
}

BOOST_AUTO_TEST_CASE(depends_on_past_blocks_until_a_retry_or_a_ruling) {
  const std::string config = tables_then_jobs + job("j", fails_until_fixed + ", depends_on_past: true");
  for (const char* action : {"/retry", "/resolve"}) {
    const RunningDaemon daemon(config);
    daemon.commit("t", 1);
    const json::value failed = daemon.wait_for_run("j", 0, "failed");
    daemon.create("fixed");
    daemon.commit("t", 2);
    BOOST_TEST(at(daemon.wait_for_job("j", "blocked"), "/blocked_by") == at(failed, "/key"));
    check_refused(daemon.post("/v1/jobs/j/runs"), 409, "blocked");
    BOOST_TEST(daemon.runs("j").size() == 1U);
    daemon.post_json(path_of(failed, action), R"({"state": "succeeded"})");
    BOOST_TEST(ranges_of(daemon.wait_for_run("j", 1, "succeeded")) == "t 1..2");
    BOOST_TEST(each(daemon.runs("j"), "/state") == "succeeded succeeded");
  }
}

BOOST_AUTO_TEST_CASE(a_command_outlives_the_daemon_and_is_adopted) {
  for (const int signal : {SIGKILL, SIGTERM}) {
    RunningDaemon daemon(tables_then_jobs + job("j", waits_for_go));
    daemon.commit("t", 1);
    daemon.wait_for_run("j", 0, "running");
    daemon.process().signal(signal);
    BOOST_TEST(daemon.process().wait() == (signal == SIGTERM ? 0 : 128 + SIGKILL));
    daemon.start();
    BOOST_TEST(each(daemon.runs("j"), "/state") == "running");
    daemon.create("go");
    BOOST_TEST(daemon.get(path_of(daemon.wait_for_run("j", 0, "succeeded"), "/log")).body == "attempt 1\ndone\n");
    BOOST_TEST(daemon.file("starts") == "attempt 1\n");
  }
}

BOOST_AUTO_TEST_CASE(an_end_while_the_daemon_is_away_is_found) {
  RunningDaemon daemon(tables_then_jobs +
                       job("j", shell("echo $PPID >> shim; until test -e go; do sleep 0.02; done; exit 4")));
  daemon.commit("t", 1);
  const pid_t shim = daemon.wait_for_pid("shim");
  daemon.kill();
  daemon.create("go");
  wait_for_end(shim);
  daemon.start();
  BOOST_TEST(at(daemon.wait_for_run("j", 0, "failed"), "/exit_code") == "4");
  BOOST_TEST(daemon.file("shim") == fmt::format("{}\n", shim));
}

BOOST_AUTO_TEST_CASE(a_command_whose_files_are_all_removed_is_not_started_again) {
  RunningDaemon daemon(tables_then_jobs + job("j", names_its_shim));
  daemon.commit("t", 1);
  daemon.wait_for_run("j", 0, "running");
  daemon.stop();
  kill_shim(daemon, 1);
  wait_for_end(daemon.wait_for_pid("shim1"));
  for (const char* folder : {"data/attempts", "data/logs"}) std::filesystem::remove_all(daemon.folder() / folder);
  daemon.start();
  BOOST_TEST(
      at(daemon.wait_for_run("j", 0, "unknown"), "/message") ==
      "the command may have begun, but its files in attempts/ were removed; what still ran of the command was ended");
  BOOST_TEST(daemon.file("starts") == "attempt 1\n");
}

BOOST_AUTO_TEST_CASE(a_job_on_ten_thousand_tables_starts_and_gets_them_all) {
  std::string tables;
  std::string names;
  json::array commits;
  for (int number = 0; number < 10'000; ++number) {
    const std::string name = fmt::format("main.warehouse.t{}", number);
    tables += name + ": {}, ";
    names += name + ", ";
    commits.push_back(json::object{{"table", name}, {"version", 1}});
  }
  tables = "tables: {" + tables + "}\n";
  const RunningDaemon daemon(tables);
  daemon.post_json("/v1/commits", json::serialize(commits));
  daemon.reload(tables + "jobs:\n" + job("j", shell("cat > input"), "table_names: [" + names + "]"));
  daemon.post_json("/v1/jobs/j/runs", R"({"full": true})");
  daemon.wait_for_run("j", 0, "succeeded");
  BOOST_TEST(json::parse(daemon.file("input")).at("updated_tables").as_array().size() == commits.size());
}

BOOST_AUTO_TEST_CASE(a_run_whose_shim_dies_is_unknown_and_blocks_its_job) {
  const RunningDaemon daemon(tables_then_jobs + job("j", names_its_shim + ", max_retries: 3"));
  daemon.commit("t", 1);
  kill_shim(daemon, 1);
  const json::value run = daemon.wait_for_run("j", 0, "unknown");
  daemon.create("go");
  daemon.commit("t", 2);
  daemon.wait_for_job("j", "blocked");
  BOOST_TEST(daemon.file("starts") == "attempt 1\n");
  BOOST_TEST(each(daemon.get_json("/v1/alerts").at("alerts"), "/event") == "run_unknown");
  daemon.post_json(path_of(run, "/resolve"), R"({"state": "failed"})");
  BOOST_TEST(ranges_of(daemon.wait_for_run("j", 1, "succeeded")) == "t -1..2");
}

BOOST_AUTO_TEST_CASE(an_idempotent_job_tries_an_unknown_run_three_more_times) {
  const RunningDaemon daemon(tables_then_jobs + job("j", names_its_shim + ", idempotent: true"));
  daemon.commit("t", 1);
  for (int attempt = 1; attempt <= 4; ++attempt) kill_shim(daemon, attempt);
  daemon.wait_for_job("j", "blocked");
  BOOST_TEST(each(daemon.runs("j"), "/state") == "unknown");
  BOOST_TEST(each(daemon.runs("j"), "/attempt") == "4");
}

BOOST_AUTO_TEST_CASE(forced_runs_take_what_is_pending_or_everything) {
  RunningDaemon daemon(tables_then_jobs + job("j", succeeds));
  daemon.commit("t", 1);
  daemon.wait_for_run("j", 0, "succeeded");
  daemon.post_json("/v1/jobs/j/pause");
  daemon.commit("t", 3);
  const json::value reply = daemon.post_json("/v1/jobs/j/runs", "{}");
  const json::value pending = daemon.wait_for_run("j", 1, "succeeded");
  BOOST_TEST(each(reply.at("runs"), "/key") == at(pending, "/key"));
  BOOST_TEST(at(pending, "/cause") == "manual");
  BOOST_TEST(ranges_of(pending) == "t 1..3");

  const std::string full = R"({"full": true, "token": "rebuild"})";
  const std::string id = at(daemon.post_json("/v1/jobs/j/runs", full), "/id");
  BOOST_TEST(ranges_of(daemon.wait_for_run("j", 2, "succeeded")) == "t -1..3");
  daemon.kill();
  daemon.start();
  BOOST_TEST(at(daemon.post_json("/v1/jobs/j/runs", full), "/id") == id);
  BOOST_TEST(at(daemon.post_json("/v1/jobs/j/resume"), "/state") == "idle");

  check_refused(daemon.post("/v1/jobs/j/runs", R"({"dryrun": true})"), 400, "dryrun");
  check_refused(daemon.post("/v1/jobs/j/runs", R"({"full": "yes"})"), 400, "full");
  check_refused(daemon.post("/v1/jobs/j/runs", R"({"token": ""})"), 400, "token");
  check_refused(daemon.post("/v1/jobs/j/runs", "full"), 400, "not JSON");
  BOOST_TEST(daemon.runs("j").size() == 3U);
}

BOOST_AUTO_TEST_CASE(without_a_token_the_same_request_gives_the_same_run_while_it_is_unfinished) {
  const RunningDaemon daemon(tables_then_jobs + job("j", waits_for_go));
  const auto force = [&] { return at(daemon.post_json("/v1/jobs/j/runs"), "/id"); };
  const std::string first = force();
  BOOST_TEST(force() == first);
  daemon.create("go");
  daemon.wait_for_run("j", 0, "succeeded");
  BOOST_TEST(force() != first);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
