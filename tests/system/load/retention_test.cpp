#include <algorithm>
#include <numeric>
#include <random>
#include <span>
#include <thread>

#include <boost/json/serialize.hpp>
#include <boost/test/unit_test.hpp>
#include <fmt/core.h>

#include "storage/records/keys.h"
#include "storage/records/scan.h"
#include "storage/store/database.h"
#include "tests/support/daemon.h"
#include "tests/system/load/measure.h"

namespace tablecue::testing {
namespace {

constexpr double one_second_in_days = 1.0 / 86'400;

// RocksDB frees space once in four flushes of 16 MiB, so the size is a sawtooth. Long ids that do not compress make
// one tooth in about 200 steps, and each third of the load spans more than one.
constexpr std::size_t commits_per_step = 100;
constexpr std::size_t id_bytes = 1000;
constexpr std::size_t s3_events_per_step = 10;
constexpr std::chrono::milliseconds step_time{20};

std::string config_with(double retention_days) {
  return fmt::format(R"(
retention_days: {:.9f}
tables: {{events: {{}}, lake: {{location: "s3://lake/t"}}, owed: {{}}, unread: {{}}, last: {{}}}}
jobs:
  talkative:
    trigger: {{table_update: {{table_names: [events], min_time_between_triggers_seconds: 0.05}}}}
    run: {{command: [head, -c, "20000", /dev/urandom]}}
  flaky:
    trigger: {{table_update: {{table_names: [lake], min_time_between_triggers_seconds: 0.05}}}}
    run: {{command: "echo trying; case $TABLECUE_RUN_KEY in *[0-7]) test -e mended; esac"}}
  broken:
    trigger: {{table_update: {{table_names: [owed]}}}}
    run: {{command: "echo complaint; test -e mended"}}
  paused:
    trigger: {{table_update: {{table_names: [unread]}}}}
    run: {{command: ["true"]}}
  last:
    trigger: {{table_update: {{table_names: [last]}}}}
    run: {{command: ["false"]}}
)",
                     retention_days);
}

std::size_t mean_of(std::span<const std::size_t> samples) {
  return std::reduce(samples.begin(), samples.end()) / samples.size();
}

std::string s3_event(std::size_t version) {
  return fmt::format(R"({{"eventName": "ObjectCreated:Put", "s3": {{"bucket": {{"name": "lake"}}, )"
                     R"("object": {{"key": "t/_delta_log/{:020}.json", "sequencer": "{:016X}"}}}}}})"
                     "\n",
                     version, version + 1);
}

class SteadyLoad {
 public:
  explicit SteadyLoad(double retention_days) : retention_days_(retention_days), daemon_(config_with(retention_days)) {
    daemon_.start();
  }

  TestDaemon& daemon() { return daemon_; }
  std::filesystem::path data() const { return daemon_.folder() / "data"; }
  std::size_t log_files() const { return next_log_file_; }

