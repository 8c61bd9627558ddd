// The program's commands, and the examples in configs/.

#include "../command_line/commands.h"
#include "tests/support/http_target.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

const std::string one_job = tables_then_jobs + job("j", succeeds);

std::string example(const std::string& name) { return read_file(source_path("configs/" + name)); }

std::string first_log_of(const TestDaemon& daemon, const std::string& job) {
  return daemon.get(path_of(daemon.wait_for_run(job, 0, "succeeded"), "/log")).body;
}

BOOST_AUTO_TEST_SUITE(command_line)

BOOST_AUTO_TEST_CASE(a_run_of_commits_without_versions_shows_no_backward_range) {
  const RunningDaemon daemon(tables_then_jobs + job("j", succeeds));
  daemon.commit("t", 7);
  daemon.wait_for_run("j", 0, "succeeded");
  daemon.post_json("/v1/commits", R"({"table": "t", "id": "load-41"})");
  daemon.wait_for_run("j", 1, "succeeded");
  check_contains(output_of(daemon, {"runs"}), "t up to load-41");
}

BOOST_AUTO_TEST_CASE(wrong_usage_exits_2) {
  const RunningDaemon daemon(one_job);
  check_contains(output_of(daemon, {"--help"}), "notify");
  check_contains(output_of(daemon, {"notify", "--help"}), "--version");
  BOOST_TEST(output_of(daemon, {"--version"}).starts_with("tablecue "));
  check_fails(daemon, {}, 2, "command is required");
  check_fails(daemon, {"stauts"}, 2, "stauts");
  check_fails(daemon, {"bakcfill"}, 2, "Did you mean `tablecue backfill`?");
  check_fails(daemon, {"backfill", "j", "--from", "2026-01-01"}, 2, "--to is required");
  check_fails(daemon, {"why", ""}, 2, "is empty");
  check_fails(daemon, {"notify", "t", "--partition", "monday"}, 2, "COLUMN=VALUE");
  check_fails(daemon, {"serve", "--log-level", "loud"}, 2, "--log-level");
  for (const char* command : {"why", "trace", "verify", "partitions", "completion", "notify", "logs", "run", "retry",
                              "cancel", "resolve", "pause", "resume", "backup", "restore"}) {
    check_fails(daemon, {command}, 2, "is required");
  }
  for (const char* command : {"serve", "check", "tables", "jobs", "runs", "reload"}) {
    check_fails(daemon, {command, "--nonsense"}, 2, "--nonsense");
  }
  check_fails(daemon, {"resolve", "tc-0", "done"}, 2, "succeeded");
  check_fails(daemon, {"runs", "--limit", "0"}, 2, "--limit");
  check_fails(daemon, {"runs", "--state", "done"}, 2, "--state");
  check_fails(daemon, {"check", "--var", "catalog"}, 2, "NAME=VALUE");
}

BOOST_AUTO_TEST_CASE(a_refusal_exits_1_with_the_daemons_message) {
  const RunningDaemon daemon(one_job);
  for (const char* command : {"jobs", "why", "verify", "runs", "run", "pause", "resume"}) {
    check_fails(daemon, {command, "nothing"}, 1, R"(tablecue: there is no job "nothing")");
  }
  for (const char* command : {"logs", "retry", "cancel"}) check_fails(daemon, {command, "tc-0"}, 1, "no run");
  check_fails(daemon, {"resolve", "tc-0", "failed", "--json"}, 1, "no run");
  check_fails(daemon, {"tables", "nothing"}, 1, "no table");
  check_fails(daemon, {"notify", "t", "--version", "seven"}, 1, R"("version" is "seven")");
  check_fails(daemon, {"backup", daemon.folder().path()}, 1, daemon.folder().path().string());
}

