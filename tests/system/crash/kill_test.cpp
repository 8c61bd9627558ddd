// TABLECUE_CRASH_ROUNDS and TABLECUE_CRASH_SEED set the size of the run and its choices. Timing still varies.

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "tests/support/crash_points.h"
#include "tests/system/crash/campaign.h"

namespace tablecue::testing {
namespace {

// Every other round of the daemon's is at a crash point, so this many fire each point once.
constexpr std::size_t fewest_rounds = 2 * daemon_crash_points.size() + shim_crash_points.size();
constexpr std::size_t rounds_per_campaign = 20;

std::size_t number_from(const char* variable, std::size_t fallback) {
  const char* const value = std::getenv(variable);
  if (value == nullptr) return fallback;
  const std::string text = value;
  const bool is_number = !text.empty() && text.size() < 10 && text.find_first_not_of("0123456789") == text.npos;
  BOOST_TEST_REQUIRE(is_number, variable << " is \"" << text << "\". Give a whole number of up to nine digits.");
  return std::stoul(text);
}

struct KillRounds {
  std::size_t rounds{number_from("TABLECUE_CRASH_ROUNDS", fewest_rounds)};
  std::size_t seed{number_from("TABLECUE_CRASH_SEED", 1)};
  std::mt19937 campaign_seeds{seed};
  std::map<std::string_view, std::size_t> kills{};  // By crash point, or by one of the two names below.
  CrashTotals totals{};

  static constexpr std::string_view under_load = "at a random moment under load";
  static constexpr std::string_view while_starting = "at a random moment of a start";

  // Each returns where it killed.
  static std::string_view daemon_round(Campaign& campaign, std::size_t round) {
    if (round % 2 == 1) {
      const std::string_view point = daemon_crash_points[round / 2 % daemon_crash_points.size()];
      campaign.kill_daemon_at(point);
      return point;
    }
    if (round % 10 == 8) {
      campaign.kill_while_starting();
      return while_starting;
    }
    campaign.kill_under_load();
    return under_load;
  }

  static std::string_view shim_round(Campaign& campaign, std::size_t round) {
    const std::string_view point = shim_crash_points[round % shim_crash_points.size()];
    campaign.kill_shims_at(point);
    return point;
  }

  void run(std::size_t count, std::string_view (*play)(Campaign&, std::size_t)) {
    for (std::size_t round = 0; round < count;) {
      Campaign campaign(campaign_seeds());
      for (const std::size_t end = std::min(count, round + rounds_per_campaign); round < end; ++round) {
        ++kills[play(campaign, round)];
      }
      const std::vector<std::string> faults = campaign.finish(totals);
      BOOST_TEST_REQUIRE(faults.empty(),
                         fmt::format("seed {}, by round {}:\n{}", seed, round, fmt::join(faults, "\n")));
    }
  }

  void print(std::chrono::duration<double> elapsed) const {
    fmt::print("{} rounds of kill -9 in {:.0f} s, seed {}: no loss, double start, gap or overlap\n", rounds,
               elapsed.count(), seed);
    for (const auto& [where, count] : kills) fmt::print("{:>9} rounds: {}\n", count, where);
    for (const auto& [count, what] :
         {std::pair{totals.acknowledged_commits, "commits acknowledged"},
          {totals.resent_requests, "requests resent by senders"},
          {totals.command_starts, "commands started"},
          {totals.http_requests, "HTTP requests received by targets"},
          {totals.repeated_http_requests, "of them repeats, with the same key and body"},
          {totals.dropped_replies, "replies dropped by a target"},
          {totals.callbacks, "callbacks answered"},
          {totals.retries, "retries"},
          {totals.unknown_after_daemon_kills, "unknown outcomes where only the daemon died"},
          {totals.unknown_after_shim_kills, "unknown outcomes where shims died"}}) {
      fmt::print("{:>9} {}\n", count, what);
    }
  }
};

BOOST_AUTO_TEST_CASE(the_shipped_programs_have_no_crash_points) {
  for (const std::string program : {"tablecue", "tablecue-shim"}) {
    BOOST_TEST(contains(read_file(built_path("seams/" + program)), "TABLECUE_CRASH_AT"));
    BOOST_TEST(!contains(read_file(built_path(program)), "TABLECUE_CRASH_AT"));
  }
  for (const std::string_view point : {daemon_crash_points.front(), shim_crash_points.front()}) {
    TestDaemon daemon(
        "tables: {t: {}}\njobs: {j: {trigger: {table_update: {table_names: [t]}}, run: {command: ['true']}}}");
    daemon.start({{"TABLECUE_CRASH_AT", std::string(point)}});
    daemon.commit("t", 1);
    daemon.wait_for_run("j", 0, "succeeded");
  }
}

BOOST_FIXTURE_TEST_CASE(kills_lose_nothing_and_start_nothing_twice, KillRounds) {
  BOOST_TEST_REQUIRE(rounds >= fewest_rounds, "it takes " << fewest_rounds << " rounds to fire every crash point");
  const auto began = std::chrono::steady_clock::now();
  const std::size_t shim_rounds = std::max(shim_crash_points.size(), rounds / 5);
  run(rounds - shim_rounds, daemon_round);
  run(shim_rounds, shim_round);
  print(std::chrono::steady_clock::now() - began);

  for (const std::string_view point : daemon_crash_points) BOOST_TEST(kills.contains(point), point << " never fired");
  for (const std::string_view point : shim_crash_points) BOOST_TEST(kills.contains(point), point << " never fired");
  // A run in which these never happened would prove little.
  BOOST_TEST(totals.resent_requests > 0U);
  BOOST_TEST(totals.dropped_replies > 0U);
  BOOST_TEST(totals.repeated_http_requests > 0U);
  BOOST_TEST(totals.callbacks > 0U);
  BOOST_TEST(totals.retries > 0U);
  BOOST_TEST(totals.unknown_after_shim_kills > 0U);
}

}  // namespace
}  // namespace tablecue::testing
