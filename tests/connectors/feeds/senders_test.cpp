// The senders that name tables, and what holds for all senders.

#include <algorithm>
#include <random>

#include <boost/test/unit_test.hpp>

#include "base/refusal.h"
#include "connectors/feeds/activity.h"
#include "connectors/feeds/mapped.h"
#include "tests/connectors/feeds/outcome.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

HeaderList binary_mode(const char* content_type = "application/json") {
  return {{"content-type", content_type},
          {"ce-specversion", "1.0"},
          {"ce-id", "e1"},
          {"ce-source", "%2Floader"},
          {"ce-subject", R"("Sales\.Orders")"}};
}

std::string written(std::string_view space, std::string_view name, std::string_view facets = "") {
  return outcome("openlineage", lineage(dataset(space, name, facets)));
}

std::string version_facet(std::string_view version) {
  return fmt::format(R"("version":{{"datasetVersion":"{}"}})", version);
}

std::string lifecycle(std::string_view change, std::string_view former = "none") {
  return fmt::format(R"("lifecycleStateChange":{{"lifecycleStateChange":"{}","previousIdentifier":{}}})", change,
                     dataset("hive", former));
}

std::string updated(std::string_view request) { return outcome("lakekeeper", lakekeeper("updateTable", request)); }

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

BOOST_AUTO_TEST_SUITE(cloudevents)

BOOST_AUTO_TEST_CASE(all_modes_give_the_same_commit) {
  const std::string data = R"({"version":9007199254740993})";
  const std::string encoded = cloud_event(R"("eyJ2ZXJzaW9uIjo5MDA3MTk5MjU0NzQwOTkzfQ==")", "e1", "data_base64");
  for (const auto& [body, headers] : std::vector<std::pair<std::string, HeaderList>>{
           {cloud_event(data), binary_mode("Application/CloudEvents+JSON; charset=utf-8")},
           {cloud_event(data), {}},
           {encoded, {}},
           {"[" + cloud_event(data) + "]", {{"content-type", "application/cloudevents-batch+json"}}},
           {data, binary_mode()}}) {
    BOOST_TEST(outcome("cloudevents", body, headers) == "orders v9007199254740993");
    BOOST_TEST(only_notice("cloudevents", body, headers).commit.id == "ce:%2Floader:e1");
  }
}

BOOST_AUTO_TEST_CASE(the_data_goes_before_the_attributes) {
  const Notice notice = only_notice(
      "cloudevents", cloud_event(R"({"table":"Other","id":"x\n","timestamp":"2020-01-01T00:00:00Z","more":1e999})"));
  BOOST_TEST(notice.table.value == "other");
  BOOST_TEST(notice.commit.id == "x\n");
  BOOST_TEST(format_time(*notice.commit.timestamp) == "2020-01-01T00:00:00Z");
  BOOST_TEST(format_time(*only_notice("cloudevents", cloud_event("null")).commit.timestamp) == "2026-01-01T09:00:00Z");
  BOOST_TEST(outcome("cloudevents", cloud_event(R"({"event":"drop"})")) == "orders drop");
  BOOST_TEST(outcome("cloudevents", cloud_event(R"({"operation":"optimize"})")) == "orders commit without data");
  BOOST_TEST(outcome("cloudevents", "", binary_mode()) == "orders commit");
}

BOOST_AUTO_TEST_CASE(the_query_names_the_table_of_an_event_without_a_subject) {
  const FeedRequest request{.query = {{"table", "inner"}}, .body = R"({"id":"1","source":"s"})"};
  BOOST_TEST(read_feed("cloudevents", request, example_locations()).notices.at(0).table.value == "inner");
  BOOST_TEST(outcome("cloudevents", request.body) == "rejected");
}

