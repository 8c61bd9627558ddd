// A disk that fails while it is in use: under the database, under the journal, and under the daemon.

#include <csignal>
#include <deque>

#include <boost/test/unit_test.hpp>

#include "storage/log/group_journal.h"
#include "storage/maintenance/repair.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"
#include "tests/system/disk/faulty_disk.h"
#include "tests/system/disk/helpers.h"

namespace tablecue::testing {
namespace {

namespace fs = std::filesystem;
using Fault = FaultyDisk::Fault;
using Tail = FaultyDisk::Tail;

const TableName table{"t"};

std::string item(std::size_t number) { return fmt::format("{:06}", number); }

// Two keys, so that half a batch would show. Some batches span blocks of the log.
Batch numbered_batch(std::size_t number) {
  Batch batch;
  batch.put(keys::retired(table, item(number) + "a"), std::string(number % 7 == 0 ? 20'000 : 20, 'x'));
  batch.put(keys::retired(table, item(number) + "b"), "");
  return batch;
}

void write_batch(Database& database, std::size_t number) {
  const Batch batch = numbered_batch(number);
  database.write({&batch, 1}, Sequence{number}, {});
}

// Opens the directory, which must hold the first so many batches, each whole.
std::size_t batches_in(const fs::path& path) {
  DataDirectory directory(path);
  const Database database(directory);
  std::size_t found = 0;
  scan(database, keys::prefix(keys::Kind::retired), [&](std::string_view key, std::string_view value) {
    const Batch::Write expected = numbered_batch(found / 2).writes[found % 2];
    if (key != expected.key || value != expected.value) BOOST_FAIL("a hole at batch " << found / 2);
    ++found;
    return true;
  });
  BOOST_TEST(found % 2 == 0U);
  return found / 2;
}

// Keeps what power cuts at random steps would have left of a directory.
class PowerCuts {
 public:
  explicit PowerCuts(unsigned seed)
      : random_(seed), disk_(seed, [this](const FaultyDisk::Step&) {
          if (random_() % 12 == 0) keep_image();
          return Fault::none;
        }) {}

  fs::path data() const { return folder_ / "data"; }
  rocksdb::Env* env() const { return disk_.env(); }
  void acknowledge() { ++acknowledged_; }

  void check_images() const {
    BOOST_TEST(!images_.empty());
    for (const auto& [path, acknowledged] : images_) BOOST_TEST(batches_in(path) >= acknowledged);
  }

 private:
  void keep_image() {
    const fs::path image = folder_ / item(images_.size());
    images_.emplace_back(image, acknowledged_);
    copy_folder(data(), image);
    disk_.cut_power(image / "db", random_() % 2 == 0 ? Tail::torn : Tail::dropped);
  }

  TemporaryFolder folder_;
  std::mt19937 random_;
  std::atomic<std::size_t> acknowledged_;
  std::vector<std::pair<fs::path, std::size_t>> images_;
  FaultyDisk disk_;
};

class StoppedClock final : public Clock {
 public:
  Moment now() const override { return {}; }
};

// Ends the daemon with the fault while four senders are at work, and starts it again.
void survive(std::string_view fault, int exit_status, std::string_view message) {
  TestDaemon daemon(one_job);
  daemon.use_program(built_path("tablecue-faulty"));
  daemon.start();
  const std::array<std::string, 4> tables{"orders", "a", "b", "c"};
  std::deque<Sender> senders;
  for (const std::string& name : tables) senders.emplace_back(daemon, name);
  for (const Sender& sender : senders) sender.wait_for_more(10);
  write_file(daemon.folder() / "fault", fault);
  BOOST_TEST(daemon.process().wait() == exit_status);
  BOOST_TEST(contains(daemon.log(), message), daemon.log());
  for (Sender& sender : senders) sender.join();

  daemon.use_program(built_path("tablecue"));
  daemon.start();
  for (std::size_t index = 0; index < tables.size(); ++index) {
    const std::int64_t acknowledged = senders[index].acknowledged();
    BOOST_TEST(version_of(daemon, tables[index]) >= acknowledged);
    daemon.commit(tables[index], acknowledged + 1);
    const auto commits = daemon.get_json("/v1/tables/" + tables[index] + "/commits?limit=1000").at("commits");
    BOOST_TEST(std::ssize(commits.as_array()) == std::min<std::int64_t>(acknowledged + 2, 1000));
  }
  daemon.wait_for_job("report", "idle");
  std::int64_t covered = -1;
  for (const auto& run : daemon.runs("report")) {
    BOOST_TEST(run.at_pointer("/tables/orders/from_version").as_int64() == covered);
    covered = run.at_pointer("/tables/orders/version").as_int64();
  }
  BOOST_TEST(covered == senders.front().acknowledged() + 1);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(faults)

BOOST_AUTO_TEST_CASE(a_power_cut_keeps_every_write_that_returned) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    PowerCuts cuts(seed);
    for (std::size_t start = 0; start < 2; ++start) {
      DataDirectory directory(cuts.data());
      Database database(directory, cuts.env());
      for (std::size_t number = start * 20; number < (start + 1) * 20; ++number) {
        write_batch(database, number);
        cuts.acknowledge();
        if (number % 9 == 8) database.flush();
      }
    }
    cuts.check_images();
  }
}

BOOST_AUTO_TEST_CASE(a_power_cut_leaves_a_prefix_of_the_journal_with_all_that_was_called_back) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    PowerCuts cuts(seed);
    {
      DataDirectory directory(cuts.data());
      Database database(directory, cuts.env());
      const StoppedClock clock;
      std::atomic<std::size_t> done;
      GroupJournal journal(database, clock);
      for (std::size_t number = 0; number < 100; ++number) {
        journal.submit(numbered_batch(number), [&] {
          cuts.acknowledge();
          ++done;
        });
        if (number % 5 == 4) wait_until("the group is durable", [&] { return done > number; });
      }
    }
    cuts.check_images();
  }
}

BOOST_AUTO_TEST_CASE(a_failed_sync_or_a_full_disk_throws_and_spares_earlier_writes) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const bool is_full = seed % 2 == 0;
    const TemporaryFolder folder;
    std::atomic<bool> is_broken;
    const FaultyDisk disk(seed, [&](const FaultyDisk::Step& step) {
      if (!is_broken || step.is_sync == is_full) return Fault::none;
      return is_full ? Fault::full_disk : Fault::failed_sync;
    });
    {
      DataDirectory directory(folder / "data");
      Database database(directory, disk.env());
      for (std::size_t number = 0; number < seed; ++number) write_batch(database, number);
      is_broken = true;
      const std::string message = storage_error([&] { write_batch(database, seed); });
      BOOST_TEST(contains(message, is_full ? "Free some space" : "Check the disk"), message);
    }
    BOOST_TEST(batches_in(folder / "data") >= seed);
  }
}

