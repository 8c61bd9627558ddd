#include "bench/audit.h"

#include <boost/test/unit_test.hpp>

#include "bench/samples.h"
#include "tests/support/support.h"

namespace tablecue::bench {
namespace {

// One table with two jobs. Versions 5 to 9 were sent, and the runs cover them.
struct Books {
  Workload workload{.tables = 1, .watchers = 2};
  Ledger ledger{.tables = {{.base = 4, .due = std::vector<Time>(5)}}, .accepted = 5};
  std::vector<StartedRun> runs{{"a", 0, {{0, 4, 6}}}, {"b", 0, {{0, 6, 9}}}, {"c", 1, {{0, -1, 9}}}};

  Audit result() const { return audit(workload, ledger, runs); }

  void expect_only(std::string_view fault) const {
    const Audit found = result();
    BOOST_TEST(!found.passed());
    BOOST_REQUIRE_EQUAL(found.faults.size(), 1U);
    BOOST_TEST(testing::contains(found.faults.front(), fault), found.faults.front());
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(audits, Books)

BOOST_AUTO_TEST_CASE(whole_coverage_passes_in_any_order) {
  std::ranges::reverse(runs);
  BOOST_TEST(result().passed());
  BOOST_TEST(result().acknowledged == 5U);
}

BOOST_AUTO_TEST_CASE(a_lost_last_run_fails) {
  runs.erase(runs.begin() + 1);
  expect_only("3 acknowledged commit(s) reached no run, such as version 7 of bench.t0 for bench-0");
}

BOOST_AUTO_TEST_CASE(a_gap_between_runs_fails) {
  runs[1].ranges[0].from = 7;
  expect_only("1 acknowledged commit(s) reached no run, such as version 7");
}

BOOST_AUTO_TEST_CASE(a_watcher_that_never_ran_fails) {
  runs.pop_back();
  expect_only("5 acknowledged commit(s) reached no run, such as version 5 of bench.t0 for bench-1");
}

BOOST_AUTO_TEST_CASE(a_key_that_starts_twice_fails) {
  runs.push_back(runs[1]);
  expect_only("1 start(s) repeated a key, such as b");
}

BOOST_AUTO_TEST_CASE(the_same_work_under_another_key_fails) {
  runs.push_back({"d", 0, {{0, 7, 9}}});
  expect_only("2 commit(s) went into two runs");
}

BOOST_AUTO_TEST_CASE(a_version_that_was_never_sent_fails) {
  runs[1].ranges[0].to = 10;
  expect_only("never sent, such as version 10");
}

BOOST_AUTO_TEST_CASE(a_duplicate_that_was_accepted_fails) {
  ++ledger.accepted;
  expect_only("accepted 6 commit(s), but 5 were distinct");
}

BOOST_AUTO_TEST_CASE(no_runs_fail_even_when_none_is_owed) {
  runs.clear();
  BOOST_TEST(result().lost == 10U);
  ledger = {.tables = {{}}};
  expect_only("no run started");
}

BOOST_AUTO_TEST_CASE(a_refused_commit_is_not_owed) {
  ledger.tables[0].unacknowledged = {9};
  runs[1].ranges[0].to = 8;
  BOOST_TEST(result().passed());
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_CASE(percentiles_are_nearest_ranks) {
  Samples samples;
  for (int value = 1000; value > 0; --value) samples.add(value);
  BOOST_TEST(samples.percentile(0) == 1);
  BOOST_TEST(samples.percentile(50) == 500);
  BOOST_TEST(samples.percentile(99.9) == 999);
  BOOST_TEST(samples.percentile(100) == 1000);
}

}  // namespace tablecue::bench
