// CloudEvents, the events of catalogs, and mapped JSON.

#include <boost/test/unit_test.hpp>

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

std::string updated(std::string_view request) { return outcome("lakekeeper", lakekeeper("updateTable", request)); }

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

BOOST_AUTO_TEST_CASE(a_bridge_may_pass_on_the_headers_of_kafka_nats_or_amqp) {
  for (const std::string prefix : {"ce_", "ce-", "cloudevents_"}) {
    const HeaderList headers{{"content-type", "application/json"},
                             {prefix + "specversion", "1.0"},
                             {prefix + "id", "e1"},
                             {prefix + "source", "/loader"},
                             {prefix + "subject", "orders"}};
    // The second is structured, and has lost its content type.
    for (const std::string& body : {std::string(R"({"version":7})"), cloud_event(R"({"version":7})")}) {
      BOOST_TEST(outcome("cloudevents", body, headers) == "orders v7");
      BOOST_TEST(only_notice("cloudevents", body, headers).commit.id == "ce:%2Floader:e1");
    }
  }
  // Kafka's values are not encoded.
  BOOST_TEST(only_notice("cloudevents", "", {{"ce_id", "1"}, {"ce_source", "s"}, {"ce_subject", "a%41"}}).table.value ==
             "a%41");
  BOOST_TEST(outcome("lakekeeper", "null",
                     {{"ce_id", "e"}, {"ce_type", "dropTable"}, {"ce_namespace", "web"}, {"ce_name", "visits"}}) ==
             "web.visits drop");
}

BOOST_AUTO_TEST_CASE(data_that_is_the_senders_own_can_be_ignored) {
  const auto read = [](std::string_view body, const HeaderList& headers = {}, const char* setting = "ignore") {
    return read_feed("cloudevents", {.headers = headers, .query = {{"data", setting}}, .body = body},
                     example_locations());
  };
  for (const char* data : {R"({"id":"nightly","table":"t","version":"x"})", R"("done")", "[1,2]", "[]"}) {
    BOOST_TEST(outcome(read(cloud_event(data))) == "orders commit");
    BOOST_TEST(read(cloud_event(data, "e2")).notices.at(0).commit.id == "ce:%2Floader:e2");
  }
  BOOST_TEST(outcome(read(cloud_event(R"("/w==")", "e1", "data_base64"))) == "orders commit");
  BOOST_TEST(outcome(read("\xff avro", binary_mode("application/avro"))) == "orders commit");
  BOOST_TEST(outcome(read(cloud_event("{}"), {}, "ignroe")) == "rejected");
}

BOOST_AUTO_TEST_CASE(a_stores_event_means_the_same_on_its_own_feed_and_on_this) {
  const std::string object = fmt::format(R"({{"bucket":"lake","name":"{}","generation":"7"}})", log_file("orders", 3));
  const auto eventarc = [&](std::string_view change) {
    return fmt::format(R"({{"specversion":"1.0","id":"1","source":"//storage","subject":"objects/x",)"
                       R"("type":"google.cloud.storage.object.v1.{}","data":{}}})",
                       change, object);
  };
  for (const char* feed : {"gcs", "cloudevents"}) {
    BOOST_TEST(outcome(feed, eventarc("finalized")) == "gcs.orders v3");
    BOOST_TEST(only_notice(feed, eventarc("finalized")).commit.id == "gcs:created:3:70");
    BOOST_TEST(outcome(feed, eventarc("deleted")) == "gcs.orders v3 removed");
    BOOST_TEST(outcome(feed, eventarc("metadataUpdated")) == "unrelated");
    BOOST_TEST(outcome(feed, object, {{"ce-id", "1"}, {"ce-type", "google.cloud.storage.object.v1.finalized"}}) ==
               "gcs.orders v3");
    BOOST_TEST(outcome(feed, gcs_push(log_file("orders", 3)),
                       {{"ce-id", "1"}, {"ce-type", "google.cloud.pubsub.topic.v1.messagePublished"}}) ==
               "gcs.orders v3");
  }
  BOOST_TEST(outcome("cloudevents",
                     R"({"id":"1","type":"Microsoft.Storage.BlobCreated","subject":"/blobs/a",)"
                     R"("data":{"url":"https://acct.blob.core.windows.net/lake/clicks/a"}})") == "azure.clicks commit");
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

}  // namespace tablecue::testing
