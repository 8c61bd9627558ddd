// Which tables an OpenLineage run has changed.

#include <boost/test/unit_test.hpp>

#include "tests/connectors/feeds/outcome.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

std::string written(std::string_view space, std::string_view name, std::string_view facets = "") {
  return outcome("openlineage", lineage(dataset(space, name, facets)));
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

}  // namespace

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

}  // namespace tablecue::testing
