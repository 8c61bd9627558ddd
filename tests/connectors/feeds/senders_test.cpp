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

std::string symlink_to(std::string_view space, std::string_view name, std::string_view type = "TABLE") {
  return fmt::format(R"("symlinks":{{"identifiers":[{{"namespace":"{}","name":"{}","type":"{}"}}]}})", space, name,
                     type);
}

// Sends the events of OpenLineage runs, one request each.
struct RememberedRuns : SenderMemory {
  std::string recall(std::string_view id) const override {
    return texts.contains(std::string(id)) ? texts.at(std::string(id)) : "";
  }
  void remember(std::string_view id, std::string text) override { texts[std::string(id)] = std::move(text); }

  std::string after(std::string_view type, std::string_view outputs = "", std::string_view run = "r1") {
    const std::string body = lineage(outputs, type, run);
    last = read_feed("openlineage", {.body = body, .memory = this}, example_locations());
    return outcome(last);
  }

  TextMap texts;
  FeedResult last;
};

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

BOOST_AUTO_TEST_CASE(each_integrations_spelling_is_found) {
  // Spark without a metastore, in its present and its older forms.
  for (const char* warehouse : {"s3://lake/wh", "file:/tmp/wh", "/tmp/wh", "hdfs://node:8020/wh"}) {
    BOOST_TEST(written("s3://lake", "wh/x", symlink_to(warehouse, "sales.orders")) == "orders commit");
  }
  BOOST_TEST(written("hdfs://node", "/x", symlink_to("hive://meta:9083", "/sales.orders")) == "orders commit");
  BOOST_TEST(written("dbfs", "/x", symlink_to("hive://meta", "spark_catalog.sales.orders")) == "orders commit");
  BOOST_TEST(written("dbfs", "/x", symlink_to("http://rest", "visits") + R"(,"catalog":{"name":"web"})") ==
             "web.visits commit");
  BOOST_TEST(written("fabric-warehouse://h", "a.b.c", symlink_to("gs://lake", "orders", "LOCATION")) ==
             "gcs.orders commit");
  BOOST_TEST(written("gs://elsewhere", "x", symlink_to("s3://lake/wh", "other.table")) == "unrelated");
  BOOST_TEST(written("flink", "`default_catalog`.`sales`.`orders`") == "orders commit");
  BOOST_TEST(written("snowflake://org-account", R"(\"EU\".\"WEB\".\"VISITS\")") == "eu.web.visits commit");
  BOOST_TEST(written("awsathena://athena.eu-west-1.amazonaws.com", "AwsDataCatalog.web.visits") == "web.visits commit");
  BOOST_TEST(written("bigquery", "eu:web.visits$20260101") == "eu.web.visits commit");
  BOOST_TEST(written("azurekusto://c.kusto.windows.net", "web/visits") == "web.visits commit");
  BOOST_TEST(written("gs://lake", "gs://lake/orders") == "gcs.orders commit");
  BOOST_TEST(written("trino://host:8080", "staging.web.visits") == "unrelated");
}

BOOST_AUTO_TEST_CASE(a_write_below_a_location_changes_the_innermost_table) {
  BOOST_TEST(written("s3://lake", "landing/clicks/day=1") == "clicks commit day=1");
  BOOST_TEST(written("s3://lake", "landing/clicks/day=1/*.csv") == "clicks commit day=1");
  BOOST_TEST(written("s3://lake", "landing/clicks/day=*") == "clicks commit");
  BOOST_TEST(written("s3://lake", "landing/clicks/_checkpoints") == "unrelated");
  BOOST_TEST(written("gs://lake", "orders_old") == "unrelated");
  BOOST_TEST(written("hdfs://node", "/data/local/day=1") == "unrelated");
  BOOST_TEST(written("gs://lake", "orders/day=1", lifecycle("DROP") + "," + version_facet("7")) ==
             "gcs.orders commit day=1");
  BOOST_TEST(outcome("openlineage",
                     lineage(dataset("gs://lake", "clicks/day=1/a") + "," + dataset("gs://lake", "clicks/day=2/a"))) ==
             "gcs.clicks commit day=1 day=2");

  const std::vector<TableSpec> tables{{.name = {"old"}, .aliases = {"hdfs://node/wh/old"}},
                                      {.name = {"eu"}, .location = "s3://lake/events/region=eu"},
                                      {.name = {"apart"}, .location = "s3://lake/events/apart"}};
  const std::string body = lineage(dataset("hdfs://node", "/wh/old/day=1") + "," + dataset("s3://lake", "events"));
  BOOST_TEST(outcome(read_feed("openlineage", {.body = body}, Locations(tables))) == "old commit day=1, eu commit");
}

