// Damage to a data directory at rest: each kind is refused untouched, and then repaired.

#include <random>

#include <boost/test/unit_test.hpp>

#include "storage/maintenance/repair.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"
#include "tests/system/disk/helpers.h"

namespace tablecue::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t log_block_bytes = 32768;
constexpr std::size_t log_header_bytes = 7;
constexpr std::int64_t last_flushed = 300;
constexpr std::int64_t last_version = 1300;
constexpr std::int64_t first_in_last_block = last_version - 3;

const TableName orders{"orders"};

// One synced write for each version of `orders`. Version 0 and its run are in the first table file, those up to
// last_flushed in the second, and the others in the log.
class Sample {
 public:
  Sample() {
    daemon_.start();
    daemon_.commit("orders", 0);
    run_key = daemon_.wait_for_run("report", 0, "succeeded").at("key").as_string();
    daemon_.stop();
    DataDirectory directory(data());
    Database database(directory);
    std::size_t write_bytes = 0;
    for (std::int64_t version = 1; version <= last_version; ++version) {
      const std::size_t start = fs::file_size(numbered_files(directory.database(), ".log").back());
      offsets[version] = start;
      write(database, version, padding_for(version, start, write_bytes));
      if (start < log_block_bytes / 2)
        write_bytes = fs::file_size(numbered_files(directory.database(), ".log").back()) - start;
      if (version == last_flushed) database.flush();
    }
    mark = database.mark();
  }

  fs::path data() const { return daemon_.folder() / "data"; }

  std::string run_key;
  std::map<std::int64_t, std::size_t> offsets;  // In the log.
  JournalMark mark;

 private:
  // Fixes where records lie in the log's blocks, whatever their size.
  static std::size_t padding_for(std::int64_t version, std::size_t start, std::size_t write_bytes) {
    const std::size_t room = log_block_bytes - (start % log_block_bytes);
    // This one reaches into a new block, which then holds all that follow.
    if (version == first_in_last_block - 1) return room;
    // No record crosses the end of the log's second block, which is what lets a hole in it be silent.
    const bool ends_second_block =
        start / log_block_bytes == 1 && room > write_bytes + 3 && room < (2 * write_bytes) + 10;
    return ends_second_block ? room - write_bytes - 3 : 0;
  }

  static void write(Database& database, std::int64_t number, std::size_t padding) {
    const Sequence sequence{database.mark().sequence.value + 1};
    const Moment before = database.mark().moment;
    const Moment now{before.instant + std::chrono::milliseconds(1), before.wall + std::chrono::milliseconds(1)};
    const Version version{number};
    Table table;
    table.view.record = sequence;
    table.view.position.version = version;
    table.view.position.sequence = sequence;
    table.seen.insert({Version{0}, version});
    Batch batch;
    batch.put(keys::log(orders, sequence),
              encode_log_entry(table, {sequence, now, "commits", {{{.version = version}}}}));
    batch.put(keys::retired(orders, "padding"), std::string(padding, ' '));
    database.write({&batch, 1}, sequence, now);
  }

  TestDaemon daemon_{one_job};
};

const Sample& sample() {
  static const Sample made;
  return made;
}

struct Damaged {
  Damaged() { copy_folder(sample().data(), data); }

  fs::path log() const { return numbered_files(data / "db", ".log").back(); }
  fs::path table_file(std::size_t index) const { return numbered_files(data / "db", ".sst").at(index); }
  fs::path manifest() const {
    const std::string current = read_file(data / "db/CURRENT");
    return data / "db" / current.substr(0, current.find('\n'));
  }

  static void flip_bit(const fs::path& file, std::size_t offset) {
    change_file(file, [&](std::string& bytes) { bytes.at(offset) ^= 0x40; });
  }
  void zero_log(std::size_t offset, std::size_t count) const {
    change_file(log(), [&](std::string& bytes) { bytes.replace(offset, count, count, '\0'); });
  }

