#include <boost/test/unit_test.hpp>
#include <spdlog/spdlog.h>

#include "tests/simulation/simulation.h"

namespace tablecue::simulation {

BOOST_AUTO_TEST_CASE(a_seed_replays_to_the_byte_and_another_differs) {
  spdlog::set_level(spdlog::level::off);
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const Report first = simulate(seed, default_steps);
    BOOST_CHECK(simulate(seed, default_steps) == first);
    BOOST_CHECK_NE(simulate(seed + 1000, default_steps).digest, first.digest);
  }
}

}  // namespace tablecue::simulation