  // Runs the load, and returns whether the mean size in its last third is within a third of that in its middle one.
  // Steady growth would put it two thirds above.
  bool levels_off(std::size_t steps) {
    std::vector<std::size_t> sizes;
    const auto began = std::chrono::steady_clock::now();
    while (sizes.size() < steps) {
      // A late step is not made up for, since a burst would be no steady load.
      const auto step_end = std::chrono::steady_clock::now() + step_time;
      send_step();
      sizes.push_back(disk_bytes(data()));
      std::this_thread::sleep_until(step_end);
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;
    const std::size_t middle = mean_of(std::span(sizes).subspan(steps / 3, steps / 3));
    const std::size_t last = mean_of(std::span(sizes).last(steps / 3));
    fmt::print("Retention of {:.0f} s: {} commits with ids of {} bytes and {} S3 events in {:.0f} s\n",
               retention_days_ / one_second_in_days, next_version_, id_bytes, next_log_file_, elapsed.count());
    fmt::print("  data directory (mean): {:.1f} MiB in the middle third, {:.1f} in the last; peak {:.1f}\n",
               in_mib(middle), in_mib(last), in_mib(std::ranges::max(sizes)));
    return last <= middle + middle / 3;
  }

  std::size_t listed(const std::string& path, std::string_view name) const {
    return daemon_.get_json(path).at(name).as_array().size();
  }

 private:
  void send_step() {
    std::string commits;
    for (std::size_t count = 0; count < commits_per_step; ++count) {
      std::string id(id_bytes, ' ');
      for (char& letter : id) letter = static_cast<char>('a' + random_() % 26);
      commits += fmt::format("{{\"table\": \"events\", \"version\": {}, \"id\": \"{}\"}}\n", next_version_++, id);
    }
    std::string events;
    for (std::size_t count = 0; count < s3_events_per_step; ++count) events += s3_event(next_log_file_++);
    BOOST_TEST_REQUIRE(daemon_.post_json("/v1/commits", commits).at("accepted") == commits_per_step);
    BOOST_TEST_REQUIRE(daemon_.post_json("/v1/feeds/s3", events).at("accepted") == s3_events_per_step);
  }

  double retention_days_;
  TestDaemon daemon_;
  std::minstd_rand random_;
  std::size_t next_version_{};
  std::size_t next_log_file_{};
};

[[maybe_unused]] std::size_t stored(const Database& database, keys::Kind kind) {
  std::size_t count = 0;
  scan(database, keys::prefix(kind), [&](std::string_view, std::string_view) { return ++count > 0; });
  return count;
}

// Raises an alert and waits for it to expire. Alerts go last in a sweep, so all that is older has been judged.
void outlast_history(SteadyLoad& load, std::int64_t round) {
  load.daemon().commit("last", round);
  wait_until("the last job has failed", [&] {
    const auto runs = load.daemon().runs("last");
    return !runs.empty() && runs.back().at("state") == "failed" &&
           runs.back().at_pointer("/tables/last/version") == round;
  });
  wait_until("every alert has expired", [&] { return load.listed("/v1/alerts", "alerts") == 0; });
}

BOOST_AUTO_TEST_SUITE(retention)

// ThreadSanitizer slows the sweep below the rate of this load.
#ifndef __SANITIZE_THREAD__
BOOST_AUTO_TEST_CASE(disk_use_levels_off_and_history_goes) {
  SteadyLoad load(one_second_in_days);
  TestDaemon& daemon = load.daemon();
  BOOST_TEST(load.levels_off(sized(900, 3000)));

  // The long ids would hide a leak of anything smaller, so what remains is counted too.
  write_file(daemon.folder() / "mended", "");
  daemon.post_json("/v1/feeds/s3", s3_event(load.log_files()));
  wait_until("every run has expired", [&] {
    return daemon.get_json("/v1/jobs/flaky").at("state") == "idle" &&
           daemon.get_json("/v1/jobs/talkative").at("state") == "idle" && daemon.runs("").empty();
  });
  outlast_history(load, 1);
  BOOST_TEST(daemon.stop() == 0);
  BOOST_TEST(std::distance(std::filesystem::directory_iterator(load.data() / "logs"), {}) <= 1);
  BOOST_TEST(std::distance(std::filesystem::directory_iterator(load.data() / "attempts"), {}) == 1);  // Its id.
  DataDirectory directory(load.data());
  const Database database(directory);
  using enum keys::Kind;
  for (const auto kind : {alert, commit_id, log_file}) BOOST_TEST(stored(database, kind) == 0U);
  // The failed run of the last job is still owed.
  for (const auto kind : {run, run_order, job_run, open_run}) BOOST_TEST(stored(database, kind) == 1U);
  BOOST_TEST(stored(database, log) <= 5U);  // The newest record of each table.
}
#endif

BOOST_AUTO_TEST_CASE(disk_use_grows_while_nothing_expires) {
  SteadyLoad load(1);
  BOOST_TEST(!load.levels_off(sized(600, 1500)));
  BOOST_TEST(load.listed("/v1/alerts", "alerts") > 0U);
}

BOOST_AUTO_TEST_CASE(what_is_owed_or_unread_stays) {
  SteadyLoad load(one_second_in_days / 5);
  TestDaemon& daemon = load.daemon();
  daemon.post_json("/v1/jobs/paused/pause");
  for (std::int64_t version = 0; version < 5; ++version) {
    for (const auto* table : {"events", "unread"}) daemon.commit(table, version);
  }
  daemon.commit("owed", 0);
  const std::string key = daemon.wait_for_run("broken", 0, "failed").at("key").as_string().c_str();
  daemon.post_json("/v1/jobs/broken/pause");
  daemon.commit("owed", 1);
  wait_until("consumed commits have expired", [&] { return load.listed("/v1/tables/events/commits", "commits") == 1; });
  outlast_history(load, 1);

  BOOST_TEST(load.listed("/v1/tables/unread/commits", "commits") == 5U);
  BOOST_TEST(load.listed("/v1/tables/owed/commits", "commits") == 2U);
  BOOST_TEST(load.listed("/v1/runs/" + key + "/commits", "commits") == 1U);
  BOOST_TEST(daemon.get("/v1/runs/" + key + "/log").body == "complaint\n");

  daemon.kill();
  daemon.write_config(config_with(1));
  write_file(daemon.folder() / "mended", "");
  daemon.start();
  for (const auto* job : {"paused", "broken"}) daemon.post_json(fmt::format("/v1/jobs/{}/resume", job));
  const auto unread = daemon.wait_for_run("paused", 0, "succeeded").at_pointer("/tables/unread");
  BOOST_TEST(unread.at("from_version") == -1);
  BOOST_TEST(unread.at("version") == 4);
  const auto owed = daemon.wait_for_run("broken", 1, "succeeded").at_pointer("/tables/owed");
  BOOST_TEST(owed.at("from_version") == -1);
  BOOST_TEST(owed.at("version") == 1);
}

BOOST_AUTO_TEST_CASE(old_versions_are_duplicates_after_their_ids_are_forgotten) {
  SteadyLoad load(one_second_in_days / 5);
  TestDaemon& daemon = load.daemon();
  const auto accepted = [&](const std::string& path, const std::string& body) {
    return daemon.post_json(path, body).at("accepted").as_int64();
  };
  const auto send_versions = [&] {
    std::int64_t count = 0;
    for (std::size_t version = 0; version < 3; ++version) {
      count += accepted("/v1/commits", fmt::format(R"({{"table": "events", "version": {0}, "id": "v{0}"}})", version));
      count += accepted("/v1/feeds/s3", s3_event(version));
    }
    return count;
  };
  const std::string unnumbered = R"({"table": "unread", "id": "once"})";
  BOOST_TEST(send_versions() == 6);
  BOOST_TEST(accepted("/v1/commits", unnumbered) == 1);
  outlast_history(load, 1);
  BOOST_TEST(send_versions() == 0);

  outlast_history(load, 2);
  daemon.kill();
  daemon.start();
  BOOST_TEST(send_versions() == 0);
  BOOST_TEST(accepted("/v1/commits", unnumbered) == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