  // Leaves the daemon serving the copy.
  void refuse_and_repair(std::string_view refusal = "is damaged") {
    expect_refusal(daemon, refusal);
    BOOST_TEST(contains(daemon.log(), "`tablecue repair`"), daemon.log());
    const auto before = fingerprint(data);
    const Finished repaired = daemon.command({"repair", "--config", daemon.config_file()});
    BOOST_REQUIRE_MESSAGE(repaired.status == 0, repaired.errors);
    BOOST_CHECK(fingerprint(data) == before);
    report = repaired.output;
    copy_folder(daemon.folder() / "data.repaired", data);
    BOOST_TEST(verify_database(DataDirectory(data)).sequence.value > sample().mark.sequence.value);
    daemon.start();
    daemon.wait_for_job("report", "paused");
  }

  void expect_report(std::string_view part) const { BOOST_TEST(contains(report, part), report); }

  std::size_t count_commits() const {
    std::size_t count = 0;
    for (boost::json::value token = ""; !token.is_null();) {
      const auto page =
          daemon.get_json(fmt::format("/v1/tables/orders/commits?limit=1000&page_token={}", token.as_string().c_str()));
      count += page.at("commits").as_array().size();
      token = page.at("next_page_token");
    }
    return count;
  }

  void expect_to_work(std::size_t earlier_runs, std::int64_t from_version) const {
    daemon.commit("orders", 2000);
    daemon.post_json("/v1/jobs/report/resume");
    const auto run = daemon.wait_for_run("report", earlier_runs, "succeeded");
    BOOST_TEST(run.at_pointer("/tables/orders/from_version").as_int64() == from_version);
    BOOST_TEST(run.at_pointer("/tables/orders/version").as_int64() == 2000);
  }

  // The copy holds every version up to this one, and no other.
  void expect_prefix(std::int64_t version) const {
    BOOST_TEST(version_of(daemon, "orders") == version);
    BOOST_TEST(count_commits() == static_cast<std::size_t>(version + 1));
    BOOST_TEST(daemon.get("/v1/runs/" + sample().run_key + "/log").body == "reported\n");
    if (version < last_version) {
      const WallTime end = sample().mark.moment.wall;
      expect_report(fmt::format("Lost: the last {} synced write(s) of {}, made between {} and {}.",
                                last_version - version, sample().mark.writes,
                                format_time(end - std::chrono::milliseconds(last_version - version)),
                                format_time(end)));
    } else {
      BOOST_TEST(!contains(report, "Lost"), report);
    }
    expect_to_work(1, 0);
  }

  // Its record starts in the log's last block, as do those of a few more.
  std::int64_t version_in_last_block() const {
    const std::int64_t version = first_in_last_block;
    BOOST_REQUIRE(sample().offsets.at(version) / log_block_bytes == fs::file_size(log()) / log_block_bytes);
    return version;
  }

  // As it stood before the last write was synced.
  void take_back_high_water() const {
    JournalMark earlier = sample().mark;
    --earlier.writes;
    HighWater(data / "high-water").write(earlier);
  }

