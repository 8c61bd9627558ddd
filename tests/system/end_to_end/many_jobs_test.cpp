// More jobs than stay awake, in a file that is large enough to be kept parsed.

#include <boost/test/unit_test.hpp>

#include "fixture.h"

namespace tablecue::testing {
namespace {

std::string thousands_of_jobs() {
  std::string config = "tables: {t: {}, u: {}, idle: {}}\njobs:\n";
  for (int index = 0; index < 4200; ++index)
    config += job(fmt::format("idle{}", index), succeeds, "table_names: [idle]");
  return config;
}

}  // namespace

BOOST_AUTO_TEST_CASE(jobs_that_sleep_keep_their_timers_and_ranges_across_restarts) {
  const std::string config = thousands_of_jobs() +
                             job("quiet", succeeds, "table_names: [t], wait_after_last_change_seconds: 0.2") +
                             job("both", succeeds, "table_names: [t, u], condition: ALL_UPDATED");
  RunningDaemon daemon(config);
  daemon.commit("t", 1);
  BOOST_TEST(ranges_of(daemon.wait_for_run("quiet", 0, "succeeded")) == "t -1..1");
  BOOST_TEST(!is_empty(daemon.folder() / "data/parsed"));

  daemon.kill();
  daemon.start();
  daemon.commit("u", 1);
  BOOST_TEST(ranges_of(daemon.wait_for_run("both", 0, "succeeded")) == "t -1..1, u -1..1");
  daemon.commit("t", 2);
  BOOST_TEST(ranges_of(daemon.wait_for_run("quiet", 1, "succeeded")) == "t 1..2");

  daemon.post_json("/v1/jobs/idle7/pause");
  daemon.kill();
  daemon.write_config(config + job("new", succeeds, "table_names: [u]"));
  daemon.start();
  BOOST_TEST(each(daemon.get_json("/v1/jobs?state=paused").at("jobs"), "/name") == "idle7");
  daemon.commit("u", 2);
  daemon.wait_for_run("new", 0, "succeeded");
  BOOST_TEST(ranges_of(daemon.wait_for_run("both", 1, "succeeded")) == "t 1..2, u 1..2");
  BOOST_TEST(daemon.runs("").size() == 5U);
}

}  // namespace tablecue::testing
