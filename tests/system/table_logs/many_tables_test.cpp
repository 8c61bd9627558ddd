// scripts/poll-many-tables runs this at full size.

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include "lake.h"

namespace tablecue::testing {
namespace {

using Seconds = std::chrono::duration<double>;

std::size_t setting(const char* name, std::size_t otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoul(text) : otherwise;
}

// It changes with each write. The size of RocksDB's log would change with a flush too.
std::string last_write_of(const TestDaemon& daemon) { return read_file(daemon.folder() / "data/high-water"); }

// A field of /proc/PID/stat, numbered as in proc(5).
double stat_field(pid_t pid, int number) {
  std::istringstream fields(read_file(fmt::format("/proc/{}/stat", pid)));
  std::string field;
  for (int at = 0; at < number; ++at) fields >> field;
  return std::stod(field);
}

double cpu_seconds(pid_t pid) {
  return (stat_field(pid, 14) + stat_field(pid, 15)) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

bool all_are_at(const TestDaemon& daemon, std::int64_t version) {
  std::string token;
  do {
    const boost::json::value page = daemon.get_json("/v1/tables?limit=1000&page_token=" + token);
    const auto is_there = [&](const boost::json::value& table) { return table.at("version") == version; };
    if (!std::ranges::all_of(page.at("tables").as_array(), is_there)) return false;
    token = text_at(page, "/next_page_token");
  } while (!token.empty());
  return true;
}

BOOST_AUTO_TEST_CASE(unchanged_tables_cost_one_request_a_poll_and_no_write) {
  const std::size_t count = setting("TABLECUE_POLLED_TABLES", 200);
  const std::size_t interval = setting("TABLECUE_POLL_SECONDS", 1);
  StandInStore store;
  std::string tables;
  for (std::size_t index = 0; index < count; ++index) {
    put_delta(store, fmt::format("t{}", index), 0);
    tables += fmt::format("  t{0}: {{location: 's3://lake/t{0}', poll_seconds: {1}}}\n", index, interval);
  }
  TestDaemon daemon(fmt::format("stores:\n{}tables:\n{}jobs:\n{}", store_entry(store), tables, job_entry("j", "t7")));
  const auto began = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return Seconds(std::chrono::steady_clock::now() - began).count(); };
  daemon.start();
  const double listening = elapsed();
  wait_until("every table has had its requests", [&] { return store.request_count() >= 2 * count; });
  wait_until("every table is read", [&] { return all_are_at(daemon, 0); });

  const pid_t pid = daemon.process().pid();
  const double first_look = elapsed();
  const std::size_t requests_before = store.request_count();
  const std::string last_write = last_write_of(daemon);
  const double cpu_before = cpu_seconds(pid);
  wait_for_requests(store, count);
  wait_for_requests(store, count);
  const std::size_t requests = store.request_count() - requests_before;
  const double seconds = elapsed() - first_look;
  const double cpu = cpu_seconds(pid) - cpu_before;
  BOOST_CHECK(last_write_of(daemon) == last_write);

  // Each poll is one listing, and no table is polled more often than it asks.
  std::map<std::string, double> polls;
  const std::vector<ReceivedRequest> all = store.requests();
  for (std::size_t index = requests_before; index < requests_before + requests; ++index) {
    BOOST_TEST_REQUIRE(contains(all[index].target, "list-type=2"));
    BOOST_TEST_REQUIRE(++polls[all[index].target] <= (seconds / static_cast<double>(interval)) + 2);
  }
  BOOST_TEST(polls.size() <= count);
  BOOST_TEST_MESSAGE(
      fmt::format("{} tables, polled every {} s: listening after {:.2f} s, all read after {:.1f} s; then {} requests "
                  "to {} tables in {:.1f} s "
                  "({:.2f} a table and interval), {:.1f}% of a core, {:.0f} MiB, {:.0f} threads",
                  count, interval, listening, first_look, requests, polls.size(), seconds,
                  static_cast<double>(requests * interval) / static_cast<double>(count) / seconds, 100 * cpu / seconds,
                  stat_field(pid, 24) * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20), stat_field(pid, 20)));

  put_delta(store, "t7", 1);
  daemon.wait_for_run("j", 0, "succeeded");
  BOOST_TEST(settled_ranges(daemon, "j", "t7") == "-1..1");
  BOOST_CHECK(last_write_of(daemon) != last_write);
  BOOST_TEST(daemon.stop() == 0);
}

}  // namespace
}  // namespace tablecue::testing