  TestDaemon daemon{one_job};
  fs::path data{daemon.folder() / "data"};
  std::string report;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(damage, Damaged)

BOOST_AUTO_TEST_CASE(a_healthy_directory_needs_no_repair) {
  const auto before = fingerprint(data);
  const Finished repaired = daemon.command({"repair", "--config", daemon.config_file()});
  BOOST_TEST(repaired.status == 0);
  BOOST_TEST(contains(repaired.output, "is healthy"), repaired.output);
  BOOST_TEST(!fs::exists(daemon.folder() / "data.repaired"));
  BOOST_CHECK(fingerprint(data) == before);
}

BOOST_AUTO_TEST_CASE(an_unacknowledged_last_record_cut_short_is_no_damage) {
  fs::resize_file(log(), fs::file_size(log()) - 10);
  take_back_high_water();
  daemon.start();
  BOOST_TEST(version_of(daemon, "orders") == last_version - 1);
}

BOOST_AUTO_TEST_CASE(an_acknowledged_last_record_cut_short) {
  fs::resize_file(log(), fs::file_size(log()) - 10);
  refuse_and_repair("synced writes");
  expect_prefix(last_version - 1);
}

BOOST_AUTO_TEST_CASE(a_bit_flipped_in_the_middle_of_the_log) {
  flip_bit(log(), sample().offsets.at(601) + 20);
  refuse_and_repair();
  expect_prefix(600);
}

BOOST_AUTO_TEST_CASE(the_end_of_the_last_record_zeroed) {
  zero_log(fs::file_size(log()) - 30, 30);
  refuse_and_repair();
  expect_prefix(last_version - 1);
}

BOOST_AUTO_TEST_CASE(the_end_of_an_unacknowledged_last_record_zeroed) {
  zero_log(fs::file_size(log()) - 30, 30);
  take_back_high_water();
  refuse_and_repair();
  expect_report("The log holds every synced write");
  BOOST_TEST(version_of(daemon, "orders") == last_version - 1);
}

// RocksDB itself opens the next three without a word, so the refusal is the count's.
BOOST_AUTO_TEST_CASE(a_length_damaged_in_the_last_block) {
  const std::int64_t version = version_in_last_block();
  flip_bit(log(), sample().offsets.at(version) + 5);
  refuse_and_repair("synced writes");
  expect_prefix(version - 1);
}

BOOST_AUTO_TEST_CASE(a_header_zeroed_in_the_last_block) {
  const std::int64_t version = version_in_last_block();
  zero_log(sample().offsets.at(version), log_header_bytes);
  refuse_and_repair("synced writes");
  expect_prefix(version - 1);
}

BOOST_AUTO_TEST_CASE(a_silent_hole_in_the_middle_of_the_log) {
  const std::int64_t version = 600;
  BOOST_REQUIRE(sample().offsets.at(version) / log_block_bytes == 1);
  zero_log(sample().offsets.at(version), log_header_bytes);
  refuse_and_repair("synced writes");
  expect_prefix(version - 1);
}

BOOST_AUTO_TEST_CASE(a_deleted_log) {
  fs::remove(log());
  refuse_and_repair();
  expect_prefix(last_flushed);
}

BOOST_AUTO_TEST_CASE(a_bit_flipped_in_a_table_file_loses_one_block) {
  const std::string name = table_file(1).filename();
  flip_bit(table_file(1), fs::file_size(table_file(1)) / 3);
  refuse_and_repair();
  expect_report(name + " has a damaged block");
  expect_report(R"(: commits (of table "orders").)");
  BOOST_TEST(version_of(daemon, "orders") == last_version);
  BOOST_TEST(count_commits() <= static_cast<std::size_t>(last_version));
  BOOST_TEST(count_commits() > static_cast<std::size_t>(last_version - 100));
  expect_to_work(1, 0);
}

BOOST_AUTO_TEST_CASE(a_deleted_table_file) {
  const std::string name = table_file(0).filename();
  fs::remove(table_file(0));
  refuse_and_repair();
  expect_report(name + " is missing");
  expect_report("runs, which tables have which partitions, jobs' timers, jobs' ranges");
  BOOST_TEST(count_commits() == static_cast<std::size_t>(last_version));
  expect_to_work(0, -1);
}

BOOST_AUTO_TEST_CASE(a_bit_flipped_in_the_manifest) {
  flip_bit(manifest(), 15);
  refuse_and_repair();
  expect_report("The manifest is lost");
  expect_prefix(last_version);
}

BOOST_AUTO_TEST_CASE(a_manifest_that_lost_its_end) {
  fs::resize_file(manifest(), fs::file_size(manifest()) - 20);
  refuse_and_repair();
  expect_prefix(last_version);
}

BOOST_AUTO_TEST_CASE(a_deleted_manifest) {
  fs::remove(manifest());
  refuse_and_repair();
  expect_report("Whether one is missing cannot be known");
  expect_prefix(last_version);
}

BOOST_AUTO_TEST_CASE(a_deleted_database) {
  fs::remove_all(data / "db");
  refuse_and_repair();
  expect_report("made between the first start and");
  expect_to_work(0, -1);
}

BOOST_AUTO_TEST_CASE(a_deleted_high_water_file) {
  fs::remove(data / "high-water");
  refuse_and_repair("high-water file is missing");
  expect_report("cannot be known");
  expect_prefix(last_version);
}

BOOST_AUTO_TEST_CASE(a_deleted_format_file) {
  fs::remove(data / "FORMAT");
  refuse_and_repair("no readable FORMAT file");
  expect_report("The FORMAT file is lost");
  expect_prefix(last_version);
}

BOOST_AUTO_TEST_CASE(a_newer_format_is_refused_by_every_command) {
  write_file(data / "FORMAT", fmt::format("tablecue data format {}\n", data_format + 1));
  const auto before = fingerprint(data);
  expect_refusal(daemon, "Run the newer tablecue");
  BOOST_TEST(contains(daemon.command({"repair", "--config", daemon.config_file()}).errors, "Run the newer tablecue"));
  BOOST_CHECK(fingerprint(data) == before);
}

BOOST_AUTO_TEST_CASE(a_repair_goes_only_into_an_empty_folder_outside_the_original) {
  fs::remove(log());
  write_file(daemon.folder() / "full/keep", "mine");
  const auto into = [&](std::string_view name) {
    return daemon.command({"repair", "--config", daemon.config_file(), "--into", daemon.folder() / name});
  };
  BOOST_TEST(contains(into("full").errors, "is not empty"));
  BOOST_TEST(contains(into("data/copy").errors, "Name a folder outside it"));
  BOOST_TEST(into("elsewhere").status == 0);
  BOOST_TEST(fs::exists(daemon.folder() / "elsewhere/FORMAT"));
}

BOOST_AUTO_TEST_CASE(without_a_manifest_the_newest_value_of_a_key_wins) {
  const std::string key = keys::retired(orders, "rewritten");
  {
    DataDirectory directory(data);
    Database database(directory);
    // The fourth file starts a compaction, whose output has a high number and old values.
    for (const char* const value : {"c", "a", "d", "b"}) {
      const Batch batch{{{key, value}}};
      database.write({&batch, 1}, database.mark().sequence, database.mark().moment);
      database.flush();
    }
  }
  BOOST_REQUIRE(numbered_files(data / "db", ".sst").size() > 1);
  fs::remove(manifest());
  BOOST_REQUIRE(repair(data, daemon.folder() / "copy"));
  DataDirectory copy(daemon.folder() / "copy");
  BOOST_TEST(Database(copy).get(key).value_or("") == "b");
}

BOOST_AUTO_TEST_CASE(a_commit_whose_record_is_lost_can_be_resent_under_its_id) {
  const std::string commit = R"({"table": "events", "id": "only"})";
  daemon.start();
  daemon.post_json("/v1/commits", commit);
  daemon.stop();
  {
    DataDirectory directory(data);
    Database database(directory);
    Batch batch;
    scan(database, keys::prefix(keys::Kind::log, TableName{"events"}), [&](std::string_view key, std::string_view) {
      batch.put(std::string(key), "no record");
      return true;
    });
    database.write({&batch, 1}, database.mark().sequence, database.mark().moment);
    database.flush();  // Left in the log, it would be skipped in favour of the good record before it.
  }
  BOOST_TEST(contains(daemon.command({"repair", "--config", daemon.config_file()}).output, "1 malformed record"));
  copy_folder(daemon.folder() / "data.repaired", data);
  daemon.start();
  BOOST_TEST(daemon.post_json("/v1/commits", commit).at("accepted").as_int64() == 1);
}

BOOST_AUTO_TEST_CASE(a_file_whose_record_is_lost_is_read_again) {
  daemon.write_config("tables: {inbox: {location: inbox, format: files, poll_seconds: 0.05}}\n");
  const auto position = [&] { return daemon.get_json("/v1/tables/inbox").at("id"); };
  write_file(daemon.folder() / "inbox/kept.csv", "1");
  daemon.start();
  wait_until("the first file is read", [&] { return !position().is_null(); });
  const auto kept = position();
  write_file(daemon.folder() / "inbox/lost.csv", "2");
  wait_until("the second file is read", [&] { return position() != kept; });
  const auto lost = position();
  daemon.stop();
  {
    DataDirectory directory(data);
    Database database(directory);
    std::string newest;
    scan(database, keys::prefix(keys::Kind::log, TableName{"inbox"}), [&](std::string_view key, std::string_view) {
      newest = key;
      return true;
    });
    Batch batch;
    batch.put(newest, "no record");
    database.write({&batch, 1}, database.mark().sequence, database.mark().moment);
    database.flush();
  }
  BOOST_TEST(contains(daemon.command({"repair", "--config", daemon.config_file()}).output, "1 malformed record"));
  copy_folder(daemon.folder() / "data.repaired", data);
  daemon.start();
  wait_until("the second file is read again", [&] { return position() == lost; });
}

BOOST_AUTO_TEST_CASE(a_bit_flipped_anywhere_is_harmless_or_refused_and_the_repair_serves) {
  const char* const asked = std::getenv("TABLECUE_FLIPS");
  const unsigned flips = asked != nullptr ? std::stoul(asked) : 24;
  for (unsigned seed = 0; seed < flips; ++seed) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      std::mt19937 random(seed);
      copy_folder(sample().data(), data);
      fs::remove_all(daemon.folder() / "data.repaired");
      const fs::path file = std::array{table_file(0), table_file(1), manifest(), log()}.at(seed % 4);
      flip_bit(file, random() % fs::file_size(file));
      if (storage_error([&] { verify_database(DataDirectory(data)); }).empty()) {
        daemon.start();
        BOOST_TEST(count_commits() == static_cast<std::size_t>(last_version + 1));
      } else {
        refuse_and_repair();
        BOOST_TEST(daemon.commit("orders", 2000).at("accepted").as_int64() == 1);
      }
      daemon.kill();
    }
  }
}

