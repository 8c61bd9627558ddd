#include "feeds/s3.h"

#include <random>
#include <set>
#include <sstream>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/test/unit_test.hpp>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include "tests/support/support.h"

namespace tablecue {
namespace {

constexpr std::string_view third_commit = "sales/orders/_delta_log/00000000000000000003.json";

std::string record(std::string_view key, std::string_view name = "ObjectCreated:Put",
                   std::string_view more = R"(,"sequencer":"00a1")") {
  return fmt::format(R"({{"Records":[{{"eventName":"{}","eventTime":"2026-01-01T09:00:00.000Z",)"
                     R"("s3":{{"bucket":{{"name":"lake"}},"object":{{"key":"{}"{}}}}}}}]}})",
                     name, key, more);
}

std::string eventbridge(std::string_view key, std::string_view type = "Object Created") {
  return fmt::format(R"({{"id":"e","detail-type":"{}","time":"2026-01-01T09:00:00Z",)"
                     R"("detail":{{"bucket":{{"name":"lake"}},"object":{{"key":"{}","sequencer":"A1"}}}}}})",
                     type, key);
}

std::string as_string(std::string_view text) { return boost::json::serialize(boost::json::string_view(text)); }
std::string sns(std::string_view message) { return R"({"Type":"Notification","Message":)" + as_string(message) + "}"; }

struct Feed {
  Feed() {
    spdlog::set_default_logger(
        std::make_shared<spdlog::logger>("feed", std::make_shared<spdlog::sinks::ostream_sink_st>(log)));
  }
  ~Feed() { spdlog::set_default_logger(usual_logger); }

  Notice only_notice(std::string_view body) const {
    const FeedResult result = parse_s3_events(body, locations);
    BOOST_REQUIRE_MESSAGE(result.notices.size() == 1 && result.ignored == 0, body);
    return result.notices[0];
  }

  void check_ignored(std::string_view body) const {
    const FeedResult result = parse_s3_events(body, locations);
    BOOST_CHECK_MESSAGE(result.notices.empty() && result.ignored == 1, body);
  }

