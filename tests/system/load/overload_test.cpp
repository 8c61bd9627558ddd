#include <algorithm>
#include <span>

#include <boost/test/unit_test.hpp>
#include <fmt/core.h>

#include "tests/support/daemon.h"
#include "tests/system/load/crowd.h"
#include "tests/system/load/measure.h"

namespace tablecue::testing {
namespace {

constexpr std::size_t in_flight_limit = 128 * kib;
constexpr std::size_t most_bytes_per_connection = 64 * kib;  // The server's largest input buffer.
constexpr std::size_t overload = 10;
constexpr std::chrono::milliseconds sample_interval{100};

// How many of the commits the daemon takes as new.
std::size_t unknown_among(const TestDaemon& daemon, std::span<const std::size_t> numbers) {
  constexpr std::size_t commits_per_request = 5000;
  std::size_t unknown = 0;
  for (std::size_t first = 0; first < numbers.size(); first += commits_per_request) {
    std::string body;
    for (const std::size_t number : numbers.subspan(first, std::min(commits_per_request, numbers.size() - first))) {
      body += numbered_commit(number);
    }
    unknown += daemon.post_json("/v1/commits", body).at("accepted").as_int64();
  }
  return unknown;
}

BOOST_AUTO_TEST_CASE(overload_is_refused_in_bounded_memory_and_every_200_is_kept) {
  const std::size_t connections = sized(500, 5000);
  const std::size_t samples = sized(45, 210);
  TestDaemon daemon(fmt::format(R"(
limits: {{max_connections: {}, max_in_flight_mb: {}, request_timeout_seconds: 3}}
tables: {{events: {{}}}}
jobs:
  count: {{trigger: {{table_update: {{table_names: [events]}}}}, run: {{command: ["true"]}}}}
)",
                                connections, in_mib(in_flight_limit)));
  // AddressSanitizer would refuse a preloaded library, and hold on to freed memory.
  daemon.start({{"LD_PRELOAD", built_path("tablecue-slow-sync.so")},
                {"TABLECUE_SLOW_SYNC_MS", "100"},
                {"ASAN_OPTIONS", "verify_asan_link_order=0:quarantine_size_mb=0"}});
  const pid_t pid = daemon.process().pid();
  const std::size_t at_rest = resident_bytes(pid);

  // One more than ten, as some offers are still unanswered at the end.
  Crowd crowd(daemon.port(), connections, overload + 1);
  std::vector<std::size_t> memory;
  std::size_t most_descriptors = 0;
  const auto began = std::chrono::steady_clock::now();
  while (memory.size() < samples) {
    crowd.run_for(sample_interval);
    memory.push_back(resident_bytes(pid));
    if (memory.size() % 10 == 0) most_descriptors = std::max(most_descriptors, open_descriptors(pid));
  }
  daemon.kill();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;

  daemon.start();
  const CrowdResults& results = crowd.results();
  const std::size_t lost = unknown_among(daemon, results.accepted);
  const std::size_t stored_though_refused = results.refused.size() - unknown_among(daemon, results.refused);
  const std::size_t first_third = std::ranges::max(std::span(memory).first(samples / 3));
  const std::size_t last_third = std::ranges::max(std::span(memory).last(samples / 3));

  fmt::print("Overload: {} connections, one in ten slow, for {:.0f} s; syncs take 100 ms more\n", connections,
             elapsed.count());
  fmt::print("  {} commits offered, {} got 200, {} got 503 with Retry-After, {} another reply, {} were cut off\n",
             results.offered, results.accepted.size(), results.refused.size(), results.other_replies.size(),
             results.unanswered);
  fmt::print("  resident memory: {:.1f} MiB at rest, at most {:.1f} in the first third and {:.1f} in the last\n",
             in_mib(at_rest), in_mib(first_third), in_mib(last_third));
  fmt::print("  at most {} descriptors; slow clients were cut off {} times\n", most_descriptors,
             results.slow_clients_cut_off);
  fmt::print("  after kill -9: {} acknowledged commits lost, {} refused ones stored\n", lost, stored_though_refused);

  BOOST_TEST(!results.accepted.empty());
  BOOST_TEST(!results.refused.empty());
  BOOST_TEST(results.other_replies.empty(), (results.other_replies.empty() ? "" : results.other_replies.front()));
  BOOST_TEST(results.unanswered == 0U);
  BOOST_TEST(results.slow_clients_cut_off > 0U);
  BOOST_TEST(lost == 0U);
  BOOST_TEST(stored_though_refused == 0U);
#ifndef __SANITIZE_THREAD__  // It slows the crowd below the rate to offer, and multiplies the daemon's memory.
  BOOST_TEST(most_descriptors >= connections * 9 / 10);
  BOOST_TEST(results.accepted.size() + results.refused.size() >= overload * results.accepted.size());
  BOOST_TEST(std::ranges::max(memory) <= at_rest + in_flight_limit + connections * most_bytes_per_connection);
  BOOST_TEST(last_third <= first_third + first_third / 5);
#endif
}

}  // namespace
}  // namespace tablecue::testing