BOOST_AUTO_TEST_CASE(check_serve_and_reload_judge_a_file_alike) {
  const RunningDaemon daemon("variables: {name: t}\n" + tables_then_jobs +
                             job("j", succeeds, "table_names: ['${var.name}']"));
  const std::string file = daemon.config_file();
  BOOST_TEST(output_of(daemon, {"check", "--config", file}) == file + " is valid: 2 tables and 1 job\n");
  BOOST_TEST(at(json_of(daemon, {"check", "--config", file}), "") == R"({"tables":2,"jobs":1,"warnings":[]})");
  BOOST_TEST(output_of(daemon, {"reload"}) == "reloaded 2 tables and 1 job\n");
  check_contains(at(json_of(daemon, {"reload"}), "/message"), "reloaded");
  check_fails(daemon, {"check", "--config", file, "--var", "name=other"}, 1, R"("other")");
  check_fails(daemon, {"check", "--config", file + ".missing"}, 1, "cannot be read");
  check_fails(daemon, {"serve", "--config", file}, 1, (daemon.folder() / "data").string());

  daemon.write_config("tabels: {}\n");
  const std::string mistake = file + R"(:2:1: unknown key "tabels" in the file. Did you mean "tables"?)";
  check_fails(daemon, {"check", "--config", file}, 1, mistake);
  check_fails(daemon, {"serve", "--config", file}, 1, mistake);
  check_fails(daemon, {"reload"}, 1, mistake);
}

BOOST_AUTO_TEST_CASE(notify_sends_each_field) {
  const RunningDaemon daemon(one_job);
  const Words first{"notify", "t", "--version", "1", "--id", "a", "--operation", "MERGE", "--table-id", "b"};
  BOOST_TEST(output_of(daemon, first) == "accepted\n");
  BOOST_TEST(output_of(daemon, first) == "duplicate\n");
  const json::value commit = daemon.get_json("/v1/tables/t/commits").at("commits").at(0);
  BOOST_TEST(at(commit, "/id") + at(commit, "/operation") + at(commit, "/table_id") == "aMERGEb");
  BOOST_TEST(at(json_of(daemon, {"notify", "t", "--version", "2", "--no-data-change"}), "/accepted") == "1");
  BOOST_TEST(output_of(daemon, {"notify", "u", "--event", "drop", "--id", "c"}) == "accepted\n");
  check_contains(output_of(daemon, {"notify", "x", "--version", "10"}), "not in the configuration");
  BOOST_TEST(output_of(daemon, {"tables"}) ==
             "TABLE  STATE    VERSION  WARNINGS\n"
             "t      ok       1\n"
             "u      dropped  -1\n"
             "x      ok       10\n");
  BOOST_TEST(at(json_of(daemon, {"tables", "T"}), "/version") == "1");

  output_of(daemon, {"notify", "--partition", "day=a=b", "x", "--version", "11", "--partition", "hour=5", "--partition",
                     "day=c/d e"});
  BOOST_TEST(at(daemon.get_json("/v1/tables/x/commits"), "/commits/0/partitions") ==
             R"([{"day":"a=b","hour":"5"},{"day":"c/d e"}])");
}

BOOST_AUTO_TEST_CASE(an_operator_follows_and_mends_runs) {
  const RunningDaemon daemon(tables_then_jobs + job("j", fails_until_fixed));
  BOOST_TEST(output_of(daemon, {"pause", "j"}) == "j: paused. Paused until `tablecue resume j`.\n");
  daemon.commit("t", 4);
  check_contains(output_of(daemon, {"jobs"}), "j    paused  Paused until `tablecue resume j`. Changes to t wait");
  BOOST_TEST(each(json_of(daemon, {"jobs"}).at("jobs"), "/state") == "paused");
  BOOST_TEST(at(json_of(daemon, {"resume", "j"}), "/paused") == "false");

  const std::string key = at(daemon.wait_for_run("j", 0, "failed"), "/key");
  const std::string listing = output_of(daemon, {"runs"});
  check_contains(listing, key + "  j    failed  1");
  check_contains(listing, "t up to 4  exited with status 1");
  daemon.create("fixed");
  BOOST_TEST(output_of(daemon, {"retry", key}) == key + " is queued (attempt 2)\n");
  daemon.wait_for_run("j", 0, "succeeded");
  BOOST_TEST(output_of(daemon, {"logs", key}) == "attempt 2\n");
  check_contains(at(json_of(daemon, {"logs", key, "--attempt", "1"}), "/log"), "attempt 1\n");
  check_fails(daemon, {"retry", key}, 1, "has succeeded");

  daemon.commit("t", 6);
  daemon.wait_for_run("j", 1, "succeeded");
  check_contains(output_of(daemon, {"runs", "j"}), "t 5..6");
  BOOST_TEST(each(json_of(daemon, {"runs", "--limit", "1"}).at("runs"), "/tables/t/version") == "6");
  BOOST_TEST(json_of(daemon, {"runs", "--job", "j", "--state", "Failed"}).at("runs").as_array().empty());
}

