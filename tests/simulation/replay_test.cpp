#include <boost/test/unit_test.hpp>
#include <spdlog/spdlog.h>

#include "tests/simulation/simulation.h"

namespace tablecue::simulation {

BOOST_AUTO_TEST_CASE(a_seed_replays_to_the_byte_and_another_differs) {
  spdlog::set_level(spdlog::level::off);
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    for (const auto play : {simulate, simulate_pipeline, simulate_timetables, simulate_rollup, simulate_cluster}) {
      const Report first = play(seed, default_steps, false);
      BOOST_CHECK(play(seed, default_steps, false) == first);
      BOOST_CHECK_NE(play(seed + 1000, default_steps, false).digest, first.digest);
    }
  }
}

// Long runs have found faults with these.
BOOST_AUTO_TEST_CASE(rare_histories_hold) {
  spdlog::set_level(spdlog::level::off);
  // A table's new life ended a wait for an upstream partition early.
  for (const std::uint64_t seed : {531'648, 536'622})
    BOOST_CHECK_NO_THROW(simulate_pipeline(seed, default_steps, false));
  // A job went on waiting for upstream reruns after the first of them had got stuck behind a missing day.
  BOOST_CHECK_NO_THROW(simulate_pipeline(364'068, default_steps, false));
  // A deposed leader's row landed in the place of a lost one, after another node had seeded the log again.
  BOOST_CHECK_NO_THROW(simulate_cluster(288'815, default_steps, false));
}

}  // namespace tablecue::simulation
