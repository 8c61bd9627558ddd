#include <boost/test/unit_test.hpp>
#include <sys/wait.h>

#include "connectors/targets/posix.h"
#include "fixture.h"
#include "tests/support/crash_points.h"

namespace tablecue::testing {

namespace fs = std::filesystem;

namespace {

struct RecoveryFixture : LaunchFixture {
  // Plays a daemon in a process of its own, which must die at the point.
  void crash_daemon_at(std::string_view point) {
    const pid_t daemon = fork();
    if (daemon == 0) {
      const ScopedVariable crash("TABLECUE_CRASH_AT", point);
      run(counted());
      write_file(folder / "durable", "");
      launcher->release(id);
      await_no_attempt_files();
      launcher.reset();
      _exit(0);
    }
    int status = 0;
    waitpid(daemon, &status, 0);
    BOOST_REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(recovery, RecoveryFixture)

BOOST_AUTO_TEST_CASE(a_held_lock_is_adopted) {
  orphan(until_go + "exit 3");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) kill(pid_in("shim"), signal);
  const auto heard = launch(counted());
  heard->await_start();
  write_file(folder / "go", "");
  BOOST_TEST(heard->await_end().exit_code.value() == 3);
  BOOST_TEST(starts() == 1U);
}

BOOST_AUTO_TEST_CASE(an_adopted_command_can_be_cancelled) {
  orphan(until_go);
  const auto heard = launch(counted());
  launcher->cancel(id);
  BOOST_TEST(heard->await_end().state == RunState::cancelled);
  BOOST_TEST(!is_running(pid_in("command")));
}

BOOST_AUTO_TEST_CASE(a_cancelled_attempt_ends_what_runs_and_starts_nothing) {
  orphan(until_go);
  Attempt attempt = counted();
  attempt.cancelled = true;
  BOOST_TEST(run(attempt).state == RunState::cancelled);
  ++attempt.id.attempt;
  BOOST_TEST(run(attempt).message == "cancelled before it started");
  BOOST_TEST(starts() == 1U);
}

BOOST_AUTO_TEST_CASE(an_exit_record_gives_the_real_outcome_and_time) {
  const WallTime before = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  orphan(until_go);
  write_file(folder / "go", "");
  await_shim_end();
  const auto after = std::chrono::system_clock::now();
  Attempt attempt = counted();
  attempt.cancelled = true;
  const Outcome outcome = run(attempt);
  BOOST_TEST(outcome.state == RunState::succeeded);
  BOOST_CHECK(before <= outcome.ended_at.value() && outcome.ended_at.value() <= after);
  BOOST_TEST(starts() == 1U);
}

BOOST_AUTO_TEST_CASE(a_lock_without_a_claim_is_waited_for) {
  Descriptor lock = try_lock(paths.lock());
  const auto heard = launch(counted());
  Attempt other = script("true");
  other.id.attempt = 2;
  run(other);
  BOOST_TEST(starts() == 0U);
  lock = {};
  BOOST_TEST(heard->await_end().state == RunState::succeeded);
  BOOST_TEST(starts() == 1U);
}

BOOST_AUTO_TEST_CASE(a_survivor_of_its_shim_is_ended_before_the_run_is_unknown) {
  orphan("(" + until_go + ") & echo $! >child; wait");
  const pid_t child = pid_in("child");
  kill(pid_in("shim"), SIGKILL);
  kill(pid_in("command"), SIGKILL);
  BOOST_TEST(run(counted()).state == RunState::unknown);
  BOOST_TEST(!is_running(child));
  BOOST_TEST(starts() == 1U);
}

BOOST_AUTO_TEST_CASE(a_stranger_with_a_reused_pid_is_left_alone) {
  orphan(until_go);
  const Claim real = decode_claim(read_file(paths.claim())).value();
  const auto check_left_alone = [&](const Claim& claim) {
    ++id.attempt;
    write_file(paths_of(settings.data_dir, id).claim(), encode(claim));
    BOOST_TEST(run(counted()).state == RunState::unknown);
    BOOST_TEST(is_running(real.command.pid));
  };
  check_left_alone({"another boot", real.shim, real.command});
  check_left_alone({real.boot_id, {real.shim.pid, real.shim.start_ticks - 1}, real.command});
  kill(real.shim.pid, SIGKILL);
  check_left_alone({real.boot_id, real.shim, {real.command.pid, real.command.start_ticks - 1}});
}

BOOST_AUTO_TEST_CASE(files_torn_by_a_power_cut_give_unknown) {
  write_file(paths.claim(), "");
  write_file(paths.exit_record(), encode(ExitRecord{}).substr(0, 30));
  BOOST_TEST(run(counted()).state == RunState::unknown);
  BOOST_TEST(starts() == 0U);
}

BOOST_AUTO_TEST_CASE(an_exit_record_keeps_its_format_and_shows_any_damage) {
  const std::string bytes = encode(ExitRecord{ExitRecord::Verdict::failed, 3, WallTime(Duration(17)), "a\nb"});
  BOOST_TEST(bytes.starts_with("tablecue exit 1\n1 1\n1 3\n2 17\n3 a\nb\nchecksum "));
  BOOST_TEST(decode_exit_record(bytes).value().message == "a\nb");
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(damaged[at] ^ 1);
    BOOST_TEST(!decode_exit_record(damaged));
    BOOST_TEST(!decode_exit_record(bytes.substr(0, at)));
  }
}

BOOST_AUTO_TEST_CASE(stale_files_go_but_not_those_of_open_or_running_attempts) {
  const AttemptPaths stale = paths_of(settings.data_dir, {id.key, 2});
  const AttemptPaths running = paths_of(settings.data_dir, {id.key, 3});
  for (const AttemptPaths& each : {paths, stale, running}) write_file(each.claim(), "");
  const Descriptor lock = try_lock(running.lock());
  const std::string files_id = make_launcher(settings)->files_id();
  remove_stale_attempts(settings.data_dir, {id});
  BOOST_TEST(make_launcher(settings)->files_id() == files_id);
  BOOST_TEST(fs::exists(paths.claim()));
  BOOST_TEST(fs::exists(running.claim()));
  BOOST_TEST(!fs::exists(stale.claim()));
}

BOOST_AUTO_TEST_CASE(a_daemon_killed_at_any_step_starts_the_command_exactly_once) {
  for (const std::string_view point : daemon_crash_points) {
    BOOST_TEST_INFO_SCOPE(point);
    RecoveryFixture world;
    world.crash_daemon_at(point);
    if (fs::exists(world.folder / "durable")) {
      wait_until("the shim has ended", [&] { return static_cast<bool>(try_lock(world.paths.lock())); });
      remove_stale_attempts(world.settings.data_dir, {});
    } else {
      BOOST_TEST(world.run(world.counted()).state == RunState::succeeded);
      world.launcher->release(id);
    }
    world.await_no_attempt_files();
    BOOST_TEST(world.starts() == 1U);
  }
}

BOOST_AUTO_TEST_CASE(a_shim_killed_at_any_step_never_doubles_the_command) {
  struct Expected {
    RunState state;
    std::size_t fewest_starts;
    std::size_t most_starts;
  };
  using enum RunState;
  const std::map<std::string_view, Expected> expectations{
      {"shim_read_order", {failed, 0, 0}},  // Each restart dies too.
      {"shim_forked", {failed, 0, 0}},           {"shim_created_claim", {unknown, 0, 0}},
      {"shim_wrote_claim", {unknown, 0, 0}},     {"shim_synced_claim", {unknown, 0, 0}},
      {"shim_started_command", {unknown, 0, 1}}, {"shim_saw_end", {unknown, 1, 1}},
      {"shim_drafted_exit", {succeeded, 1, 1}},  {"shim_published_exit", {succeeded, 1, 1}}};
  for (const std::string_view point : shim_crash_points) {
    BOOST_TEST_INFO_SCOPE(point);
    const Expected expected = expectations.at(point);
    RecoveryFixture world;
    world.settings.shim_path = built_path("seams/tablecue-shim");
    {
      const ScopedVariable crash("TABLECUE_CRASH_AT", point);
      BOOST_TEST(world.run(world.counted()).state == expected.state);
      world.launcher.reset();
    }
    BOOST_TEST(world.starts() >= expected.fewest_starts);
    BOOST_TEST(world.starts() <= expected.most_starts);

    // Had the daemon died before it stored that, the next one starts only what was never claimed.
    const bool claimed = expected.state != failed;
    const std::size_t starts_before = world.starts();
    BOOST_TEST(world.run(world.counted()).state == (claimed ? expected.state : succeeded));
    BOOST_TEST(world.starts() == (claimed ? starts_before : 1U));
  }
}

BOOST_AUTO_TEST_CASE(a_start_that_fails_before_its_claim_is_logged_once_that_is_durable) {
  fs::create_directory(paths.document());
  const Outcome outcome = run(counted());
  BOOST_TEST(outcome.state == RunState::failed);
  BOOST_TEST(!has_trace_of_start(paths));
  launcher->release(id);
  await_output(outcome.message);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
