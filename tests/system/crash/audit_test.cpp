#include "tests/system/crash/audit.h"

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

namespace tablecue::testing {
namespace {

Receipt success(const std::string& key, std::int64_t after, std::int64_t through) {
  return {.job = "job", .key = key, .attempt = 1, .tables = {{"t", {after, through}}}, .succeeded = true};
}

// Three runs that cover versions 0 to 9.
struct SoundHistory {
  Evidence evidence{.jobs = {{.name = "job", .tables = {"t"}}},
                    .receipts = {success("k1", -1, 3), success("k2", 3, 5), success("k3", 5, 9)},
                    .highest_acknowledged = {{"t", 9}}};

  // What stands before each fault's colon.
  std::string kinds(Coverage coverage = Coverage::everything) const {
    std::vector<std::string> faults = audit(evidence, coverage);
    for (std::string& fault : faults) fault.resize(fault.find(':'));
    return fmt::to_string(fmt::join(faults, ", "));
  }

  Receipt& repeat_last() { return evidence.receipts.emplace_back(Receipt(evidence.receipts.back())); }
};

BOOST_FIXTURE_TEST_SUITE(the_audit, SoundHistory)

BOOST_AUTO_TEST_CASE(passes_a_sound_history) { BOOST_TEST(kinds() == ""); }

BOOST_AUTO_TEST_CASE(finds_a_commit_that_reached_no_run) {
  evidence.highest_acknowledged["t"] = 10;
  BOOST_TEST(kinds() == "loss");
  BOOST_TEST(kinds(Coverage::what_is_due) == "loss");
}

BOOST_AUTO_TEST_CASE(finds_a_loss_that_a_later_range_hides) {
  evidence.forgotten_commits = 1;
  BOOST_TEST(kinds() == "loss");
}

BOOST_AUTO_TEST_CASE(finds_a_double_start_even_when_shims_were_killed) {
  repeat_last();
  BOOST_TEST(kinds() == "double start");
  evidence.shims_were_killed = true;
  BOOST_TEST(kinds() == "double start");
}

BOOST_AUTO_TEST_CASE(finds_a_gap) {
  evidence.receipts[1].succeeded = false;
  BOOST_TEST(kinds() == "gap");
}

BOOST_AUTO_TEST_CASE(finds_one_range_under_two_keys) {
  repeat_last().key = "k4";
  BOOST_TEST(kinds() == "overlap");
}

BOOST_AUTO_TEST_CASE(finds_a_run_with_no_work) {
  evidence.receipts.push_back(success("k4", 9, 9));
  BOOST_TEST(kinds() == "empty run");
}

BOOST_AUTO_TEST_CASE(finds_a_retry_of_a_success) {
  repeat_last().attempt = 2;
  BOOST_TEST(kinds() == "repeated work");
}

BOOST_AUTO_TEST_CASE(finds_a_retry_with_another_range) {
  repeat_last().attempt = 2;
  evidence.receipts[2].succeeded = false;
  evidence.receipts[2].tables["t"].through = 8;
  BOOST_TEST(kinds() == "changed range");
}

BOOST_AUTO_TEST_CASE(allows_unknown_and_unstarted_attempts_only_when_shims_were_killed) {
  evidence.receipts.back().attempt = 2;
  evidence.unknown_outcomes = 1;
  BOOST_TEST(kinds() == "skipped attempt, unknown");
  evidence.shims_were_killed = true;
  BOOST_TEST(kinds() == "");
}

BOOST_AUTO_TEST_CASE(allows_a_repeated_request_only_if_it_is_the_same) {
  evidence.receipts.back().by_http = true;
  evidence.receipts.back().idempotency_key = "k3";
  Receipt& repeat = repeat_last();
  BOOST_TEST(kinds() == "");
  repeat.document = "{}";
  BOOST_TEST(kinds() == "changed body");
  repeat.idempotency_key = "k3-2";
  BOOST_TEST(kinds() == "wrong Idempotency-Key");
}

BOOST_AUTO_TEST_CASE(finds_one_idempotency_key_with_the_bodies_of_two_attempts) {
  evidence.receipts.back().by_http = true;
  evidence.receipts.back().idempotency_key = "k3";
  Receipt& resend = repeat_last();
  evidence.receipts[2].succeeded = false;
  resend.attempt = 2;
  resend.document = R"({"attempt":2})";
  BOOST_TEST(kinds() == "wrong Idempotency-Key, changed body");
  resend.idempotency_key = "k3-2";
  BOOST_TEST(kinds() == "");
}

BOOST_AUTO_TEST_CASE(lets_a_job_wait_for_all_its_tables_only_while_one_is_unchanged) {
  evidence.jobs = {{.name = "waiter", .tables = {"t", "u"}, .needs_all = true}};
  BOOST_TEST(kinds(Coverage::what_is_due) == "");
  evidence.highest_acknowledged["u"] = 1;
  BOOST_TEST(kinds(Coverage::what_is_due) == "loss, loss");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
