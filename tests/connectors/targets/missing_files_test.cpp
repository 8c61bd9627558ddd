// Somebody removes an attempt's files: no command starts twice, and none is kept from its first start.

#include <future>

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>
#include <sys/wait.h>

#include "connectors/targets/shim_spawner.h"
#include "fixture.h"

namespace tablecue::testing {
namespace {

// Each is a list of paths in the data directory.
using Loss = std::vector<std::string>;
const std::vector<Loss> losses{{"attempts/tc-1.1.lock"},
                               {"attempts/tc-1.1.claim"},
                               {"attempts/tc-1.1.json"},
                               {"attempts/tc-1.1.exit"},
                               {"attempts/id"},
                               {"logs/tc-1.1.log"},
                               {"attempts/tc-1.1.lock", "attempts/tc-1.1.claim"},
                               {"attempts"},
                               {"logs"},
                               {"attempts", "logs"}};

struct LossFixture : LaunchFixture {
  void lose(const Loss& loss) const {
    for (const std::string& path : loss) std::filesystem::remove_all(folder / "data" / path);
  }

  // As after a restart. The launcher is left to find out by itself, unless nothing at all is left to find.
  Attempt resumed(const Loss& loss) const {
    Attempt attempt = counted();
    attempt.only_adopt = loss == losses.back();
    return attempt;
  }

  void await_death(std::string_view file) const {
    wait_until("a process ends", [pid = pid_in(file)] { return !is_running(pid); });
  }
};

template <class Check>
void for_each_loss(Check check) {
  for (const Loss& loss : losses) {
    BOOST_TEST_INFO_SCOPE(fmt::to_string(fmt::join(loss, " and ")));
    LossFixture world;
    check(world, loss);
    BOOST_TEST(world.starts() == 1U);
  }
}

BOOST_FIXTURE_TEST_SUITE(missing_files, LossFixture)

BOOST_AUTO_TEST_CASE(a_new_run_starts_and_keeps_its_output) {
  for_each_loss([](LossFixture& world, const Loss& loss) {
    world.launcher = make_launcher(world.settings);
    world.lose(loss);
    BOOST_TEST(world.run(world.counted("echo ran")).state == RunState::succeeded);
    BOOST_TEST(world.output() == "ran\n");
  });
}

BOOST_AUTO_TEST_CASE(a_command_that_is_followed_keeps_its_outcome) {
  for_each_loss([](LossFixture& world, const Loss& loss) {
    const auto heard = world.launch(world.counted(until_go + "exit 3"));
    heard->await_start();
    world.lose(loss);
    write_file(world.folder / "go", "");
    BOOST_TEST(heard->await_end().message == "exited with status 3");
  });
}

BOOST_AUTO_TEST_CASE(an_exit_record_may_be_removed_before_it_is_read) {
  std::promise<void> removed;
  std::promise<Outcome> ended;
  launcher = make_launcher(settings);
  // The first callback holds the launcher's thread.
  launcher->launch(script("echo $PPID >shim; exit 3"),
                   {[&] { removed.get_future().wait(); }, [&](Outcome outcome) { ended.set_value(outcome); }});
  await_death("shim");
  lose({"attempts", "logs"});
  removed.set_value();
  BOOST_TEST(ended.get_future().get().message == "exited with status 3");
  launcher.reset();
}

BOOST_AUTO_TEST_CASE(a_living_shim_is_adopted) {
  for_each_loss([](LossFixture& world, const Loss& loss) {
    world.orphan(until_go + "exit 3");
    world.lose(loss);
    const auto heard = world.launch(world.resumed(loss));
    heard->await_start();
    write_file(world.folder / "go", "");
    BOOST_TEST(heard->await_end().message == "exited with status 3");
  });
}

BOOST_AUTO_TEST_CASE(a_shim_that_is_found_without_files_can_be_cancelled) {
  orphan(until_go);
  lose(losses.back());
  const auto heard = launch(resumed(losses.back()));
  launcher->cancel(id);
  BOOST_TEST(heard->await_end().state == RunState::cancelled);
  BOOST_TEST(!is_running(pid_in("command")));
}

BOOST_AUTO_TEST_CASE(an_ended_command_is_unknown_only_without_its_exit_record) {
  for_each_loss([](LossFixture& world, const Loss& loss) {
    world.orphan("exit 3");
    world.await_death("shim");
    world.lose(loss);
    const bool has_record = std::filesystem::exists(world.paths.exit_record());
    const Outcome outcome = world.run(world.resumed(loss));
    BOOST_TEST(outcome.state == (has_record ? RunState::failed : RunState::unknown));
    BOOST_TEST(contains(outcome.message, has_record ? "exited with status 3" : "removed"));
  });
}

BOOST_AUTO_TEST_CASE(what_survives_its_shim_is_ended_and_no_other_daemons_command) {
  orphan(until_go);  // Under the same key and attempt.
  for_each_loss([](LossFixture& world, const Loss& loss) {
    world.orphan(until_go);
    kill(world.pid_in("shim"), SIGKILL);
    world.await_death("shim");
    world.lose(loss);
    const Outcome outcome = world.run(world.resumed(loss));
    BOOST_TEST(outcome.state == RunState::unknown);
    BOOST_TEST(contains(outcome.message, "what still ran of the command was ended"));
    world.await_death("command");
  });
  BOOST_TEST(is_running(pid_in("command")));
}

BOOST_AUTO_TEST_CASE(a_shim_whose_lock_was_removed_starts_nothing) {
  Descriptor lock = try_lock(paths.lock());
  lose({"attempts/tc-1.1.lock"});
  waitpid(ShimSpawner(settings).spawn(counted(), paths, std::move(lock)).pid, nullptr, 0);
  BOOST_TEST(starts() == 0U);
  BOOST_TEST(run(counted()).state == RunState::succeeded);
}

BOOST_AUTO_TEST_CASE(the_files_id_lasts_as_long_as_the_folder) {
  launcher = make_launcher(settings);
  const std::string first = launcher->files_id();
  BOOST_TEST(make_launcher(settings)->files_id() == first);
  lose({"attempts"});
  run(counted());
  const std::string second = launcher->files_id();
  BOOST_TEST(second != first);
  BOOST_TEST(make_launcher(settings)->files_id() == second);
  write_file(folder / "data/attempts/id", "");  // Torn by a power cut.
  BOOST_TEST(make_launcher(settings)->files_id().size() == first.size());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