BOOST_AUTO_TEST_CASE(an_operator_forces_cancels_and_resolves_a_run) {
  const RunningDaemon daemon(tables_then_jobs + job("j", waits_for_go));
  const std::string key = at(json_of(daemon, {"run", "j", "--full", "--token", "once"}), "/id");
  daemon.wait_for_run("j", 0, "running");
  BOOST_TEST(output_of(daemon, {"run", "j", "--full", "--token", "once"}) == key + " is running (attempt 1)\n");
  BOOST_TEST(output_of(daemon, {"cancel", key}) == key + " is being cancelled (attempt 1)\n");
  daemon.wait_for_run("j", 0, "cancelled");
  BOOST_TEST(output_of(daemon, {"resolve", key, "succeeded"}) == key + " has succeeded (attempt 1)\n");
  BOOST_TEST(at(json_of(daemon, {"resolve", key, "--state", "SUCCEEDED"}), "/resolved") == "true");
}

BOOST_AUTO_TEST_CASE(a_backup_restores_into_an_empty_data_directory) {
  const RunningDaemon daemon(one_job);
  daemon.commit("u", 3);
  const std::string backup = daemon.folder() / "backup";
  BOOST_TEST(output_of(daemon, {"backup", backup}) == "backed up to " + backup + "\n");
  check_fails(daemon, {"restore", backup, "--config", daemon.config_file()}, 1, "data");
  TestDaemon restored(one_job);
  check_contains(output_of(daemon, {"restore", backup, "--config", restored.config_file()}), "starts paused");
  restored.start();
  BOOST_TEST(at(restored.get_json("/v1/tables/u"), "/version") == "3");
}

BOOST_AUTO_TEST_CASE(repair_leaves_a_running_or_healthy_data_directory_alone) {
  RunningDaemon daemon(one_job);
  const Words repair{"repair", "--config", daemon.config_file()};
  check_fails(daemon, repair, 1, (daemon.folder() / "data").string());
  BOOST_TEST(daemon.stop() == 0);
  check_contains(output_of(daemon, repair), "is healthy");
  BOOST_TEST(at(json_of(daemon, repair), "/copy") == "null");
}

BOOST_AUTO_TEST_CASE(url_outranks_the_environment) {
  const RunningDaemon daemon(one_job);
  const RunningDaemon other(tables_then_jobs + job("other", succeeds));
  for (const Words& words : {Words{"jobs", "--url", other.url() + "/"}, Words{"--url", other.url(), "jobs"},
                             Words{"jobs", "--url", fmt::format("127.0.0.1:{}", other.port())}}) {
    BOOST_TEST(each(json_of(daemon, words).at("jobs"), "/name") == "other");
  }
  const HttpTargetServer silent([](const ReceivedRequest&) { return TargetReply::drop(); });
  check_fails(daemon, {"jobs", "--url", silent.url()}, 1, "Is the daemon running?");
  for (const char* body : {"<html>", R"({"hello": 1})"}) {
    const HttpTargetServer stranger([&](const ReceivedRequest&) { return TargetReply{.body = body}; });
    check_fails(daemon, {"jobs", "--url", stranger.url()}, 1, "is not tablecue");
    check_fails(daemon, {"notify", "t", "--version", "1", "--json", "--url", stranger.url()}, 1, "is not tablecue");
  }
}