BOOST_FIXTURE_TEST_CASE(the_events_of_a_run_add_up_in_any_order, RememberedRuns) {
  BOOST_TEST(after("START", dataset("hive", "orders")) == "unrelated");
  BOOST_TEST(after("RUNNING", dataset("gs://lake", "clicks/day=1")) == "unrelated");
  BOOST_TEST(after("COMPLETE", "", "r2") == "unrelated");
  for (int delivery = 0; delivery < 2; ++delivery) {
    BOOST_TEST(after("COMPLETE", dataset("hive", "shop")) == "orders commit, gcs.clicks commit day=1, shop commit");
    BOOST_TEST(last.notices.at(0).commit.id == "openlineage:r1:write");
  }
  BOOST_TEST(after("START", dataset("hive", "orders"), "r2") == "orders commit");
  BOOST_TEST(after("START", dataset("hive", "strange"), "r3") == "unrelated");
  BOOST_TEST(!texts.contains("r3"));
}

BOOST_FIXTURE_TEST_CASE(only_the_version_at_complete_counts, RememberedRuns) {
  const auto orders = [](const char* version) { return dataset("hive", "orders", version_facet(version)); };
  after("START", orders("6"));
  BOOST_TEST(after("COMPLETE") == "orders commit");
  after("START", orders("6"), "r2");
  BOOST_TEST(after("COMPLETE", orders("7"), "r2") == "orders v7");
  BOOST_TEST(after("RUNNING", orders("6"), "r2") == "orders v7");
  BOOST_TEST(after("COMPLETE", "", "r2") == "orders v7");
}

BOOST_FIXTURE_TEST_CASE(a_lifecycle_change_holds_until_complete, RememberedRuns) {
  const std::string orders = dataset("hive", "orders");
  after("START", dataset("hive", "orders", lifecycle("CREATE")));
  BOOST_TEST(after("COMPLETE", orders) == "orders create, orders commit");
  after("START", dataset("hive", "orders", lifecycle("DROP")), "r2");
  BOOST_TEST(after("COMPLETE", orders, "r2") == "orders drop");
  after("START", orders, "r3");
  BOOST_TEST(after("COMPLETE", dataset("hive", "orders", lifecycle("DROP")), "r3") == "orders drop");
}

BOOST_FIXTURE_TEST_CASE(a_run_that_goes_on_or_fails_only_prompts_readable_tables, RememberedRuns) {
  BOOST_TEST(after("START", dataset("hive", "orders") + "," + dataset("hive", "customers")) == "unrelated");
  for (const char* type : {"RUNNING", "FAIL", "ABORT"}) BOOST_TEST(after(type) == "customers hint, unrelated");
}

BOOST_FIXTURE_TEST_CASE(what_is_kept_of_a_run_is_bounded_and_says_so, RememberedRuns) {
  std::string outputs = dataset("hive", "orders");
  for (int day = 0; day < 1100; ++day) outputs += "," + dataset("gs://lake", fmt::format("clicks/day={}", day));
  BOOST_TEST(after("START", outputs) == "unrelated, rejected");
  after("COMPLETE");
  BOOST_TEST(last.notices.at(1).commit.partitions.size() == 998);
  after("COMPLETE", outputs);
  BOOST_TEST(last.notices.at(1).commit.partitions.size() == 1100);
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
