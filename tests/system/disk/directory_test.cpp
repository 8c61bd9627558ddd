// The life of a data directory: its first start, its lock, backup and restore.

#include <csignal>

#include <boost/test/unit_test.hpp>

#include "storage/maintenance/backup.h"
#include "tests/system/disk/helpers.h"

namespace tablecue::testing {
namespace {

namespace fs = std::filesystem;

constexpr int killed = 128 + SIGKILL;

constexpr std::string_view endless_job = R"(
tables: {orders: {}, slow: {}}
jobs:
  report:
    trigger: {table_update: {table_names: [orders]}}
    run: {command: [echo, reported]}
  endless:
    trigger: {table_update: {table_names: [slow]}}
    run: {command: [sleep, "600"]}
)";

// A stopped daemon that has taken version 7, and a backup of it.
struct BackedUp {
  BackedUp() {
    daemon.start();
    daemon.commit("orders", 7);
    daemon.wait_for_run("report", 0, "succeeded");
    BOOST_REQUIRE(daemon.command({"backup", backup}).status == 0);
    daemon.stop();
  }

  Finished restore() const { return daemon.command({"restore", backup, "--config", daemon.config_file()}); }

  // Kills the command at each of its steps in turn. What it leaves in `to` is whole, refused or empty.
  void crash_at_every_step(const std::string& command, const fs::path& from) const {
    const fs::path to = daemon.folder() / "copy";
    std::size_t refused = 0;
    for (int step = 1, status = killed; status == killed; ++step) {
      BOOST_TEST_CONTEXT(command << " at step " << step) {
        fs::remove_all(to);
        status =
            run_program({built_path("tablecue-faulty"), command, from, to}, {{"CRASH_AT_STEP", std::to_string(step)}})
                .status;
        BOOST_REQUIRE(status == killed || status == 0);
        if (fs::exists(to / "FORMAT")) {
          const DataDirectory copy(to);
          BOOST_TEST(verify_database(copy).sequence.value > 0U);
          BOOST_TEST(copy.restore_note().has_value());
        } else if (fs::exists(to) && !fs::is_empty(to)) {
          BOOST_TEST(contains(storage_error([&] { const DataDirectory copy(to); }), "was cut short"));
          ++refused;
        }
      }
    }
    BOOST_TEST(refused > 5U);
    BOOST_TEST(fs::exists(to / "FORMAT"));
  }