  std::shared_ptr<spdlog::logger> usual_logger = spdlog::default_logger();
  std::ostringstream log;
  Locations locations{std::vector<TableSpec>{{{"orders"}, "s3://lake/sales/orders"},
                                             {{"inner"}, "s3://lake/sales/orders/inner"},
                                             {{"root"}, "s3://lake"},
                                             {{"spaced"}, "s3://lake/a b"},
                                             {{"plus"}, "s3://lake/c+d"}}};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(s3, Feed)

BOOST_AUTO_TEST_CASE(the_minio_capture_gives_its_commits_and_removals) {
  std::istringstream lines(testing::read_file(testing::source_path("tests/data/minio-delta.jsonl")));
  std::vector<std::int64_t> created;
  std::set<std::int64_t> removed;
  std::set<std::string> ids;
  std::size_t ignored = 0;
  for (std::string line; std::getline(lines, line);) {
    const FeedResult result = parse_s3_events(boost::json::parse(line).at("body").as_string(), locations);
    ignored += result.ignored;
    for (const Notice& notice : result.notices) {
      BOOST_CHECK(notice.table.value == "orders" && notice.commit.timestamp && notice.log_file->order.size() == 16);
      ids.insert(notice.commit.id);
      if (notice.log_file->removed) {
        removed.insert(notice.commit.version->value);
      } else {
        created.push_back(notice.commit.version->value);
      }
    }
  }
  BOOST_CHECK((created == std::vector<std::int64_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0}));
  BOOST_CHECK_EQUAL(removed.size(), 12);
  BOOST_CHECK_EQUAL(ids.size(), 25);
  BOOST_CHECK_EQUAL(ignored, 25);
  BOOST_CHECK_EQUAL(log.str(), "");
}

BOOST_AUTO_TEST_CASE(every_envelope_gives_the_same_notice) {
  const std::string bare = record(third_commit);
  for (const std::string& body : {bare, sns(bare), eventbridge(third_commit), "[" + eventbridge(third_commit) + "]",
                                  R"({"Records":[{"body":)" + as_string(sns(bare)) + "}]}"}) {
    const Notice notice = only_notice(body);
    BOOST_CHECK(notice.table.value == "orders" && notice.commit.version == Version{3} && !notice.log_file->removed);
    BOOST_CHECK_EQUAL(notice.commit.id, "s3:created:3:A1");
    BOOST_CHECK_EQUAL(notice.log_file->order, "A1");
    BOOST_CHECK_EQUAL(format_time(*notice.commit.timestamp), "2026-01-01T09:00:00Z");
  }
  check_ignored(sns(sns(sns(sns(bare)))));
}

BOOST_AUTO_TEST_CASE(without_a_sequencer_there_is_no_order_but_an_id) {
  const Notice first = only_notice(record(third_commit, "ObjectCreated:Put", R"(,"eTag":"a")"));
  BOOST_CHECK_EQUAL(first.log_file->order, "");
  BOOST_CHECK_NE(first.commit.id, only_notice(record(third_commit, "ObjectCreated:Put", R"(,"eTag":"b")")).commit.id);
}

BOOST_AUTO_TEST_CASE(only_creations_and_removals_count) {
  for (const auto* name :
       {"s3:ObjectRemoved:Delete", "ObjectRemoved:DeleteMarkerCreated", "LifecycleExpiration:Delete"}) {
    BOOST_CHECK(only_notice(record(third_commit, name)).log_file->removed);
  }
  BOOST_CHECK(only_notice(eventbridge(third_commit, "Object Deleted")).log_file->removed);
  for (const auto* name : {"s3:ObjectCreated:PutTagging", "s3:ObjectAccessed:Get", "s3:ObjectRemoved:NoOP"}) {
    check_ignored(record(third_commit, name));
  }
  check_ignored(record(third_commit, "LifecycleExpiration:Delete", R"(,"versionId":"old")"));
  check_ignored(eventbridge(third_commit, "Object Tags Added"));
}

BOOST_AUTO_TEST_CASE(a_key_names_its_table_by_whole_segments) {
  const auto key = [](std::string_view folder) { return fmt::format("{}_delta_log/{:020}.json", folder, 3); };
  BOOST_CHECK_EQUAL(only_notice(record(key("sales/orders/inner/"))).table.value, "inner");
  BOOST_CHECK_EQUAL(only_notice(record(key(""))).table.value, "root");
  BOOST_CHECK_EQUAL(only_notice(record(key("a+b%2F"))).table.value, "spaced");
  BOOST_CHECK_EQUAL(only_notice(record(key("c%2Bd/"))).table.value, "plus");
  BOOST_CHECK_EQUAL(only_notice(eventbridge(key("c+d/"))).table.value, "plus");
  for (const auto* folder : {"sales/orders2/", "sales/orders/other/", "sales/orders", "c+d/", "a%2520b/"}) {
    check_ignored(record(key(folder)));
  }
  for (const auto* file :
       {"3.json", "00000000000000000003.crc", "99999999999999999999.json", "-0000000000000000003.json",
        "_commits/00000000000000000003.json", "00000000000000000003.json.tmp"}) {
    check_ignored(record(fmt::format("sales/orders/_delta_log/{}", file)));
  }
}

BOOST_AUTO_TEST_CASE(a_subscription_is_shown_whole) {
  const std::string url = "https://sns.invalid/?Token=" + std::string(400, 'a');
  check_ignored(R"({"Type":"SubscriptionConfirmation","SubscribeURL":")" + url + "\"}");
  BOOST_CHECK(testing::contains(log.str(), url));
}

BOOST_AUTO_TEST_CASE(nonsense_is_logged_and_spares_its_neighbours) {
  for (const auto* body : {"", "<xml/>", "{", "7", "{}", R"({"Records":[null]})", R"({"eventName":"x","s3":[]})"}) {
    log.str("");
    check_ignored(body);
    BOOST_CHECK(testing::contains(log.str(), "[warning]"));
  }
  const FeedResult result = parse_s3_events("[7," + sns("{") + "," + record(third_commit) + "]", locations);
  BOOST_CHECK(result.notices.size() == 1 && result.ignored == 2);
}

BOOST_AUTO_TEST_CASE(a_mutated_event_is_never_refused_or_left_uncounted) {
  std::mt19937 random(3);
  for (int round = 0; round < 3000; ++round) {
    std::string body = round % 2 == 0 ? sns(record(third_commit)) : eventbridge(third_commit);
    const std::size_t at = random() % body.size();
    body[at] = static_cast<char>(random() % 130);
    const FeedResult result = parse_s3_events(body, locations);
    BOOST_CHECK_MESSAGE(result.notices.size() + result.ignored > 0, body);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue
