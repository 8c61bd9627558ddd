#include "rules/run/permits.h"

#include <boost/test/unit_test.hpp>

namespace tablecue::testing {
namespace {

struct PermitFixture {
  using Claims = std::vector<PermitQueue::Claim>;

  std::string holder_of(PermitQueue::Claim claim) const {
    return queue.waits_for(claim) != nullptr ? queue.waits_for(claim)->name : "nothing";
  }

  PermitQueue::Claim claim(std::vector<Limit> limits, Rank rank = {}) { return queue.claim(std::move(limits), rank); }

  PermitQueue queue;
  const Limit a{"a", 1};
  const Limit b{"b", 1};
};

BOOST_FIXTURE_TEST_SUITE(permits, PermitFixture)

BOOST_AUTO_TEST_CASE(the_longest_wait_goes_first_unless_it_has_left) {
  const auto held = claim({a}), leaving = claim({a}), next = claim({a}), last = claim({a});
  BOOST_TEST(holder_of(held) == "nothing");
  BOOST_TEST(holder_of(next) == "a");
  BOOST_CHECK(queue.release(leaving).empty());
  BOOST_CHECK(queue.release(held) == Claims{next});
  BOOST_CHECK(queue.release(next) == Claims{last});
  BOOST_CHECK(queue.release(last).empty());
  BOOST_TEST(holder_of(claim({a})) == "nothing");
}

BOOST_AUTO_TEST_CASE(a_waiting_claim_takes_no_slot_and_moves_to_the_limit_that_holds_it) {
  const auto on_a = claim({a}), both = claim({a, b}), on_b = claim({b});
  BOOST_TEST(holder_of(both) == "a");
  BOOST_TEST(holder_of(on_b) == "nothing");
  BOOST_CHECK(queue.release(on_a).empty());
  BOOST_TEST(holder_of(both) == "b");
  BOOST_CHECK(queue.release(on_b) == Claims{both});
}

BOOST_AUTO_TEST_CASE(one_release_grants_under_each_of_its_limits_in_order) {
  const auto both = claim({a, b}), on_b = claim({b}), on_a = claim({a});
  BOOST_CHECK(queue.release(both) == (Claims{on_b, on_a}));
}

BOOST_AUTO_TEST_CASE(a_forced_claim_passes_the_limit_and_counts_against_it) {
  const auto held = claim({a}), waiting = claim({a}), forced = queue.claim({a}, {}, true);
  BOOST_TEST(holder_of(forced) == "nothing");
  BOOST_CHECK(queue.release(held).empty());
  BOOST_CHECK(queue.release(forced) == Claims{waiting});
}

BOOST_AUTO_TEST_CASE(live_work_goes_before_backfills_and_then_the_higher_priority) {
  claim({a});
  const auto backfill = claim({a}, {.is_backfill = true, .negated_priority = -9}), plain = claim({a});
  const auto urgent = claim({a}, {.negated_priority = -1});
  BOOST_CHECK(queue.resize({"a", 4}) == (Claims{urgent, plain, backfill}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
