// Restarts, reloads and stopping.

#include <cmath>
#include <csignal>
#include <future>

#include <boost/test/unit_test.hpp>

#include "fixture.h"

namespace tablecue::testing {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;
using namespace std::chrono_literals;

const std::string operated_job = tables_then_jobs + job("j", succeeds);
const std::string after_an_hour = "table_names: [t], wait_after_last_change_seconds: 3600";

std::string job_names(const TestDaemon& daemon) { return each(daemon.get_json("/v1/jobs").at("jobs"), "/name"); }

// The wall clock is read afresh for each reply, so a deadline may move by a rounding.
void check_same_deadline(const json::value& status, const json::value& earlier) {
  const auto milliseconds_of_day = [](const std::string& time) {
    const std::string clock = time.substr(time.find('T') + 1);
    return ((std::stoi(clock) * 60 + std::stoi(clock.substr(3))) * 60 + std::stod(clock.substr(6))) * 1000;
  };
  const double moved = milliseconds_of_day(at(status, "/due_at")) - milliseconds_of_day(at(earlier, "/due_at"));
  BOOST_TEST(std::abs(std::remainder(moved, 86'400'000)) < 250);
}

void let_pass(std::chrono::milliseconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  wait_until("time passes", [&] { return std::chrono::steady_clock::now() >= end; });
}

bool write_ahead_log_holds(const TestDaemon& daemon, std::string_view text) {
  for (const auto& entry : fs::recursive_directory_iterator(daemon.folder() / "data")) {
    if (entry.path().extension() == ".log" && contains(read_file(entry.path()), text)) return true;
  }
  return false;
}

BOOST_AUTO_TEST_SUITE(operating)

BOOST_AUTO_TEST_CASE(a_pause_and_what_it_gathers_survive_a_restart) {
  RunningDaemon daemon(operated_job);
  daemon.post_json("/v1/jobs/j/pause");
  daemon.commit("t", 1);
  daemon.kill();
  daemon.start();
  daemon.commit("t", 2);
  BOOST_TEST(at(daemon.get_json("/v1/jobs/j"), "/state") == "paused");
  BOOST_TEST(daemon.runs("j").empty());
  daemon.post_json("/v1/jobs/j/resume");
  BOOST_TEST(ranges_of(daemon.wait_for_run("j", 0, "succeeded")) == "t -1..2");
}

BOOST_AUTO_TEST_CASE(a_timer_neither_starts_over_nor_fires_early_and_an_overdue_one_fires_once) {
  RunningDaemon daemon(tables_then_jobs + job("slow", succeeds, after_an_hour) +
                       job("quick", succeeds, "table_names: [t], wait_after_last_change_seconds: 0.5"));
  daemon.commit("t", 1);
  const json::value before = daemon.wait_for_job("slow", "waiting");
  daemon.kill();
  let_pass(600ms);
  daemon.start();
  daemon.wait_for_job("quick", "idle");
  BOOST_TEST(each(daemon.runs("quick"), "/state") == "succeeded");
  check_same_deadline(daemon.get_json("/v1/jobs/slow"), before);
  BOOST_TEST(daemon.runs("slow").empty());
}

BOOST_AUTO_TEST_CASE(an_added_job_fires_only_for_later_commits) {
  const RunningDaemon daemon(operated_job);
  daemon.commit("t", 1);
  daemon.write_config(operated_job + job("k", succeeds));
  BOOST_TEST(at(daemon.post_json("/v1/reload"), "/message") == "reloaded 2 tables and 2 jobs");
  BOOST_TEST(at(daemon.get_json("/v1/jobs/k"), "/state") == "idle");
  BOOST_TEST(daemon.runs("k").empty());
  daemon.commit("t", 2);
  BOOST_TEST(ranges_of(daemon.wait_for_run("k", 0, "succeeded")) == "t -1..2");
}

BOOST_AUTO_TEST_CASE(a_file_with_a_mistake_changes_nothing) {
  RunningDaemon daemon(operated_job);
  daemon.write_config(tables_then_jobs + job("k", succeeds) + job("l", succeeds + ", max_retrys: 1"));
  const Answer answer = daemon.post("/v1/reload");
  check_refused(answer, 400, "tablecue.yaml:5:");
  check_refused(answer, 400, R"(Did you mean "max_retries"?)");
  daemon.process().signal(SIGHUP);
  daemon.wait_for_file("daemon.log", "The reload is refused");
  BOOST_TEST(job_names(daemon) == "j");
  daemon.commit("t", 1);
  daemon.wait_for_run("j", 0, "succeeded");

  daemon.write_config(tables_then_jobs + job("k", succeeds));
  daemon.process().signal(SIGHUP);
  daemon.wait_for_file("daemon.log", "reloaded 2 tables and 1 job\n");
  BOOST_TEST(job_names(daemon) == "k");
}

BOOST_AUTO_TEST_CASE(some_settings_need_a_restart) {
  const RunningDaemon daemon(operated_job);
  const std::string other_job = tables_then_jobs + job("k", succeeds);
  for (const std::string setting : {"data_dir: elsewhere", "instance: other", "limits: {max_connections: 9}"}) {
    daemon.write_config(fmt::format("{}\n{}", setting, other_job));
    check_refused(daemon.post("/v1/reload"), 400, "`" + setting.substr(0, setting.find(':')) + "` needs a restart");
  }
  write_file(daemon.config_file(), "listen: 127.0.0.2:0\n" + other_job);
  check_refused(daemon.post("/v1/reload"), 400, "`listen` needs a restart");
  BOOST_TEST(job_names(daemon) == "j");
}

BOOST_AUTO_TEST_CASE(a_removed_jobs_run_finishes) {
  const RunningDaemon daemon(tables_then_jobs + job("j", waits_for_go));
  daemon.commit("t", 1);
  daemon.wait_for_run("j", 0, "running");
  daemon.reload(tables_then_jobs + job("k", succeeds));
  check_refused(daemon.get("/v1/jobs/j"), 404, "removed");
  daemon.commit("t", 2);
  daemon.create("go");
  daemon.wait_for_run("j", 0, "succeeded");
  daemon.wait_for_run("k", 0, "succeeded");
  BOOST_TEST(daemon.runs("j").size() == 1U);
}

BOOST_AUTO_TEST_CASE(an_edit_or_a_rename_keeps_ranges_changes_and_timers) {
  const RunningDaemon daemon(operated_job);
  daemon.commit("t", 1);
  daemon.wait_for_run("j", 0, "succeeded");
  daemon.reload(tables_then_jobs + job("j", succeeds, after_an_hour));
  daemon.commit("t", 2);
  const json::value before = daemon.wait_for_job("j", "waiting");
  let_pass(300ms);
  daemon.reload(tables_then_jobs + job("k", succeeds + ", renamed_from: j", after_an_hour));
  BOOST_TEST(job_names(daemon) == "k");
  check_same_deadline(daemon.get_json("/v1/jobs/k"), before);

  daemon.reload(tables_then_jobs + job("k", shell("echo edited") + ", renamed_from: j"));
  const json::value run = daemon.wait_for_run("k", 1, "succeeded");
  BOOST_TEST(ranges_of(run) == "t 1..2");
  BOOST_TEST(daemon.get(path_of(run, "/log")).body == "edited\n");
}

BOOST_AUTO_TEST_CASE(a_pause_in_the_file_ends_only_in_the_file) {
  const RunningDaemon daemon(tables_then_jobs +
                             "  j: {trigger: {pause_status: PAUSED, table_update: {table_names: [t]}}, " + succeeds +
                             "}\n");
  daemon.commit("t", 1);
  check_refused(daemon.post("/v1/jobs/j/resume"), 409, "pause_status");
  BOOST_TEST(daemon.runs("j").empty());
  daemon.reload(operated_job);
  daemon.wait_for_run("j", 0, "succeeded");
}

BOOST_AUTO_TEST_CASE(sigterm_answers_a_commit_that_waits_for_its_sync) {
  RunningDaemon daemon("tables: {t: {}}\n", {{"LD_PRELOAD", built_path("tablecue-slow-sync.so")},
                                             {"TABLECUE_SLOW_SYNC_MS", "100"},
                                             {"ASAN_OPTIONS", "verify_asan_link_order=0"}});
  auto answer = std::async(std::launch::async,
                           [&] { return daemon.post("/v1/commits", R"({"table": "t", "id": "in-flight"})"); });
  wait_until("the commit is written", [&] { return write_ahead_log_holds(daemon, "in-flight"); });
  BOOST_TEST(daemon.stop() == 0);
  BOOST_TEST(tally_of(answer.get()) == "accepted 1, duplicates 0, unwatched 0");
  daemon.start();
  BOOST_TEST(at(daemon.get_json("/v1/tables/t"), "/id") == "in-flight");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
