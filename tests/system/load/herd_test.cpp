// Many jobs come due on one commit, in a daemon that has few descriptors.

#include <algorithm>
#include <array>
#include <atomic>
#include <set>
#include <sstream>
#include <thread>

#include <boost/json/parse.hpp>
#include <boost/test/unit_test.hpp>
#include <fmt/core.h>

#include "connectors/targets/posix.h"
#include "tests/support/daemon.h"
#include "tests/support/http_target.h"
#include "tests/system/load/measure.h"

namespace tablecue::testing {
namespace {

constexpr std::size_t descriptor_limit = 256;

// Commands hold on until the gate opens, so that all that the daemon would start together are seen together.
constexpr std::string_view command_script = R"(
echo "+$TABLECUE_JOB" >> events
[ -e gate-is-open ] || flock --shared gate true
echo "-$TABLECUE_JOB" >> events
)";

class Herd {
 public:
  // `run_of` gives the `run` of the job with that number.
  Herd(std::size_t jobs, std::size_t max_commands, const std::function<std::string(std::size_t)>& run_of)
      : jobs_(jobs) {
    std::string config =
        fmt::format("limits: {{max_running_commands: {}}}\ntables: {{t: {{}}}}\njobs:\n", max_commands);
    for (std::size_t job = 0; job < jobs; ++job) {
      config += fmt::format("  j{}: {{trigger: {{table_update: {{table_names: [t]}}}}, run: {}}}\n", job, run_of(job));
    }
    daemon_.write_config(config);
    const auto program = daemon_.folder() / "limited";
    write_file(program, fmt::format("#!/bin/sh\nulimit -n {} && exec \"$PROGRAM\" \"$@\"\n", descriptor_limit));
    std::filesystem::permissions(program, std::filesystem::perms::owner_all);
    daemon_.use_program(program);
    daemon_.start({{"PROGRAM", built_path("tablecue")}});
    watcher_ = std::jthread([this, pid = daemon_.process().pid()](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
        most_descriptors_ = std::max(most_descriptors_.load(), open_descriptors(pid));
      }
    });
  }

  const TemporaryFolder& folder() const { return daemon_.folder(); }

  // Returns once each job has its run.
  void fire() {
    began_ = std::chrono::steady_clock::now();
    daemon_.commit("t", 1);
    wait_until("every job has fired", [&] { return daemon_.runs("").size() >= jobs_; });
  }

  // `done` counts the jobs that have run. Only a minute without progress is a failure.
  void await_end(const std::function<std::size_t()>& done) const {
    for (std::size_t count = done(); count < jobs_; count = done()) {
      wait_until("another job has run", [&] { return done() > count; });
      std::this_thread::sleep_for(std::chrono::milliseconds(100));  // Counting takes the daemon's CPU time.
    }
    wait_until("every run has succeeded", [&] {
      return std::ranges::all_of(daemon_.runs(""), [](const auto& run) { return run.at("state") == "succeeded"; });
    });
  }

  // `received` names a job each time that it was started.
  void check(std::string_view kind, const std::vector<std::string>& received) const {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began_;
    const std::set distinct(received.begin(), received.end());
    fmt::print("{} jobs with {} due at once, under a limit of {} descriptors\n", jobs_, kind, descriptor_limit);
    fmt::print("  {} starts of {} jobs in {:.1f} s; at most {} descriptors\n", received.size(), distinct.size(),
               elapsed.count(), most_descriptors_.load());
    BOOST_TEST(received.size() == jobs_);
    BOOST_TEST(distinct.size() == jobs_);
    BOOST_TEST(daemon_.runs("").size() == jobs_);
    // The other half is for connections.
    BOOST_TEST(most_descriptors_.load() <= descriptor_limit / 2);
    const std::string log = daemon_.log();
    const std::size_t warning = std::min(log.find(" warning "), log.size());
    BOOST_TEST(log.substr(warning, 200) == "");
  }

 private:
  std::size_t jobs_;
  TestDaemon daemon_{""};
  std::chrono::steady_clock::time_point began_;
  std::atomic<std::size_t> most_descriptors_;
  std::jthread watcher_;
};

// Returns the most commands that ran together, which are at least `together`.
std::size_t run_commands(std::size_t jobs, std::size_t max_commands, std::size_t together) {
  Herd herd(jobs, max_commands, [](std::size_t) { return "{command: [/bin/sh, job.sh]}"; });
  const auto count_of = [&](char sign) -> std::size_t {
    return std::ranges::count(read_file(herd.folder() / "events"), sign);
  };
  write_file(herd.folder() / "job.sh", command_script);
  Descriptor gate = try_lock(herd.folder() / "gate");
  herd.fire();
  wait_until("the first commands wait at the gate", [&] { return count_of('+') >= together; });
  write_file(herd.folder() / "gate-is-open", "");
  gate = {};
  herd.await_end([&] { return count_of('-'); });

  std::vector<std::string> started;
  std::size_t running = 0;
  std::size_t most_running = 0;
  std::istringstream events(read_file(herd.folder() / "events"));
  for (std::string event; events >> event;) {
    if (event.starts_with('+')) {
      started.push_back(event);
      most_running = std::max(most_running, ++running);
    } else {
      --running;
    }
  }
  herd.check("commands", started);
  fmt::print("  at most {} commands together; max_running_commands is {}\n", most_running, max_commands);
  return most_running;
}

BOOST_AUTO_TEST_SUITE(jobs_due_at_once)

BOOST_AUTO_TEST_CASE(commands_run_once_each_within_their_limit) {
  BOOST_TEST(run_commands(sized(500, 10'000), 16, 16) == 16U);
}

BOOST_AUTO_TEST_CASE(commands_take_no_more_than_their_share_of_descriptors) {
  constexpr std::size_t share = descriptor_limit / 8;
  BOOST_TEST(run_commands(300, 1000, share) == share);
}

BOOST_AUTO_TEST_CASE(requests_to_many_targets_arrive_once_each) {
  std::array<HttpTargetServer, 8> targets;
  Herd herd(sized(1000, 10'000), 16, [&](std::size_t job) {
    return fmt::format("{{http: {{url: '{}'}}}}", targets[job % targets.size()].url());
  });
  herd.fire();
  herd.await_end([&] {
    std::size_t count = 0;
    for (const HttpTargetServer& target : targets) count += target.request_count();
    return count;
  });
  std::vector<std::string> started;
  for (const HttpTargetServer& target : targets) {
    for (const ReceivedRequest& request : target.requests()) {
      started.emplace_back(boost::json::parse(request.body).at("job").as_string());
    }
  }
  herd.check("HTTP targets", started);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