BOOST_AUTO_TEST_CASE(commits_in_one_event_get_ids_of_their_own_and_a_bad_one_spares_the_rest) {
  const FeedResult result = send("cloudevents", cloud_event(R"([{},{"version":-1},{}])"));
  BOOST_REQUIRE(result.notices.size() == 2);
  BOOST_TEST(result.notices[0].commit.id != result.notices[1].commit.id);
  BOOST_TEST(result.rejected.reasons.at(0).starts_with(R"("version" is -1.)"));
  BOOST_TEST(outcome("cloudevents", cloud_event(R"("!")", "e1", "data_base64")) == "rejected");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(openlineage)

BOOST_AUTO_TEST_CASE(a_dataset_is_found_by_location_name_alias_or_symlink) {
  BOOST_TEST(written("s3a://lake", "/sales/orders/") == "orders commit");
  BOOST_TEST(written("wasbs://lake@acct.blob.core.windows.net", "sales/orders") == "azure.orders commit");
  BOOST_TEST(written("file", "/data/local") == "local commit");
  BOOST_TEST(written("hive://meta:9083", "SALES.orders") == "orders commit");
  BOOST_TEST(written("arn:aws:glue:us-east-1:1", "table/web/visits") == "web.visits commit");
  BOOST_TEST(written("postgres://db:5432", "shop.public.sales") == "shop commit");
  BOOST_TEST(written("postgres://staging:5432", "shop.public.sales") == "unrelated");
  BOOST_TEST(written("s3://elsewhere", "orders") == "unrelated");
  const std::string symlink = R"("symlinks":{"identifiers":[)" + dataset("hive", "sales.orders") + "]}";
  BOOST_TEST(written("hdfs://node", "/x", symlink) == "orders commit");
  BOOST_TEST(written("s3://lake", "sales/orders", symlink) == "orders commit");
}

BOOST_AUTO_TEST_CASE(only_the_outputs_of_a_complete_run_count) {
  const std::string output = dataset("hive", "orders");
  for (const auto* type : {"START", "RUNNING", "FAIL", "ABORT", "OTHER"}) {
    BOOST_TEST(outcome("openlineage", lineage(output, type)) == "unrelated");
  }
  BOOST_TEST(outcome("openlineage", lineage("")) == "unrelated");
  BOOST_TEST(outcome("openlineage", R"({"job":{},"outputs":[)" + output + "]}") == "unrelated");
  BOOST_TEST(outcome("openlineage", R"({"dataset":)" + output + "}") == "unrelated");
  BOOST_TEST(outcome("openlineage", lineage("7," + output)) == "orders commit, rejected");
  const auto id = [&](const char* run) {
    return only_notice("openlineage", lineage(output, "COMPLETE", run)).commit.id;
  };
  BOOST_TEST(id("r1") == "openlineage:r1:write");
  BOOST_TEST(id("r2") != id("r1"));
}

BOOST_AUTO_TEST_CASE(a_dataset_version_is_a_version_only_for_delta) {
  const std::string delta = R"(,"storage":{"storageLayer":"delta"})";
  BOOST_TEST(written("hive", "orders", version_facet("7")) == "orders v7");
  BOOST_TEST(written("hive", "shop", version_facet("7") + delta) == "shop v7");
  BOOST_TEST(written("hive", "shop", version_facet("7")) == "shop commit");
  BOOST_TEST(written("hive", "customers", version_facet("7")) == "customers commit");
  BOOST_TEST(written("hive", "orders", version_facet("7") + R"(,"storage":{"storageLayer":"iceberg"})") ==
             "orders commit");
  for (const auto* opaque : {"7035935196638062586", "1767258000", "-1", "1e3", "abc"}) {
    BOOST_TEST(written("hive", "orders", version_facet(opaque)) == "orders commit");
  }
}

BOOST_AUTO_TEST_CASE(lifecycle_changes_drop_and_create) {
  BOOST_TEST(written("hive", "orders", lifecycle("DROP")) == "orders drop");
  BOOST_TEST(written("hive", "orders", lifecycle("CREATE")) == "orders create, orders commit");
  BOOST_TEST(written("hive", "orders", lifecycle("TRUNCATE")) == "orders commit");
  BOOST_TEST(written("hive", "orders", lifecycle("RENAME", "shop")) == "shop drop, orders create, orders commit");
  BOOST_TEST(written("hive", "backup", lifecycle("RENAME", "shop")) == "shop drop");
  BOOST_TEST(written("hive", "orders", lifecycle("RENAME", "sales.orders")) == "orders commit without data");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(lakekeeper_events)

BOOST_AUTO_TEST_CASE(only_a_move_of_main_is_a_commit) {
  BOOST_TEST(updated(snapshot_update("append")) == "web.visits commit");
  BOOST_TEST(updated(snapshot_update("replace")) == "web.visits commit without data");
  BOOST_TEST(updated(snapshot_update("replace", "main", 40)) == "web.visits commit");
  BOOST_TEST(updated(snapshot_update("append", "audit")) == "unrelated");
  BOOST_TEST(updated(R"({"updates":[{"action":"set-properties"}]})") == "unrelated");
  BOOST_TEST(updated(R"({"updates":[{"action":"remove-snapshot-ref","ref-name":"main"}]})") == "web.visits commit");
  BOOST_TEST(updated("null") == "web.visits commit");
}

BOOST_AUTO_TEST_CASE(a_rollback_is_news_and_staying_put_is_not) {
  const std::string back = R"("updates":[{"action":"set-snapshot-ref","ref-name":"main","snapshot-id":41}]})";
  const Commit first = only_notice("lakekeeper", lakekeeper("updateTable", "{" + back, "e1")).commit;
  const Commit second = only_notice("lakekeeper", lakekeeper("updateTable", "{" + back, "e2")).commit;
  BOOST_TEST((first.data_change && first.id != second.id && first.table_id == "t-1"));
  BOOST_TEST(updated(R"({"requirements":[{"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":41}],)" + back) ==
             "unrelated");
}

BOOST_AUTO_TEST_CASE(a_table_is_found_by_warehouse_and_nested_namespace) {
  BOOST_TEST(outcome("lakekeeper", lakekeeper("dropTable", "null", "e", "web", "w2")) == "eu.web.visits drop");
  BOOST_TEST(outcome("lakekeeper", lakekeeper("dropTable", "null", "e", R"(eu\u001fweb)")) == "eu.web.visits drop");
  BOOST_TEST(outcome("lakekeeper", lakekeeper("dropTable", "null", "e", "other")) == "unrelated");
  const HeaderList binary{
      {"ce-id", "e"}, {"ce-type", "dropTable"}, {"ce-namespace", "sales"}, {"ce-name", "customers"}};
  BOOST_TEST(outcome("lakekeeper", "null", binary) == "customers drop");
}

BOOST_AUTO_TEST_CASE(the_id_starts_with_the_exact_snapshot) {
  std::string body = lakekeeper("updateTable", snapshot_update("append"), "e1", "web");
  BOOST_TEST(only_notice("lakekeeper", body).commit.id == "9007199254740993@lakekeeper:e1:commit");
  body = lakekeeper("updateTable", snapshot_update("append"), "e1", "sales");
  BOOST_TEST(only_notice("lakekeeper", body.replace(body.find("visits"), 6, "customers")).commit.id ==
             "9007199254740993");
}

BOOST_AUTO_TEST_CASE(tables_come_and_go) {
  const auto after = [](const char* type, const char* data = "null") {
    return outcome("lakekeeper", lakekeeper(type, data));
  };
  BOOST_TEST(after("createTable") == "web.visits create");
  BOOST_TEST(after("createTable", R"({"stage-create":true})") == "unrelated");
  BOOST_TEST(updated(R"({"requirements":[{"type":"assert-create"}],"updates":[]})") == "web.visits create");
  BOOST_TEST(after("registerTable") == "web.visits create, web.visits commit");
  BOOST_TEST(after("undropTabulars") == "web.visits access_restored");
  BOOST_TEST(after("renameTable", R"({"destination":{"namespace":["eu","web"],"name":"visits"}})") ==
             "web.visits drop, eu.web.visits create, eu.web.visits commit");
  for (const auto* type : {"loadTable", "updateView", "dropView"}) BOOST_TEST(after(type) == "unrelated");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(glue_events)

BOOST_AUTO_TEST_CASE(a_readable_table_looks_again_and_another_takes_a_commit) {
  BOOST_TEST(outcome("glue", glue("UpdateTable", R"("tableName":"customers")")) == "customers hint");
  BOOST_TEST(outcome("glue", glue("UpdateTable")) == "orders commit");
  BOOST_TEST(only_notice("glue", sns(glue("BatchCreatePartition"))).commit.id == "glue:e1:commit");
  BOOST_TEST(outcome("glue", glue("UpdateTable", R"("tableName":"b")", "a")) == "shop commit");
  BOOST_TEST(outcome("glue", glue("CreatePartitionIndex")) == "unrelated");
}

BOOST_AUTO_TEST_CASE(database_events_list_their_tables) {
  BOOST_TEST(outcome("glue", glue("BatchDeleteTable", R"("changedTables":["orders","x","customers"])")) ==
             "orders drop, customers hint, unrelated");
  BOOST_TEST(outcome("glue", glue("CreateTable", R"("changedTables":["orders"])")) == "orders create, orders commit");
  BOOST_TEST(outcome("glue", glue("DeleteTable", R"("changedTables":[])")) == "rejected");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(mapped)

BOOST_AUTO_TEST_CASE(values_are_read_as_those_of_any_commit) {
  for (const auto* seven : {"7", "7.0", R"("7")"}) {
    BOOST_TEST(outcome("loader", loader(seven)) == "orders v7 day=2026-01-01");
  }
  const Commit commit = only_notice("loader", "\xef\xbb\xbf" + loader("9223372036854775807") + "\r\n").commit;
  BOOST_TEST(commit.version->value == 9223372036854775807);
  BOOST_TEST(commit.operation == "LOAD");
  BOOST_TEST(format_time(*commit.timestamp) == "2026-01-01T09:00:00Z");
  BOOST_TEST(send("loader", loader("7.5")).rejected.reasons.at(0).starts_with(R"("version" is 7.5.)"));
  BOOST_TEST(outcome("loader", loader("7", "false")) == "unrelated");
  BOOST_TEST(outcome("loader", loader("7", R"(" TRUE ")")) == "orders v7 day=2026-01-01");
}

BOOST_AUTO_TEST_CASE(a_delivery_id_stands_in_for_a_missing_one) {
  BOOST_TEST(outcome("loader", loader("null")) == "rejected");
  const FeedResult result = send("loader", loader("null") + loader("null"), {{"webhook-id", "m"}});
  BOOST_TEST(result.notices.at(0).commit.id == "delivery:m:1");
  BOOST_TEST(result.notices.at(1).commit.id == "delivery:m:2");
}

BOOST_AUTO_TEST_CASE(pointers_follow_the_standard) {
  for (const auto* pointer : {"/", "/a/0", "/a~0b~1"}) BOOST_TEST(is_json_pointer(pointer), pointer);
  for (const auto* pointer : {"a", "$.a", "/a~", "/a~2"}) BOOST_TEST(!is_json_pointer(pointer), pointer);
}

BOOST_AUTO_TEST_SUITE_END()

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
