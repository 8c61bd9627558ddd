#include <boost/test/unit_test.hpp>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "connectors/targets/posix.h"
#include "connectors/targets/shim/command_process.h"
#include "fixture.h"

namespace tablecue::testing {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

BOOST_FIXTURE_TEST_SUITE(commands, LaunchFixture)

BOOST_AUTO_TEST_CASE(a_command_gets_its_document_and_leaves_only_its_output) {
  const auto heard = launch(script(R"(echo $PPID >shim; cat; cat "$TABLECUE_RUN_FILE" >&2)"));
  const Outcome outcome = heard->await_end();
  BOOST_TEST(outcome.state == RunState::succeeded);
  BOOST_TEST(outcome.exit_code.value() == 0);
  BOOST_TEST(heard->starts == 1);
  launcher->cancel(id);
  launcher->release(id);
  await_no_attempt_files();
  BOOST_TEST(!identify_process(pid_in("shim")), "the shim is reaped");
  BOOST_TEST(output() == R"({"job":"revenue"}{"job":"revenue"})");
  remove_output(settings.data_dir, Run{.key = id.key, .attempt = 2});
  BOOST_TEST(!read_output(settings.data_dir, id));
}

BOOST_AUTO_TEST_CASE(the_environment_is_ours_without_the_token_plus_the_targets) {
  const ScopedVariable token("TABLECUE_TOKEN", "secret");
  const ScopedVariable partition("TABLECUE_PARTITION", "of another run");
  const ScopedVariable kept("KEPT", "a");
  const ScopedVariable replaced("REPLACED", "old");
  Attempt attempt = script("echo ${TABLECUE_TOKEN-none} ${TABLECUE_PARTITION-none} $KEPT $REPLACED");
  std::get<CommandTarget>(attempt.target).env = {{"REPLACED", "$(b)"}};
  run(attempt);
  BOOST_TEST(output() == "none none a $(b)\n");
}

BOOST_AUTO_TEST_CASE(a_command_inherits_no_descriptor_limit_or_session) {
  const Descriptor inheritable(fcntl(STDOUT_FILENO, F_DUPFD, 50));
  run(script("ls /proc/$$/fd; ulimit -Sn; echo $PPID >shim; cut -d' ' -f6 /proc/$$/stat >session"));
  BOOST_TEST(output() == "0\n1\n2\n1024\n");
  BOOST_TEST(pid_in("session") == pid_in("shim"));
}

BOOST_AUTO_TEST_CASE(a_command_has_default_signals) {
  const auto before = signal(SIGPIPE, SIG_IGN);
  run(program({"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}));
  signal(SIGPIPE, before);
  BOOST_TEST(output() == "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}

BOOST_AUTO_TEST_CASE(programs_are_found_by_the_commands_own_path_and_folder) {
  write_file(folder / "bin/job", "#!/bin/sh\nexit 7\n");
  fs::permissions(folder / "bin/job", fs::perms::owner_all);
  Attempt by_path = program({"job"});
  std::get<CommandTarget>(by_path.target).env = {{"PATH", folder / "bin"}};
  BOOST_TEST(run(by_path).exit_code.value() == 7);
  ++id.attempt;
  const Outcome outcome = run(program({"./bin/job"}));
  BOOST_TEST(outcome.state == RunState::failed);
  BOOST_TEST(outcome.message == "exited with status 7");
}

BOOST_AUTO_TEST_CASE(a_failure_names_its_cause) {
  BOOST_TEST(contains(failure_of(program({"./missing"})), R"("./missing": there is no such file)"));
  BOOST_TEST(contains(failure_of(program({"no-such-program"})), "PATH"));
  BOOST_TEST(contains(failure_of(program({"true", "a", std::string(3 << 20, 'x')})), "argument 2 is too long"));
  BOOST_TEST(contains(failure_of(program({"true", std::string("a\0b", 3)})), "argument 1 holds a NUL"));
  BOOST_TEST(failure_of(script("kill -USR2 $$")) == "killed by SIGUSR2");
  BOOST_TEST(failure_of(script("kill 0")) == "killed by SIGTERM");

  write_file(folder / "crlf", "#!/bin/sh\r\n");
  BOOST_TEST(contains(failure_of(program({"./crlf"})), "Permission denied"));
  fs::permissions(folder / "crlf", fs::perms::owner_all);
  BOOST_TEST(contains(failure_of(program({"./crlf"})), "CRLF"));

  Attempt attempt = program({"true"});
  std::get<CommandTarget>(attempt.target).env = {{"BIG", std::string(3 << 20, 'x')}};
  BOOST_TEST(contains(failure_of(attempt), R"(the variable "BIG" is too long)"));
  std::get<CommandTarget>(attempt.target).working_dir = folder / "nowhere";
  BOOST_TEST(contains(failure_of(attempt), R"(/nowhere": No such file)"));
}

BOOST_AUTO_TEST_CASE(a_timeout_is_a_failure) {
  Attempt attempt = script(until_go);
  attempt.timeout = 50ms;
  BOOST_TEST(failure_of(attempt) == "timed out after 0.05 s");
}

BOOST_AUTO_TEST_CASE(cancel_sends_term_and_then_kills_the_whole_group) {
  const auto heard =
      launch(script("trap 'echo heard; exit 0' TERM; sh -c 'trap \"\" TERM; echo $$ >deaf; " + until_go + "' & wait"));
  const pid_t deaf = pid_in("deaf");
  const auto asked = std::chrono::steady_clock::now();
  launcher->cancel(id);
  BOOST_TEST(heard->await_end().state == RunState::cancelled);
  BOOST_CHECK(std::chrono::steady_clock::now() - asked >= kill_grace);
  BOOST_TEST(contains(output(), "heard"));
  BOOST_TEST(!is_running(deaf));
}

BOOST_AUTO_TEST_CASE(a_cancel_that_races_the_start_is_never_lost) {
  for (; id.attempt <= 20; ++id.attempt) {
    const auto heard = launch(script(until_go));
    usleep(100 * id.attempt);  // Varies where it lands.
    launcher->cancel(id);
    BOOST_TEST(heard->await_end().state == RunState::cancelled);
  }
}

BOOST_AUTO_TEST_CASE(output_past_the_cap_keeps_both_ends_also_while_it_runs) {
  settings.max_log_bytes = 1064;
  const auto heard = launch(script("echo first; head -c 1000000 /dev/zero; echo last; " + until_go));
  await_output("last");
  write_file(folder / "go", "");
  heard->await_end();
  BOOST_TEST(output() == "first\n" + std::string(494, 0) + "\n[tablecue: 999011 bytes left out]\n" +
                             std::string(495, 0) + "last\n");
}

BOOST_AUTO_TEST_CASE(output_that_just_fits_is_whole) {
  settings.max_log_bytes = 1000;
  run(script("head -c 1000 /dev/zero"));
  BOOST_TEST(output() == std::string(1000, 0));
}

BOOST_AUTO_TEST_CASE(a_full_disk_does_not_stop_the_command) {
  fs::create_symlink("/dev/full", paths.log());
  BOOST_TEST(run(script("head -c 9000000 /dev/zero")).state == RunState::succeeded);
}

BOOST_AUTO_TEST_CASE(a_background_child_does_not_hold_the_run) {
  BOOST_TEST(run(script("(" + until_go + ") & echo $! >child")).state == RunState::succeeded);
  BOOST_TEST(is_running(pid_in("child")));
}

BOOST_AUTO_TEST_CASE(a_process_left_behind_prints_into_the_log_after_the_end) {
  for (const std::string start : {"sh", "setsid sh"}) {
    LaunchFixture world;
    const std::string child = until_go + "head -c 200000 /dev/zero; echo late; echo $$ >survived";
    BOOST_TEST(world.run(world.script(start + " -c '" + child + "' &")).state == RunState::succeeded);
    world.await_shim_end();
    world.launcher->release(id);
    world.await_no_attempt_files();
    world.launcher.reset();
    write_file(world.folder / "go", "");
    world.pid_in("survived");
    world.await_output("late\n");
    wait_until("the reader of its output ends",
               [&] { return processes_with_variable("TABLECUE_RUN_FILE=" + world.paths.document()).empty(); });
  }
}

BOOST_AUTO_TEST_CASE(the_list_of_tables_is_whole_or_left_out_with_a_word) {
  const std::size_t longest = 32 * getpagesize() - sizeof "TABLECUE_UPDATED_TABLES=";
  Attempt attempt = script("echo ${#TABLECUE_UPDATED_TABLES} ${TABLECUE_LEFT_OUT-nothing}");
  TextMap& variables = std::get<CommandTarget>(attempt.target).env;
  variables["TABLECUE_UPDATED_TABLES"] = std::string(longest, 'x');
  run(attempt);
  BOOST_TEST(output() == fmt::format("{} nothing\n", longest));

  variables["TABLECUE_UPDATED_TABLES"] += 'x';
  attempt.id.attempt = ++id.attempt;
  BOOST_TEST(run(attempt).state == RunState::succeeded);
  BOOST_TEST(output().starts_with(R"(tablecue: left out, since the variable "TABLECUE_UPDATED_TABLES" is too long)"));
  BOOST_TEST(output().ends_with("\n0 TABLECUE_UPDATED_TABLES\n"));

  variables["OWN"] = std::string(longest + 30, 'x');
  variables["TABLECUE_UPDATED_TABLES"] += std::string(100, 'x');
  BOOST_TEST(contains(failure_of(attempt), R"(the variable "OWN" is too long)"));
}

BOOST_AUTO_TEST_CASE(a_shortage_is_outwaited) {
  fs::create_symlink("/dev/full", paths.document());
  const auto heard = launch(script("echo ran"));
  // Another attempt takes longer than the tries that any other error gets.
  Attempt other = script("sleep 0.5");
  other.id.attempt = 2;
  run(other);
  BOOST_TEST(heard->starts + heard->ends == 0);
  fs::remove(paths.document());
  BOOST_TEST(heard->await_end().state == RunState::succeeded);
  BOOST_TEST(output() == "ran\n");
}

// UBSan opens a pipe to check a virtual table, and reports a fault when it cannot.
#ifndef __SANITIZE_ADDRESS__
BOOST_AUTO_TEST_CASE(a_lack_of_descriptors_at_any_step_only_delays_the_start) {
  launcher = make_launcher(settings);
  Attempt attempt = script("printf x >>starts");
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  rlimit tight{static_cast<rlim_t>(open_file("/dev/null", O_RDONLY).get()), usual.rlim_max};
  std::vector<std::shared_ptr<Heard>> all;
  for (; attempt.id.attempt <= 8; ++attempt.id.attempt, ++tight.rlim_cur) {
    setrlimit(RLIMIT_NOFILE, &tight);
    all.push_back(launch(attempt));
    // The launcher works in order, so this ends only after it has tried the command.
    run({.id = {RunKey{"tc-2"}, attempt.id.attempt}, .target = HttpTarget{}, .cancelled = true});
  }
  setrlimit(RLIMIT_NOFILE, &usual);
  for (const auto& heard : all) BOOST_TEST(heard->await_end().state == RunState::succeeded);
  BOOST_TEST(read_file(folder / "starts").size() == all.size());
}
#endif

BOOST_AUTO_TEST_CASE(a_command_that_cannot_be_let_go_tells_why) {
  CommandProcess command;
  command.let_go(Descriptor{});
  BOOST_TEST(waitpid(command.pid(), nullptr, 0) == command.pid());
  BOOST_TEST(command.start_failure() == "cannot start the command: sendmsg: Bad file descriptor");
}

BOOST_AUTO_TEST_CASE(a_command_released_while_it_runs_is_cleared_up_after_its_end) {
  const auto heard = launch(script("echo $PPID >shim; " + until_go));
  const pid_t shim = pid_in("shim");
  launcher->release(id);
  write_file(folder / "go", "");
  await_no_attempt_files();
  BOOST_TEST(!identify_process(shim));
}

BOOST_AUTO_TEST_CASE(many_commands_at_once_each_run_once) {
  std::vector<std::shared_ptr<Heard>> all;
  for (; id.attempt <= 100; ++id.attempt) all.push_back(launch(script("printf x >>starts")));
  for (const auto& heard : all) BOOST_TEST(heard->await_end().state == RunState::succeeded);
  BOOST_TEST(read_file(folder / "starts").size() == 100U);
}

BOOST_AUTO_TEST_CASE(an_outcome_that_nobody_stores_gets_a_file) {
  BOOST_TEST(run(script("exit 3")).exit_code.value() == 3);
  wait_until("the shim has written it", [&] { return read_if_present(paths.exit_record()).has_value(); });
  BOOST_TEST(decode_exit_record(read_file(paths.exit_record())).value().exit_code.value() == 3);
}

BOOST_AUTO_TEST_CASE(idle_shims_that_are_killed_are_replaced_and_none_outlives_the_launcher) {
  const auto idle_shims = [] {
    std::vector<pid_t> pids = processes_with_variable("TEST_PROCESS=" + std::to_string(getpid()));
    std::erase_if(pids, [](pid_t pid) { return !runs_program(pid, "tablecue-idle"); });
    return pids;
  };
  const ScopedVariable mark("TEST_PROCESS", std::to_string(getpid()));
  for (; id.attempt <= 2; ++id.attempt) {
    for (const pid_t pid : idle_shims()) kill(pid, SIGKILL);
    wait_until("they are dead", [&] { return idle_shims().empty(); });
    BOOST_TEST(run(counted()).state == RunState::succeeded);
    wait_until("there are a fork server, a spare and its child", [&] { return idle_shims().size() == 3; });
  }
  BOOST_TEST(starts() == 2U);
  launcher.reset();
  BOOST_TEST(idle_shims().empty());
}

BOOST_AUTO_TEST_CASE(a_missing_shim_is_refused_at_once) {
  settings.shim_path = folder / "absent";
  BOOST_CHECK_THROW(make_launcher(settings), std::system_error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
