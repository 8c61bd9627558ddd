// What holds for all senders.

#include <algorithm>
#include <random>

#include <boost/test/unit_test.hpp>

#include "base/refusal.h"
#include "connectors/feeds/activity.h"
#include "tests/connectors/feeds/outcome.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

// Each feed with the bytes of a request that gives a notice.
std::vector<std::pair<std::string_view, std::string>> good_requests() {
  return {
      {"s3", sns(s3_record(log_file("sales/orders", 3)))},
      {"s3", eventbridge("landing/clicks/day%3D1/a.csv")},
      {"gcs", gcs_push(log_file("orders", 3))},
      {"azure", azure_event("BlobCreated", "clicks/day=1/a.csv")},
      {"azure", azure_rename("DirectoryRenamed", "sales", "clicks/day=1")},
      {"cloudevents", cloud_event(R"({"version":7,"partitions":[{"day":1}]})")},
      {"cloudevents", cloud_event(R"("eyJ2ZXJzaW9uIjo3fQ==")", "e1", "data_base64")},
      {"cloudevents", "ce-id: \"1\"\nce-source: %2Fa\nce-subject: t\n--\n{\"version\":7}"},
      {"openlineage", lineage(dataset("s3://lake", "sales/orders", version_facet("7") + "," + lifecycle("RENAME")))},
      {"lakekeeper", lakekeeper("updateTable", snapshot_update("append"))},
      {"glue", glue("BatchDeleteTable", R"("changedTables":["orders"])")},
      {"loader", loader("7")}};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(every_sender)

BOOST_AUTO_TEST_CASE(nonsense_is_rejected_with_a_reason) {
  for (const std::string_view feed : feed_names(example_locations())) {
    for (const auto* body : {"", "<xml/>", "{", "7", "{}", "[null]", "\xff\xfe\xfd"}) {
      const FeedResult result = send(feed, body);
      BOOST_TEST((result.notices.empty() && result.ignored() == 1 && result.rejected.reasons.size() == 1),
                 feed << ": " << body);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_mutated_request_is_never_refused_or_left_uncounted) {
  const std::vector<std::string_view> names = feed_names(example_locations());
  const auto requests = good_requests();
  for (const std::string_view name : names) {
    BOOST_TEST(std::ranges::any_of(requests, [&](const auto& request) { return request.first == name; }), name);
  }
  std::mt19937 random(3);
  for (const auto& [feed, request] : requests) {
    const auto selector = static_cast<char>(std::ranges::find(names, feed) - names.begin());
    BOOST_TEST(!run_any_sender(selector + request).notices.empty(), request);
    for (int round = 0; round < 600; ++round) {
      std::string bytes = request;
      const std::size_t at = random() % bytes.size();
      switch (round % 4) {
        case 0: bytes.erase(at, 1 + random() % 12); break;
        case 1: bytes.insert(at, request.substr(random() % request.size(), 1 + random() % 12)); break;
        case 2: bytes.insert(at, std::string(2000, 'x')); break;
        default: bytes[at] = static_cast<char>(random() % 130);
      }
      const FeedResult result = run_any_sender(selector + bytes);
      BOOST_TEST(result.notices.size() + result.ignored() > 0, bytes);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_request_past_the_limit_is_refused_as_too_large) {
  FeedResult result{.notices = std::vector<Notice>(max_notices_in_request)};
  BOOST_CHECK_EXCEPTION(result.attempt([&] { result.add({}); }), Refusal,
                        [](const Refusal& refusal) { return refusal.kind() == Refusal::Kind::too_large; });
}

BOOST_AUTO_TEST_CASE(everyday_events_do_not_push_out_a_rejection) {
  FeedActivity activity;
  activity.note_request("s3", send("s3", "{}"), {});
  for (int count = 0; count < 20; ++count) activity.note_request("s3", send("s3", s3_record("a.csv")), {});
  const FeedStatus status = activity.status_of("s3");
  BOOST_TEST((status.requests == 21 && status.ignored == 21 && status.rejected == 1));
  BOOST_TEST(status.unrelated_reasons.size() == max_kept_reasons);
  BOOST_TEST(contains(status.rejected_reasons.at(0).text, "no event of S3"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
