// The commands that follow runs.

#include "commands.h"

namespace tablecue::testing {
namespace {

// A command that goes on while the test acts.
class Background {
 public:
  Background(const TestDaemon& daemon, Words words)
      : process_(with_program(std::move(words)), {{"TABLECUE_URL", daemon.url()}}, folder_ / "output",
                 folder_ / "errors") {}

  std::string output() const { return read_file(folder_ / "output"); }
  std::string errors() const { return read_file(folder_ / "errors"); }
  void wait_for(std::string_view part) const {
    wait_until(fmt::format("it prints {}", part), [&] { return contains(output() + errors(), part); });
  }
  int wait() { return process_.wait(); }

 private:
  static Words with_program(Words words) {
    words.insert(words.begin(), built_path("tablecue"));
    return words;
  }

  TemporaryFolder folder_;
  Process process_;
};

const std::string by_day = "table_names: [t], partition_by: day";

// Paused, so that only the test's own commands start runs.
std::string paused_daily(const std::string& script) {
  return tables_then_jobs +
         fmt::format("  j: {{trigger: {{pause_status: PAUSED, table_update: {{{}}}}}, {}}}\n", by_day, shell(script));
}

void commit_days(const TestDaemon& daemon, int first, int last) {
  for (int day = first; day <= last; ++day) {
    output_of(daemon,
              {"notify", "t", "--version", std::to_string(day), "--partition", fmt::format("day=2026-01-0{}", day)});
  }
}

Words backfill(int first, int last, const Words& more = {}) {
  Words words{"backfill", "j", "--from", fmt::format("2026-01-0{}", first), "--to", fmt::format("2026-01-0{}", last)};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

BOOST_AUTO_TEST_SUITE(waiting)

BOOST_AUTO_TEST_CASE(run_wait_exits_as_the_run_ends) {
  const RunningDaemon daemon(tables_then_jobs + job("j", fails_until_fixed));
  const Finished failed = daemon.command({"run", "j", "--wait"});
  BOOST_TEST(failed.status == 1);
  check_contains(failed.output, "has failed");
  check_contains(failed.errors, "exited with status 1");
  daemon.create("fixed");
  BOOST_TEST(at(json_of(daemon, {"run", "j", "--wait"}), "/runs/0/state") == "succeeded");
}

BOOST_AUTO_TEST_CASE(a_wait_outlasts_a_restart_of_the_daemon) {
  const std::string config = tables_then_jobs + job("j", waits_for_go);
  RunningDaemon daemon(config);
  Background waiting(daemon, {"run", "j", "--wait"});
  waiting.wait_for("attempt 1");
  daemon.wait_for_run("j", 0, "running");
  write_file(daemon.config_file(), fmt::format("listen: 127.0.0.1:{}\n{}", daemon.port(), config));
  daemon.kill();
  waiting.wait_for("does not answer");
  daemon.start();
  daemon.create("go");
  BOOST_TEST(waiting.wait() == 0);
  check_contains(waiting.output(), "has succeeded (attempt 1)");
}

BOOST_AUTO_TEST_CASE(logs_follow_prints_each_byte_once_across_attempts) {
  const std::string script =
      "printf \"start $TABLECUE_ATTEMPT, \"; until test -e go; do sleep 0.02; done; echo end; test $TABLECUE_ATTEMPT = "
      "2";
  const RunningDaemon daemon(tables_then_jobs +
                             job("j", shell(script) + ", max_retries: 1, min_retry_interval_millis: 1"));
  daemon.commit("t", 1);
  const std::string key = at(daemon.wait_for_run("j", 0, "running"), "/key");
  Background following(daemon, {"logs", key, "--follow"});
  following.wait_for("start 1, ");
  daemon.create("go");
  BOOST_TEST(following.wait() == 0);
  BOOST_TEST(following.output() == output_of(daemon, {"logs", key, "--attempt", "1"}) + "start 2, end\n");
  BOOST_TEST(at(json_of(daemon, {"logs", key, "-f"}), "/log") == "start 2, end\n");
  BOOST_TEST(at(json_of(daemon, {"logs", key, "-f", "--attempt", "1"}), "/attempt") == "1");
  check_fails(daemon, {"logs", key, "-f", "--attempt", "3"}, 1, "no attempt 3");
}

BOOST_AUTO_TEST_CASE(logs_follow_reaches_the_end_of_a_capped_log) {
  const RunningDaemon daemon("limits: {max_log_mb: 0.001}\n" + tables_then_jobs +
                             job("j", shell("echo first; until test -e go; do sleep 0.02; done; seq 9999")));
  daemon.commit("t", 1);
  Background following(daemon, {"logs", at(daemon.wait_for_run("j", 0, "running"), "/key"), "--follow"});
  following.wait_for("first\n");
  daemon.create("go");
  BOOST_TEST(following.wait() == 0);
  check_contains(following.output(), "bytes left out]");
  BOOST_TEST(following.output().ends_with("9998\n9999\n"));
}

BOOST_AUTO_TEST_CASE(a_backfill_shows_its_plan_and_its_progress) {
  const RunningDaemon daemon(paused_daily("echo $TABLECUE_PARTITION >>days"));
  commit_days(daemon, 1, 3);
  const std::string plan = output_of(daemon, backfill(1, 4, {"--dry-run"}));
  check_contains(plan, "\n2026-01-04  1  ");
  check_contains(plan, "This would make 4 runs.");
  BOOST_TEST(daemon.runs("j").empty());

  const std::string lines = output_of(daemon, backfill(1, 3, {"--token", "once"}));
  BOOST_TEST(lines.starts_with("bf-"));
  BOOST_TEST(lines.ends_with("\n3/3: 3 succeeded\n"), lines);
  BOOST_TEST(at(json_of(daemon, backfill(1, 3, {"--token", "once"})), "/counts/succeeded") == "3");
  BOOST_TEST(daemon.file("days") == "2026-01-01\n2026-01-02\n2026-01-03\n");

  check_contains(on_terminal(daemon, "backfill j --from 2026-01-03 --to 2026-01-04 --force", "1"),
                 "[####################] 2/2: 2 succeeded");
  check_contains(output_of(daemon, {"runs"}), "succeeded  1        2026-01-03  2  ");
  check_contains(output_of(daemon, {"partitions", "j"}), "\n2026-01-03  succeeded  2  ");
  const Words two_days{"partitions", "j", "--from", "2026-01-02", "--to", "2026-01-03"};
  BOOST_TEST(each(json_of(daemon, two_days).at("partitions"), "/partition") == "2026-01-03 2026-01-02");
  check_fails(daemon, backfill(3, 1), 1, "2026-01-03");
}

BOOST_AUTO_TEST_CASE(a_backfill_that_fails_or_is_cancelled_exits_1) {
  const RunningDaemon daemon(paused_daily("test $TABLECUE_PARTITION != 2026-01-02"));
  commit_days(daemon, 1, 3);
  const Finished failed = daemon.command(backfill(1, 3));
  BOOST_TEST(failed.status == 1);
  check_contains(failed.output, "3/3: 2 succeeded, 1 failed\n");
  check_contains(failed.errors, "1 of 3 runs did not succeed");

  const std::string id = at(json_of(daemon, backfill(4, 5, {"--no-wait"})), "/id");
  Background held(daemon, backfill(4, 5));
  held.wait_for("0/2: 2 queued (2 without inputs)\n");
  BOOST_TEST(output_of(daemon, {"cancel", id}) == id + " is over. 2/2: 2 cancelled\n");
  BOOST_TEST(held.wait() == 1);
  check_fails(daemon, {"cancel", "bf-0"}, 1, "no backfill");
}

BOOST_AUTO_TEST_CASE(verify_tells_a_job_that_replaces_from_one_that_appends) {
  const auto counting = [](const std::string& name, const std::string& redirect, const std::string& fingerprint) {
    return job(name, shell("echo row " + redirect + name) + fingerprint, by_day);
  };
  const std::string lines = ", fingerprint: 'wc -l <$TABLECUE_JOB'";
  const RunningDaemon daemon(tables_then_jobs + counting("replaces", ">", lines) + counting("appends", ">>", lines) +
                             counting("none", ">>", "") + counting("silent", ">>", ", fingerprint: 'true'") +
                             counting("broken", ">>", ", fingerprint: 'exit 3'") +
                             job("once", shell("echo row >once; mkdir only") + lines, by_day));
  check_fails(daemon, {"verify", "replaces"}, 1, "no succeeded run");
  commit_days(daemon, 1, 1);
  for (const char* name : {"replaces", "appends", "none", "silent", "broken", "once"})
    daemon.wait_for_run(name, 0, "succeeded");

  check_contains(output_of(daemon, {"verify", "replaces"}), "first:   1\nsecond:  1\nThe fingerprints are the same.\n");
  BOOST_TEST(daemon.runs("replaces").size() == 3U);
  const Finished appended = daemon.command({"verify", "appends", "--json"});
  BOOST_TEST(appended.status == 1);
  BOOST_TEST(each(boost::json::parse(appended.output).at("repeats"), "/fingerprint") == "2 3");
  check_contains(appended.errors, "not safe to rerun");

  check_fails(daemon, {"verify", "none"}, 1, "fingerprint");
  check_fails(daemon, {"verify", "silent"}, 1, "printed nothing");
  check_fails(daemon, {"verify", "broken"}, 1, "exited with status 3");
  for (const char* name : {"none", "silent", "broken"}) BOOST_TEST(daemon.file(name) == "row\n");
  check_fails(daemon, {"verify", "once", "--json"}, 1, "the repeated run ended as failed");
}

BOOST_AUTO_TEST_CASE(trace_finds_a_commit_by_version_or_id) {
  const RunningDaemon daemon(tables_then_jobs + job("j", succeeds) +
                             job("both", succeeds, "table_names: [t, u], condition: ALL_UPDATED"));
  output_of(daemon, {"notify", "t", "--version", "7", "--id", "9000", "--operation", "MERGE"});
  const std::string key = at(daemon.wait_for_run("j", 0, "succeeded"), "/key");
  const std::string receipt = output_of(daemon, {"trace", "T", "7"});
  for (const std::string& part : Words{"t version 7 came at 20", "from commits.", "operation: MERGE",
                                       key + "  succeeded", "Waiting for a change to u"}) {
    check_contains(receipt, part);
  }
  BOOST_TEST(output_of(daemon, {"trace", "t", "9000"}) == receipt);
  output_of(daemon, {"notify", "elsewhere", "--id", "a&b/c d"});
  check_contains(output_of(daemon, {"trace", "elsewhere", "a&b/c d"}), "No job watches this table.");
  check_contains(output_of(daemon, {"partitions", "j"}), "j has no partition_by");
  check_fails(daemon, {"trace", "t", "8"}, 1, "version 8");
  check_fails(daemon, {"trace", "t", "7", "--id"}, 1, "7");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