BOOST_AUTO_TEST_CASE(the_client_sends_its_token_and_waits_out_a_busy_daemon) {
  const HttpTargetServer busy_once([](const ReceivedRequest& request) {
    return request.index == 0 ? TargetReply{503}
                              : TargetReply{.body = R"({"accepted":1,"duplicates":0,"unwatched":0})"};
  });
  const Finished finished = run_program({built_path("tablecue"), "notify", "t", "--version", "1"},
                                        {{"TABLECUE_URL", busy_once.url()}, {"TABLECUE_TOKEN", "hunter2"}});
  BOOST_TEST(finished.output == "accepted\n");
  BOOST_TEST(busy_once.requests().at(1).header("authorization") == "Bearer hunter2");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(examples)

BOOST_AUTO_TEST_CASE(every_example_passes_check) {
  check_on_every_example(RunningDaemon(one_job), "check", "is valid");
}

BOOST_AUTO_TEST_CASE(views) {
  const RunningDaemon daemon(example("views.yaml"));
  daemon.commit("shop.web.clicks", 1);
  BOOST_TEST(first_log_of(daemon, "dashboard") == "refreshing for [\"shop.web.clicks\"]\n");
}

BOOST_AUTO_TEST_CASE(http_callback) {
  const HttpTargetServer service;
  const RunningDaemon daemon(example("http-callback.yaml"), {{"BUNDLE_VAR_service", service.url("")}});
  daemon.commit("shop.sales.orders", 1);
  wait_until("the service is called", [&] { return service.request_count() == 1; });
  BOOST_TEST(service.requests().at(0).target == "/exports?up_to=1");
}

BOOST_AUTO_TEST_CASE(delta_s3_takes_the_event_in_its_comment) {
  const std::string text = example("delta-s3.yaml");
  const RunningDaemon daemon(text);
  const std::size_t start = text.find("'{") + 1;
  std::string event = text.substr(start, text.find('\'', start) - start);
  std::erase(event, '#');
  daemon.post_json("/v1/feeds/s3", event);
  BOOST_TEST(first_log_of(daemon, "load_orders") == "loading after -1 up to 1\n");
}

BOOST_AUTO_TEST_CASE(file_arrival) {
  TestDaemon daemon(example("file-arrival.yaml"));
  write_file(daemon.folder() / "inbox/earlier.csv", "1\n");
  daemon.start();
  wait_until("the first read is over", [&] { return !daemon.get_json("/v1/tables/inbox").at("id").is_null(); });
  write_file(daemon.folder() / "inbox/first.csv", "2\n");
  BOOST_TEST(first_log_of(daemon, "import_files") == "earlier.csv\nfirst.csv\n");
}

BOOST_AUTO_TEST_CASE(tokens) {
  const RunningDaemon daemon(example("tokens.yaml"));
  const auto run_as = [&](const std::string& token, Words words) {
    words.insert(words.begin(), built_path("tablecue"));
    return run_program(words, {{"TABLECUE_URL", daemon.url()}, {"TABLECUE_TOKEN", token}});
  };
  BOOST_TEST(run_as("example-sender", {"notify", "shop.sales.orders", "--version", "1"}).output == "accepted\n");
  BOOST_TEST(run_as("example-sender", {"notify", "shop.web.clicks", "--version", "1"}).status == 1);
  BOOST_TEST(run_as("example-sender", {"runs"}).status == 1);
  wait_until("the run succeeds", [&] { return contains(run_as("example-operator", {"runs"}).output, "succeeded"); });
}

BOOST_AUTO_TEST_CASE(variables) {
  TestDaemon daemon(example("variables/tablecue.yaml"));
  write_file(daemon.folder() / "jobs/sales.yaml", example("variables/jobs/sales.yaml"));
  daemon.start({{"BUNDLE_VAR_catalog", "staging"}});
  daemon.commit("staging.sales.orders", 1);
  BOOST_TEST(first_log_of(daemon, "top_products") == "writing staging.reports.top_products\n");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