BOOST_AUTO_TEST_CASE(damage_in_a_large_database_ends_the_daemon_after_it_has_opened) {
  {
    DataDirectory directory(data);
    Database database(directory);
    std::mt19937_64 random(1);
    std::vector<std::uint64_t> noise(1 << 17);
    const std::string_view bytes(reinterpret_cast<const char*>(noise.data()), noise.size() * sizeof noise[0]);
    for (std::size_t size = 0; size <= max_bytes_checked_before_opening; size += bytes.size()) {
      std::ranges::generate(noise, std::ref(random));
      const Batch batch{{{keys::retired(orders, std::to_string(size)), std::string(bytes)}}};
      database.write({&batch, 1}, database.mark().sequence, database.mark().moment);
    }
    database.flush();
  }
  daemon.start();
  BOOST_TEST(daemon.stop() == 0);
  const auto files = numbered_files(data / "db", ".sst");
  const fs::path largest = std::ranges::max(files, {}, [](const fs::path& file) { return fs::file_size(file); });
  flip_bit(largest, fs::file_size(largest) / 2);
  const fs::path earlier_manifest = manifest();
  daemon.try_start();
  BOOST_TEST(daemon.process().wait() == 1);
  BOOST_TEST(contains(daemon.log(), "`tablecue repair`"), daemon.log());
  BOOST_TEST(manifest() != earlier_manifest);  // It had opened.
  BOOST_TEST(contains(daemon.command({"repair", "--config", daemon.config_file()}).output, "has a damaged block"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
