#include <algorithm>

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "app/daemon/poller.h"
#include "lake.h"

namespace tablecue::testing {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;

// The Delta table "t" in a store, with version 0 as its history, and the job "j".
struct Lake {
  Lake() { put_delta(store, "t", 0); }

  std::string config(std::string_view table_keys, std::string_view top_keys = "") const {
    return fmt::format("{}\nstores:\n{}tables:\n  t: {{{}}}\njobs:\n{}", top_keys, store_entry(store), table_keys,
                       job_entry("j", "t"));
  }

  void start(std::string_view poll_seconds, std::string_view top_keys = "") {
    daemon.write_config(config(fmt::format("location: 's3://lake/t', poll_seconds: {}", poll_seconds), top_keys));
    daemon.start();
    wait_for_table(daemon, "t", "version", 0);
  }

  std::string ranges_at(std::int64_t version) const {
    wait_for_table(daemon, "t", "version", version);
    return settled_ranges(daemon, "j", "t");
  }

  StandInStore store{};
  TestDaemon daemon{""};
};

BOOST_AUTO_TEST_SUITE(local_tables)

BOOST_AUTO_TEST_CASE(a_delta_table_is_polled_and_its_history_satisfies_requires) {
  TestDaemon daemon("tables:\n  t: {location: lake/t, poll_seconds: 0.05}\n  other: {}\njobs:\n" + job_entry("j", "t") +
                    job_entry("fresh", "t", "start_from: now") + job_entry("needs", "other", "requires: [t]"));
  const auto write = [&](std::int64_t version, bool data_change = true, std::string_view table_id = "one") {
    place_file(daemon.folder() / "lake/t" / delta_path(version), delta_commit(version, data_change, table_id));
  };
  write(0);
  write(1);
  daemon.start();
  daemon.commit("other", 1);
  daemon.wait_for_run("needs", 0, "succeeded");
  BOOST_TEST(settled_ranges(daemon, "j", "t") == "");
  write(2, false);
  write(3);
  wait_for_table(daemon, "t", "version", 3);
  BOOST_TEST(settled_ranges(daemon, "j", "t") == "-1..3");
  BOOST_TEST(settled_ranges(daemon, "fresh", "t") == "2..3");

  fs::rename(daemon.folder() / "lake/t", daemon.folder() / "lake/gone");
  BOOST_TEST(contains(text_at(daemon.wait_for_job("j", "error"), "/why"), "Table t is dropped: "));
  write(0, true, "two");
  wait_for_table(daemon, "t", "version", 0);
  BOOST_TEST(settled_ranges(daemon, "j", "t") == "-1..3 -1..0");
}

BOOST_AUTO_TEST_CASE(a_file_counts_once_however_long_it_stays) {
  TestDaemon daemon(
      "retention_days: 0.000001\ntables:\n  t: {location: in, format: files, poll_seconds: 0.05, allow_missing: "
      "true}\njobs:\n" +
      job_entry("j", "t"));
  place_file(daemon.folder() / "in/old.csv", "1");
  daemon.start();
  const auto wait_for_file = [&](std::string_view name) {
    wait_until("the file is found", [&] { return text_at(daemon.get_json("/v1/tables/t"), "/id").starts_with(name); });
  };
  wait_for_file("old.csv");
  place_file(daemon.folder() / "in/day=2026-01-01/new.csv", "2");
  wait_for_file("day=2026-01-01/new.csv");
  const auto listed = [&] { return daemon.get_json("/v1/tables/t/commits").at("commits").as_array(); };
  wait_until("the history is swept", [&] { return listed().size() == 1; });
  daemon.kill();
  place_file(daemon.folder() / "in/a-later.csv", "3");
  daemon.start();
  wait_for_file("a-later.csv");
  for (const json::value& commit : listed()) BOOST_TEST(!text_at(commit, "/id").starts_with("old.csv"));
}

BOOST_AUTO_TEST_CASE(file_arrival_runs_for_a_new_file) {
  TestDaemon daemon(R"(jobs:
  j:
    trigger: {file_arrival: {url: Landing/, wait_after_last_change_seconds: 0.05}}
    run: {command: [echo, "{{job.trigger.type}} {{job.trigger.file_arrival.location}}"]}
)");
  BOOST_TEST(daemon.command({"check", "-c", daemon.config_file()}).status == 1);
  daemon.start();
  const std::string table = text_at(daemon.wait_for_job("j", "error"), "/tables/0");
  place_file(daemon.folder() / "Landing/a.csv", "1");
  daemon.post_json("/v1/commits", fmt::format(R"({{"table": "{}", "id": "look"}})", table));
  const std::string key = text_at(daemon.wait_for_run("j", 0, "succeeded"), "/key");
  BOOST_TEST(daemon.get("/v1/runs/" + key + "/log").body ==
             "file_arrival " + (daemon.folder() / "Landing").string() + "\n");
  BOOST_TEST(text_at(daemon.get_json("/v1/runs/" + key + "/commits"), "/commits/0/id").starts_with("a.csv@"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(stores, Lake)

BOOST_AUTO_TEST_CASE(a_notice_survives_a_kill_before_the_first_look) {
  put_delta(store, "t", 1);
  store.intercept([](const ReceivedRequest&) { return TargetReply::hold(); });
  daemon.write_config(config("location: 's3://lake/t', poll_seconds: 0"));
  daemon.start();
  BOOST_TEST(daemon.commit("t", 1).at("accepted").as_int64() == 1);
  daemon.kill();
  store.recover();
  daemon.start();
  BOOST_TEST(ranges_at(1) == "-1..1");
  BOOST_TEST(daemon.commit("t", 1).at("duplicates").as_int64() == 1);
  daemon.commit("t", 0);
  daemon.kill();
  daemon.start();
  BOOST_TEST(ranges_at(1) == "-1..1");
}

BOOST_AUTO_TEST_CASE(a_notice_survives_a_kill_before_its_read) {
  start("0");
  store.fail_with(503, "SlowDown");
  put_delta(store, "t", 1);
  daemon.commit("t", 1);
  daemon.kill();
  daemon.start();
  wait_for_requests(store, 2);
  store.recover();
  BOOST_TEST(ranges_at(1) == "-1..1");
  BOOST_TEST(alerts(daemon, "trigger_error").empty());
}

BOOST_AUTO_TEST_CASE(history_starts_nothing_after_a_restart_but_for_a_notice) {
  start("0");
  daemon.kill();
  daemon.start();
  BOOST_TEST(ranges_at(0) == "");
  daemon.commit("t", 0);
  BOOST_TEST(ranges_at(0) == "-1..0");
}

BOOST_AUTO_TEST_CASE(start_from_now_begins_with_what_came_while_the_daemon_was_down) {
  start("0");
  daemon.write_config(config("location: 's3://lake/t'") + job_entry("fresh", "t", "start_from: now"));
  daemon.post_json("/v1/reload");
  daemon.post_json("/v1/jobs/fresh/pause");
  daemon.kill();
  put_delta(store, "t", 1);
  daemon.start();
  wait_for_table(daemon, "t", "version", 1);
  put_delta(store, "t", 2);
  daemon.commit("t", 2);
  wait_for_table(daemon, "t", "version", 2);
  daemon.post_json("/v1/jobs/fresh/resume");
  BOOST_TEST(settled_ranges(daemon, "fresh", "t") == "0..2");
}

BOOST_AUTO_TEST_CASE(a_version_that_is_announced_early_is_sought_again) {
  start("0");
  const std::size_t before = store.request_count();
  daemon.commit("t", 1);
  wait_until("the log is read twice", [&] { return store.request_count() >= before + 2; });
  put_delta(store, "t", 1);
  BOOST_TEST(ranges_at(1) == "-1..1");
}

BOOST_AUTO_TEST_CASE(many_notices_share_few_reads) {
  start("0");
  store.intercept([](const ReceivedRequest&) { return TargetReply::hold(); });
  const std::size_t before = store.request_count();
  for (int notice = 0; notice < 100; ++notice) daemon.commit("t", 1);
  BOOST_TEST(store.request_count() <= before + 1);
  BOOST_TEST(daemon.stop() == 0);
}

BOOST_AUTO_TEST_CASE(a_lasting_fault_marks_the_job_once_and_recovery_releases_it) {
  start("0.05", "limits: {max_read_failure_seconds: 0.2}");
  store.fail_with(503, "SlowDown");
  BOOST_TEST(contains(text_at(daemon.wait_for_job("j", "error"), "/why"), "503"));
  store.fail_with(403, "AccessDenied");
  wait_until("the cause changes",
             [&] { return contains(text_at(daemon.get_json("/v1/tables/t"), "/cause"), "AccessDenied"); });
  put_delta(store, "t", 1);
  put_delta(store, "t", 2);
  store.recover();
  BOOST_TEST(ranges_at(2) == "-1..2");
  BOOST_TEST_REQUIRE(alerts(daemon, "trigger_error").size() == 1U);
  BOOST_TEST(contains(alerts(daemon, "trigger_error")[0], "503"));
  BOOST_TEST(alerts(daemon, "trigger_recovered").size() == 1U);
  BOOST_TEST(!contains(daemon.log(), "test-secret"));
}

BOOST_AUTO_TEST_CASE(a_damaged_file_is_named_and_a_gap_is_shown) {
  start("0.05");
  store.put("t/" + delta_path(1), "{not json");
  BOOST_TEST(contains(text_at(wait_for_table(daemon, "t", "state", "unreachable"), "/cause"), delta_path(1)));
  store.put("t/" + delta_path(5), delta_commit(5, false));
  store.remove("t/" + delta_path(1));
  BOOST_TEST(ranges_at(4) == "-1..4");
  BOOST_TEST(contains(text_at(daemon.get_json("/v1/tables/t"), "/warnings/0"), "1 to 4"));
}

BOOST_AUTO_TEST_CASE(a_hanging_store_holds_up_nothing_else) {
  StandInStore hanging;
  hanging.intercept([](const ReceivedRequest&) { return TargetReply::hold(); });
  std::string tables = "  t: {location: 's3://lake/t', poll_seconds: 0.05}\n  plain: {}\n";
  for (std::size_t index = 0; index < 2 * Poller::max_reads; ++index) {
    tables += fmt::format("  h{0}: {{location: 's3://lake/hanging/{0}'}}\n", index);
  }
  daemon.write_config(fmt::format("stores:\n{}{}tables:\n{}jobs:\n{}{}", store_entry(store),
                                  store_entry(hanging, "s3://lake/hanging"), tables, job_entry("j", "t"),
                                  job_entry("k", "plain")));
  daemon.start();
  wait_for_table(daemon, "t", "version", 0);
  put_delta(store, "t", 1);
  daemon.commit("plain", 1);
  daemon.commit("h200", 1);
  wait_until("the prompted reading passes the polls", [&] {
    return std::ranges::any_of(hanging.requests(),
                               [](const ReceivedRequest& request) { return contains(request.target, "200"); });
  });
  BOOST_TEST(ranges_at(1) == "-1..1");
  BOOST_TEST(settled_ranges(daemon, "k", "plain") == "-1..1");
  BOOST_TEST(hanging.request_count() <= Poller::max_reads_per_origin);
  BOOST_TEST(daemon.stop() == 0);
}

BOOST_AUTO_TEST_CASE(an_edit_or_a_reset_disowns_the_reading_under_way) {
  start("0");
  put_delta(store, "moved", 0);
  put_delta(store, "moved", 1);
  store.intercept([](const ReceivedRequest& request) {
    return contains(request.target, "moved") ? std::nullopt : std::optional(TargetReply::hold());
  });
  const std::size_t before = store.request_count();
  daemon.commit("t", 1);
  wait_until("the reading hangs", [&] { return store.request_count() > before; });
  daemon.write_config(config("location: 's3://lake/moved', poll_seconds: 0"));
  daemon.post_json("/v1/reload");
  BOOST_TEST(ranges_at(1) == "-1..1");

  store.intercept([](const ReceivedRequest&) { return TargetReply::hold(); });
  const std::size_t before_reset = store.request_count();
  daemon.commit("t", 2);
  wait_until("the reading hangs", [&] { return store.request_count() > before_reset; });
  store.recover();
  daemon.post_json("/v1/tables/t/reset");
  BOOST_TEST(ranges_at(1) == "-1..1");
  put_delta(store, "moved", 2);
  daemon.commit("t", 2);
  BOOST_TEST(ranges_at(2) == "-1..1 -1..2");
}

BOOST_AUTO_TEST_CASE(ranges_go_on_as_a_table_becomes_readable_and_stops) {
  daemon.write_config(config(""));
  daemon.start();
  daemon.commit("t", 0);
  BOOST_TEST(ranges_at(0) == "-1..0");
  put_delta(store, "t", 1);
  daemon.write_config(config("location: 's3://lake/t'"));
  daemon.post_json("/v1/reload");
  BOOST_TEST(ranges_at(1) == "-1..0 0..1");
  daemon.kill();
  daemon.write_config(config(""));
  daemon.start();
  BOOST_TEST(daemon.commit("t", 1).at("duplicates").as_int64() == 1);
  daemon.commit("t", 2);
  BOOST_TEST(ranges_at(2) == "-1..0 0..1 1..2");
}

BOOST_AUTO_TEST_CASE(check_names_missing_and_forbidden_tables) {
  const auto check = [&](std::string_view table_keys) {
    daemon.write_config(config(table_keys));
    return daemon.command({"check", "-c", daemon.config_file()});
  };
  BOOST_TEST(check("location: 's3://lake/t'").errors == "");
  const Finished missing = check("location: 's3://lake/none'");
  BOOST_TEST((missing.status == 1 && contains(missing.errors, "table \"t\" is missing")));
  BOOST_TEST(check("location: 's3://lake/none', allow_missing: true").status == 0);
  const Finished unreadable = check("location: 'gs://lake/t', format: iceberg");
  BOOST_TEST((unreadable.status == 0 && contains(unreadable.errors, "warning: table \"t\" is not readable")));
  store.fail_with(403, "AccessDenied");
  const Finished forbidden = check("location: 's3://lake/t'");
  BOOST_TEST((forbidden.status == 1 && contains(forbidden.errors, "table \"t\" is forbidden")));
  store.fail_with(503, "SlowDown");
  const Finished failing = check("location: 's3://lake/t'");
  BOOST_TEST((failing.status == 0 && contains(failing.errors, "warning: table \"t\" cannot be read")));
}

BOOST_AUTO_TEST_CASE(reload_refuses_only_new_and_edited_tables) {
  daemon.write_config(config("location: 's3://lake/none'"));
  daemon.start();
  daemon.wait_for_job("j", "error");
  BOOST_TEST(daemon.command({"reload"}).status == 0);
  daemon.write_config(config("location: 's3://lake/neither'"));
  const Finished refused = daemon.command({"reload"});
  BOOST_TEST((refused.status == 1 && contains(refused.errors, "table \"t\" is missing")));
  daemon.write_config(config("location: 's3://lake/t'"));
  BOOST_TEST(daemon.command({"reload"}).status == 0);
  BOOST_TEST(ranges_at(0) == "");
}

BOOST_AUTO_TEST_CASE(mistakes_in_the_keys_are_named_without_secrets) {
  daemon.write_config(R"(stores:
  s3://a: {endpoint: 'https://user:hunter2@s3.example'}
  s3://b: {endpoint: 'https://s3.example/b', access_key: hunter2}
catalogs:
  rest: {url: 'https://catalog.example', token: hunter2, client_id: a, client_secret: hunter2}
tables:
  a: {catalog: rset}
  b: {catalog: rest}
  c: {location: 'ftp://host/hunter2', marker: _SUCCESS, source: openlinage, aliases: [a], poll_seconds: 0.0001}
jobs:
  j: {trigger: {file_arrival: {url: 's3://a/in/*.csv'}}, run: {command: ['true']}}
  k: {trigger: {}, run: {command: ['true']}}
)");
  const std::string errors = daemon.command({"check", "-c", daemon.config_file()}).errors;
  for (const char* part : {"no user, password", "without a bucket", "both access_key", "cannot stand beside client_id",
                           "Did you mean \"rest\"", "needs a namespace", "must be a local path", "needs format: files",
                           "Did you mean \"openlineage\"", "also names another table", "0 for no polling",
                           "no wildcard", "For a job that runs only when it is forced"}) {
    BOOST_TEST(contains(errors, part), part << " is not in " << errors);
  }
  BOOST_TEST(!contains(errors, "hunter2"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
