#include <boost/json/parse.hpp>
#include <boost/test/unit_test.hpp>

#include "bench/sockets.h"
#include "tests/support/daemon.h"

namespace tablecue::testing {
namespace {

using Words = std::vector<std::string>;

Finished harness(const std::string& line, const Words& more = {}) {
  Words arguments{built_path("tablecue-bench")};
  std::istringstream words(line);
  for (std::string word; words >> word;) arguments.push_back(word);
  arguments.insert(arguments.end(), more.begin(), more.end());
  return run_program(arguments);
}

// Options for both `config` and `run`.
std::string small_workload() {
  return " --tables 3 --quiet 0.05 --target-port " + std::to_string(bench::port_of(bench::listen_on_loopback(0)));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(harness_runs)

BOOST_AUTO_TEST_CASE(the_daemon_passes_the_audit_under_load) {
  for (const std::string options : {"--tables 20 --triggers 7 --watchers 2 --batch 5 --mixed --duplicates 0.3 --skew 1",
                                    "--tables 3 --target command --rate 100", "--tables 2 --batch 10000"}) {
    const TemporaryFolder folder;
    const TemporaryFolder disk;
    const Finished finished =
        harness("run --seconds 0.5 --quiet 0.01 --connections 4 " + options,
                {"--json", folder / "run.json", "--svg", folder / "run.svg", "--data-dir", disk.path()});
    BOOST_REQUIRE_MESSAGE(finished.status == 0, options << "\n" << finished.output << finished.errors);
    const auto report = boost::json::parse(read_file(folder / "run.json"));
    BOOST_TEST(report.at_pointer("/audit/passed").as_bool());
    BOOST_TEST(report.at_pointer("/audit/runs").as_int64() > 0);
    BOOST_TEST(report.at_pointer("/start_ms/p50").as_double() >= 10);  // The quiet period.
    BOOST_TEST(contains(read_file(folder / "run.svg"), "<polyline"));
    BOOST_TEST(std::filesystem::is_empty(disk.path()));
  }
}

BOOST_AUTO_TEST_CASE(an_installation_can_be_driven_again_and_again) {
  const std::string workload = small_workload();
  TestDaemon daemon(harness("config" + workload).output);
  daemon.start();
  for (int round = 0; round < 2; ++round) {
    const Finished finished = harness("run --seconds 0.2" + workload,
                                      {"--url", daemon.url(), "--pid", std::to_string(daemon.process().pid())});
    BOOST_TEST(finished.status == 0, finished.output + finished.errors);
    BOOST_TEST(contains(finished.output, "daemon's peak memory"));
  }

  const Finished mismatched = harness("run --watchers 2" + workload, {"--url", daemon.url()});
  BOOST_TEST(mismatched.status == 1);
  BOOST_TEST(contains(mismatched.errors, "has no job bench-1 that watches bench.t0"), mismatched.errors);
}

BOOST_AUTO_TEST_CASE(work_that_reaches_the_target_twice_gives_status_1) {
  const std::string workload = small_workload();
  // Each start reports its run twice.
  std::string config = harness("config --target command" + workload).output;
  const std::string twice = R"(['/bin/sh', '-c', '"$0" "$1" && "$0" "$1" <"$TABLECUE_RUN_FILE"', )";
  for (auto at = config.find("command: ["); at != config.npos; at = config.find("command: [", at + 1)) {
    config.replace(config.find('[', at), 1, twice);
  }
  TestDaemon daemon(config);
  daemon.start();
  const Finished finished = harness("run --seconds 1 --rate 5" + workload, {"--url", daemon.url()});
  BOOST_TEST(finished.status == 1);
  BOOST_TEST(contains(finished.output, "repeated a key"), finished.output + finished.errors);
}

BOOST_AUTO_TEST_CASE(a_comparison_is_written_and_says_what_it_skipped) {
  const TemporaryFolder folder;
  const Finished finished =
      harness("compare --only single,airflow --seconds 0.2 --repeats 1", {"--out", folder.path()});
  BOOST_REQUIRE_MESSAGE(finished.status == 0, finished.output + finished.errors);
  BOOST_TEST(contains(finished.output, "skipped: give --peers DIR"));
  const auto finding = boost::json::parse(read_file(folder / "comparison.json")).at_pointer("/rows/0/findings/0");
  const double ratio = finding.at_pointer("/ours/median").as_double() / finding.at_pointer("/other/median").as_double();
  BOOST_CHECK_CLOSE(finding.at("ratio").as_double(), ratio, 0.001);
  BOOST_TEST(finding.at("held").as_bool() == (ratio >= finding.at("at_least").as_double()));
  BOOST_TEST(contains(read_file(folder / "comparison.md"), "| `single` | one commit a request |"));
  BOOST_TEST(contains(read_file(folder / "comparison.svg"), "against bare"));
}

#ifndef TABLECUE_SANITIZED  // There a commit of 50,000 partitions takes longer than a test waits.
BOOST_AUTO_TEST_CASE(growth_and_waits_are_measured_on_both_sides) {
  const TemporaryFolder folder;
  const Finished finished = harness("compare --only growth-depth,wait-commit --repeats 1",
                                    {"--released", built_path("tablecue"), "--out", folder.path()});
  BOOST_REQUIRE_MESSAGE(finished.status == 0, finished.output + finished.errors);
  const auto rows = boost::json::parse(read_file(folder / "comparison.json")).at("rows");
  BOOST_TEST_REQUIRE(rows.at_pointer("/0/findings").as_array().size() == 3U, finished.output);
  for (const auto& finding : rows.at_pointer("/0/findings").as_array()) {
    BOOST_TEST(finding.at_pointer("/other/name").as_string() == "10 jobs in a chain");
    BOOST_TEST(finding.at("ratio").as_double() > 0);
  }
  BOOST_TEST(rows.at_pointer("/1/findings/0/other/name").as_string() == "released");
  BOOST_TEST(rows.at_pointer("/1/findings/0/ratio").as_double() > 0);
}
#endif

BOOST_AUTO_TEST_CASE(wrong_usage_names_the_option) {
  for (const auto& [line, option] : {std::pair{"run --tables 0", "--tables"},
                                     {"run --seconds nan", "--seconds"},
                                     {"run --pid 1", "--url"},
                                     {"config --tables 2 --triggers 3", "--triggers"},
                                     {"compare --only singel", "--only"},
                                     {"compare --released /no/such/program", "--released"}}) {
    const Finished finished = harness(line);
    BOOST_TEST(finished.status == 2, line);
    BOOST_TEST(contains(finished.errors, option), finished.errors);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