  TestDaemon daemon{one_job};
  fs::path data{daemon.folder() / "data"};
  fs::path backup{daemon.folder() / "backup"};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(directory)

BOOST_AUTO_TEST_CASE(a_crash_at_any_step_of_the_first_start_leaves_one_that_starts_clean) {
  TestDaemon daemon(one_job);
  for (int step = 1;; ++step) {
    lose_folder(daemon.folder() / "data");
    daemon.use_program(built_path("tablecue-faulty"));
    if (daemon.try_start({{"CRASH_AT_STEP", std::to_string(step)}})) {
      BOOST_TEST(step > 15);
      break;
    }
    BOOST_REQUIRE(daemon.process().wait() == killed);
    daemon.use_program(built_path("tablecue"));
    daemon.start();
    daemon.commit("orders", 0);
    daemon.wait_for_run("report", 0, "succeeded");
    daemon.kill();
  }
}

BOOST_AUTO_TEST_CASE(a_directory_has_one_daemon_and_a_shim_does_not_hold_it) {
  TestDaemon first(endless_job);
  first.start();
  first.commit("slow", 0);
  first.wait_for_run("endless", 0, "running");
  TestDaemon second(fmt::format("data_dir: {}\n{}", (first.folder() / "data").string(), endless_job));
  BOOST_REQUIRE(!second.try_start());
  BOOST_TEST(second.process().wait() == 1);
  BOOST_TEST(contains(second.log(), "is in use by another tablecue"), second.log());
  BOOST_TEST(contains(first.command({"repair", "--config", first.config_file()}).errors, "is in use"));
  BOOST_TEST(first.commit("orders", 0).at("accepted").as_int64() == 1);

  first.kill();
  second.start();
  BOOST_TEST(second.runs("endless").at(0).at("state").as_string() == "running");
}

BOOST_AUTO_TEST_CASE(a_backup_under_load_restores_paused_with_all_that_was_acknowledged_before_it) {
  TestDaemon daemon(endless_job);
  daemon.start();
  daemon.commit("slow", 0);
  const auto running = daemon.wait_for_run("endless", 0, "running");
  const Sender sender(daemon, "orders");
  const Sender other(daemon, "other");
  for (int round = 0; round < 3; ++round) {
    sender.wait_for_more(10);
    const std::int64_t acknowledged = sender.acknowledged();
    TestDaemon restored(endless_job);
    const fs::path backup = restored.folder() / "backup";
    const Finished made = daemon.command({"backup", backup});
    BOOST_REQUIRE_MESSAGE(made.status == 0, made.errors);
    BOOST_REQUIRE(restored.command({"restore", backup, "--config", restored.config_file()}).status == 0);
    restored.start();
    BOOST_TEST(version_of(restored, "orders") >= acknowledged);
    BOOST_TEST(restored.commit("orders", acknowledged).at("duplicates").as_int64() == 1);
    restored.kill();
    restored.start();
    restored.wait_for_job("report", "paused");
    restored.wait_for_job("endless", "paused");
    BOOST_CHECK(restored.wait_for_run("endless", 0, "unknown").at("key") == running.at("key"));
  }
  sender.wait_for_more(1);
}

BOOST_FIXTURE_TEST_CASE(a_backup_goes_only_into_an_empty_folder_outside_the_data, BackedUp) {
  daemon.start();
  BOOST_TEST(contains(daemon.command({"backup", backup}).errors, "is not empty"));
  BOOST_TEST(contains(daemon.command({"backup", data / "inside"}).errors, "Name a folder outside it"));
}

BOOST_FIXTURE_TEST_CASE(restore_overwrites_nothing, BackedUp) {
  const auto before = fingerprint(data);
  const Finished refused = restore();
  BOOST_TEST(refused.status == 1);
  BOOST_TEST(contains(refused.errors, "is not empty"), refused.errors);
  BOOST_CHECK(fingerprint(data) == before);
}

BOOST_FIXTURE_TEST_CASE(restore_refuses_a_damaged_backup_and_a_folder_that_is_none, BackedUp) {
  lose_folder(data);
  change_file(numbered_files(backup / "db", ".sst").at(0), [](std::string& bytes) { bytes.at(20) ^= 1; });
  BOOST_TEST(contains(restore().errors, "is damaged"));
  fs::remove_all(backup);
  BOOST_TEST(contains(restore().errors, "is not a data directory or backup"));
  fs::create_directory(backup);
  BOOST_TEST(contains(restore().errors, "is not a data directory or backup"));
  BOOST_TEST(fs::is_empty(backup));
  BOOST_TEST(!fs::exists(data));
}

// Permissions do not bind root, so the fingerprint is what shows that nothing is written.
BOOST_FIXTURE_TEST_CASE(restore_only_reads_the_backup, BackedUp) {
  lose_folder(data);
  const auto before = fingerprint(backup);
  const auto set_writable = [&](fs::perm_options option) {
    for (const auto& [path, content] : before) fs::permissions(path, fs::perms::owner_write, option);
    fs::permissions(backup, fs::perms::owner_write, option);
  };
  set_writable(fs::perm_options::remove);
  const Finished restored = restore();
  set_writable(fs::perm_options::add);
  BOOST_TEST(restored.status == 0, restored.errors);
  BOOST_CHECK(fingerprint(backup) == before);
  daemon.start();
  BOOST_TEST(version_of(daemon, "orders") == 7);
}

BOOST_FIXTURE_TEST_CASE(a_copy_that_is_cut_short_is_never_opened, BackedUp) {
  crash_at_every_step("backup", data);
  crash_at_every_step("restore", backup);
  fs::remove(backup / "high-water");
  crash_at_every_step("repair", backup);
  daemon.start();
  BOOST_TEST(version_of(daemon, "orders") == 7);
  BOOST_TEST(!fs::exists(data / "backup.tmp"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
