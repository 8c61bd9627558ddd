// How engines read replies that no sound server sends. tests/system/engines has the rest.

#include <boost/test/unit_test.hpp>
#include <fmt/core.h>

#include "connectors/targets/engines/engine.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

// What the last of `polls` finds, when each gets this reply.
engines::Finding finding_after(EngineTarget::Kind kind, int polls, const std::string& body) {
  const Attempt attempt{.target = EngineTarget{kind, "https://example.com", {}, "{}"}, .idempotency_key = "tc-1"};
  const auto engine = engines::make_engine(attempt);
  engines::Finding found;
  for (int poll = 0; poll < polls; ++poll) {
    const engines::Next next = engine->poll("tc-1").call.value().then(engines::Reply(200, body));
    BOOST_REQUIRE(!next.call);
    found = next.finding;
  }
  return found;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(engine_replies)

BOOST_AUTO_TEST_CASE(counts_of_pods_whose_sum_overflows_are_not_taken_for_none) {
  const auto trouble_with = [](std::string_view counts) {
    const std::string job =
        fmt::format(R"({{"metadata": {{"name": "tc-1"}}, "status": {{"startTime": "t", {}}}}})", counts);
    return finding_after(EngineTarget::Kind::kubernetes, 10, job).detail;
  };
  BOOST_TEST(contains(trouble_with(R"("active": 0)"), "makes no Pod"));
  BOOST_TEST(trouble_with(R"("active": 9223372036854775807, "succeeded": 9223372036854775807, "failed": 2)") == "");
}

BOOST_AUTO_TEST_CASE(a_heartbeat_timeout_that_is_no_number_leaves_the_end_in_doubt) {
  const auto end_with = [](std::string_view timeout) {
    return finding_after(
        EngineTarget::Kind::temporal, 1,
        fmt::format(R"({{"workflowExecutionInfo": {{"status": "WORKFLOW_EXECUTION_STATUS_TERMINATED"}}, )"
                    R"("pendingActivities": [{{"lastStartedTime": "t", )"
                    R"("activityOptions": {{"heartbeatTimeout": "{}"}}}}]}})",
                    timeout));
  };
  const engines::Finding sound = end_with("1.5s");
  BOOST_CHECK(sound.kind == engines::Finding::Kind::cancelled && sound.settle >= std::chrono::milliseconds(1500));
  const engines::Finding odd = end_with("NaNs");
  BOOST_CHECK(odd.kind == engines::Finding::Kind::unclear);
  BOOST_TEST(contains(odd.detail, "may still run"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
