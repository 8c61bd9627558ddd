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

BOOST_AUTO_TEST_SUITE(waiting)

BOOST_AUTO_TEST_CASE(run_wait_exits_as_the_run_ends) {
  const RunningDaemon daemon(tables_then_jobs + job("j", fails_until_fixed));
  const Finished failed = daemon.command({"run", "j", "--wait"});
  BOOST_TEST(failed.status == 1);
  check_contains(failed.output, "is failed");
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
  check_contains(waiting.output(), "is succeeded (attempt 1)");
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

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