BOOST_AUTO_TEST_CASE(a_flush_in_the_background_that_fills_the_disk_fails_a_later_write_and_loses_none) {
  const TemporaryFolder folder;
  const FaultyDisk disk(0, [](const FaultyDisk::Step& step) {
    return step.file.extension() == ".sst" && !step.is_sync ? Fault::full_disk : Fault::none;
  });
  std::size_t written = 0;
  {
    DataDirectory directory(folder / "data");
    Database database(directory, disk.env());
    for (; written < 10; ++written) write_batch(database, written);
    database.begin_flush();
    const std::string message = storage_error([&] {
      wait_until("a write fails", [&] {
        write_batch(database, written);
        ++written;
        return false;
      });
    });
    BOOST_TEST(contains(message, "Free some space"), message);
  }
  BOOST_TEST(batches_in(folder / "data") >= written);
}

BOOST_AUTO_TEST_CASE(a_bit_flipped_on_its_way_to_the_log_is_refused_and_repaired_to_a_prefix) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    const TemporaryFolder folder;
    std::atomic<bool> flips;
    const FaultyDisk disk(seed, [&](const FaultyDisk::Step& step) {
      return step.is_on_log() && !step.is_sync && flips.exchange(false) ? Fault::flipped_bit : Fault::none;
    });
    {
      DataDirectory directory(folder / "data");
      Database database(directory, disk.env());
      for (std::size_t number = 0; number < 10; ++number) {
        flips = number == seed;
        write_batch(database, number);
      }
    }
    BOOST_TEST(contains(storage_error([&] { batches_in(folder / "data"); }), "tablecue repair"));
    BOOST_REQUIRE(repair(folder / "data", folder / "copy"));
    BOOST_TEST(batches_in(folder / "copy") == seed);
  }
}

BOOST_AUTO_TEST_CASE(every_200_survives_a_power_cut) {
  for (int round = 0; round < 3; ++round) {
    survive("power_cut", 128 + SIGKILL, "");
    survive("torn_tail", 128 + SIGKILL, "");
  }
}

BOOST_AUTO_TEST_CASE(a_failed_sync_ends_the_daemon) { survive("failed_sync", 1, "Check the disk"); }

BOOST_AUTO_TEST_CASE(a_full_disk_ends_the_daemon) { survive("full_disk", 1, "Free some space"); }

BOOST_AUTO_TEST_CASE(a_commit_that_meets_a_fault_gets_no_200_and_runs_once_when_it_is_resent) {
  for (const char* const fault : {"failed_sync", "full_disk", "power_cut"}) {
    TestDaemon daemon(one_job);
    daemon.use_program(built_path("tablecue-faulty"));
    daemon.start();
    write_file(daemon.folder() / "fault", fault);
    BOOST_TEST(daemon.post("/v1/commits", R"({"table": "orders", "version": 0})").status == 0U);
    daemon.process().wait();
    fs::remove(daemon.folder() / "fault");
    daemon.start();
    // The bytes of a failed sync are there, so its outcome really is unknown to the sender.
    const bool was_kept = fault == std::string_view("failed_sync");
    BOOST_TEST(daemon.commit("orders", 0).at("duplicates").as_int64() == (was_kept ? 1 : 0));
    daemon.wait_for_run("report", 0, "succeeded");
    daemon.wait_for_job("report", "idle");
    BOOST_TEST(daemon.runs("report").size() == 1U);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
