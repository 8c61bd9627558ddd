#include <latch>
#include <numeric>

#include <boost/test/unit_test.hpp>

#include "stored.h"

namespace tablecue::testing {
namespace {

const std::string key = keys::run(RunKey{"k"});

// Keeps the journal's thread inside a callback, so that what is handed in meanwhile stays unsynced.
class Hold {
 public:
  explicit Hold(Journal& journal, Batch batch = {}) {
    journal.submit(std::move(batch), [latches = latches_] {
      latches->entered.count_down();
      latches->released.wait();
    });
  }

  void wait() const { latches_->entered.wait(); }
  void release() const { latches_->released.count_down(); }

 private:
  struct Latches {
    std::latch entered{1};
    std::latch released{1};
  };

  std::shared_ptr<Latches> latches_{std::make_shared<Latches>()};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(group_journal, Stored)

BOOST_AUTO_TEST_CASE(what_waits_becomes_one_write_and_is_called_back_in_order) {
  const Hold hold(journal);
  hold.wait();
  const std::uint64_t writes = database.mark().writes;
  std::vector<int> called;
  for (int number = 0; number < 100; ++number) {
    journal.submit({{{key, std::to_string(number)}}}, [&called, number] { called.push_back(number); });
  }
  hold.release();
  store({});
  std::vector<int> expected(100);
  std::iota(expected.begin(), expected.end(), 0);
  BOOST_TEST(called == expected);
  BOOST_TEST(database.get(key).value() == "99");
  BOOST_TEST(database.mark().writes == writes + 1);
}

BOOST_AUTO_TEST_CASE(an_empty_batch_waits_for_all_before_it_and_writes_nothing) {
  const Hold hold(journal);
  hold.wait();
  std::promise<bool> was_durable;
  journal.submit({{{key, "value"}}}, {});
  journal.submit({}, [&] { was_durable.set_value(has(key)); });
  hold.release();
  BOOST_TEST(was_durable.get_future().get());
  const std::uint64_t writes = database.mark().writes;
  store({});
  BOOST_TEST(database.mark().writes == writes);
}

BOOST_AUTO_TEST_CASE(get_latest_sees_what_is_not_durable_and_the_reader_does_not) {
  const Hold first(journal, {{{key, "old"}}});
  first.wait();
  journal.submit({{{key, "new"}}}, {});
  BOOST_TEST(journal.get_latest(key).value() == "new");
  journal.submit({{{key, std::nullopt}}}, {});
  BOOST_TEST(!journal.get_latest(key).has_value());
  BOOST_TEST(journal.durable().get(key).value() == "old");
  first.release();
  store({});
  BOOST_TEST(!has(key));
}

BOOST_AUTO_TEST_CASE(get_latest_never_goes_back_while_groups_become_durable) {
  int stale = 0;
  for (int number = 0; number < 20'000; ++number) {
    stale += number > 0 && journal.get_latest(key) != std::to_string(number - 1) ? 1 : 0;
    journal.submit({{{key, std::to_string(number)}}}, {});
  }
  BOOST_TEST(stale == 0);
}

BOOST_AUTO_TEST_CASE(closing_writes_what_waits_and_sequences_go_on_from_there) {
  const Sequence used = journal.next_sequence();
  journal.submit({{{key, "last"}}}, {});
  journal.close();
  BOOST_TEST(database.get(key).value() == "last");
  BOOST_CHECK(read_high_water(directory.high_water())->moment == clock.now());
  BOOST_CHECK(GroupJournal(database, clock).next_sequence() > used);
}

BOOST_AUTO_TEST_CASE(a_pause_after_a_burst_moves_it_to_a_table_file_but_not_every_time) {
  journal.close();
  const auto table_files = [&] {
    return std::ranges::count_if(std::filesystem::directory_iterator(directory.database()),
                                 [](const auto& entry) { return entry.path().extension() == ".sst"; });
  };
  const auto before = table_files();
  std::atomic<int> pauses{};
  GroupJournal resting(database, clock, [&] { ++pauses; });
  for (const int burst : {1, 2}) {
    for (int number = 0; number < 1000; ++number) resting.submit({{{key, std::to_string(burst * number)}}}, {});
    wait_until("the pause is noticed", [&] { return pauses == burst && table_files() > before; });
    BOOST_TEST(table_files() == before + 1);
    BOOST_TEST(database.get(key).value() == std::to_string(burst * 999));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
