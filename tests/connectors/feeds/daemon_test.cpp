// Each feed and handshake, through the built daemon.

#include "tests/support/daemon.h"

#include <boost/test/unit_test.hpp>

#include "connectors/client/fetch.h"
#include "tests/connectors/feeds/payloads.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

constexpr std::string_view config = R"(
tables:
  orders: {location: "s3://lake/sales/orders", aliases: [Sales.Orders]}
  on_gcs: {location: "gs://lake/orders"}
  on_azure: {location: "abfss://lake@acct.dfs.core.windows.net/sales/orders"}
  clicks: {location: "s3://lake/landing/clicks", format: files}
  web.visits: {format: iceberg}
feeds:
  loader:
    items: /loads
    fields: {table: /target/a~1b, version: /batch, timestamp: /at, partitions: {day: /day}}
    constants: {operation: LOAD}
    only_when: {/ok: true}
jobs:
  job:
    trigger: {table_update: {table_names: [orders, on_gcs, on_azure, clicks, web.visits]}}
    run: {command: ["true"]}
)";

json::value tally(int accepted, int duplicates, int ignored) {
  return {{"accepted", accepted}, {"duplicates", duplicates}, {"unwatched", 0}, {"ignored", ignored}};
}

struct Feeds : TestDaemon {
  Feeds() : TestDaemon(config) { start(); }

  json::value status_of(std::string_view feed) const {
    const json::value page = get_json("/v1/feeds");
    for (const json::value& entry : page.at("feeds").as_array()) {
      if (entry.at("name").as_string() == feed) return entry;
    }
    throw std::runtime_error("the feed is not listed");
  }

  json::value state_of(const std::string& table) const { return get_json("/v1/tables/" + table).at("state"); }
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(the_outputs_of_an_openlineage_run_outlast_a_crash, Feeds) {
  const auto send = [&](const std::string& event) { return post("/api/v1/lineage", event).json(); };
  BOOST_TEST(send(lineage(dataset("postgres://db:5432", "sales.orders"), "START")) == tally(0, 0, 1));
  BOOST_TEST(send(lineage("", "COMPLETE", "overtaker")) == tally(0, 0, 1));
  for (const int duplicates : {0, 1}) {
    kill();
    start();
    BOOST_TEST(send(lineage("")) == tally(1 - duplicates, duplicates, 0));
    wait_for_run("job", 0, "succeeded");
  }
  BOOST_TEST(get_json("/v1/runs").at("runs").as_array().size() == 1);
  BOOST_TEST(send(lineage(dataset("hive", "web.visits"), "START", "overtaker")) == tally(1, 0, 0));
  wait_for_run("job", 1, "succeeded");
}

BOOST_FIXTURE_TEST_CASE(each_feed_starts_one_run_however_often_it_repeats, Feeds) {
  struct Case {
    std::string path;
    std::string body;
    const char* table;
  };
  const auto output = [](int version) {
    return lineage(
        dataset("s3://lake", "sales/orders", fmt::format(R"("version":{{"datasetVersion":"{}"}})", version)));
  };
  const std::vector<Case> cases{
      {"/v1/feeds/s3", s3_record(log_file("sales/orders", 1)), "orders"},
      {"/v1/feeds/s3", sns(s3_record("landing/clicks/a.csv")), "clicks"},
      {"/v1/feeds/gcs", gcs_push(log_file("orders", 1)), "on_gcs"},
      {"/v1/feeds/azure", azure_event("BlobCreated", log_file("sales/orders", 1)), "on_azure"},
      {"/v1/feeds/azure", azure_rename("BlobRenamed", "tmp", log_file("sales/orders", 2)), "on_azure"},
      {"/v1/feeds/cloudevents", cloud_event(R"({"version":2})"), "orders"},
      {"/v1/feeds/openlineage", output(3), "orders"},
      {"/api/v1/lineage", output(4), "orders"},
      {"/api/v1/lineage/batch", "[" + output(5) + "]", "orders"},
      {"/v1/feeds/lakekeeper", lakekeeper("updateTable", snapshot_update("append")), "web.visits"},
      {"/v1/feeds/glue", glue("UpdateTable", R"("tableName":"visits")", "web"), "web.visits"},
      {"/v1/feeds/loader", loader("6"), "orders"}};
  std::size_t count = 0;
  for (const auto& [path, body, table] : cases) {
    BOOST_TEST_CONTEXT(path) {
      BOOST_REQUIRE_EQUAL(post_json(path, body), tally(1, 0, 0));
      BOOST_TEST(post_json(path, body) == tally(0, 1, 0));
      BOOST_TEST(post_json(path, "not json") == tally(0, 0, 1));
      BOOST_TEST(wait_for_run("job", count++, "succeeded").at("updated_tables").at(0) == table);
    }
  }
  BOOST_TEST(runs("job").size() == cases.size());

  const json::value status = status_of("azure");
  BOOST_TEST(status.at("requests") == 6);
  for (const auto* field : {"accepted", "duplicates", "ignored", "rejected"}) BOOST_TEST(status.at(field) == 2);
  BOOST_TEST(contains(status.at_pointer("/recently_rejected/0/reason").as_string(), "not valid JSON"));
  BOOST_TEST(contains(log(), "azure feed: ignored"));
}

BOOST_FIXTURE_TEST_CASE(a_binary_cloud_event_is_read_from_its_headers, Feeds) {
  const Headers headers{{"Ce-Id", "1"}, {"Ce-Source", "/loader"}, {"Ce-Subject", "sales.orders"}};
  BOOST_TEST(post("/v1/feeds/cloudevents", R"({"version":7})", headers).json() == tally(1, 0, 0));
  BOOST_TEST(get_json("/v1/tables/orders").at("version") == 7);
}

BOOST_FIXTURE_TEST_CASE(generations_tell_a_drop_from_a_late_removal, Feeds) {
  const auto push = [&](const char* type, const char* generation) {
    return post_json("/v1/feeds/gcs", gcs_push(log_file("orders", 0), type, generation));
  };
  push("OBJECT_FINALIZE", "9");
  push("OBJECT_DELETE", "9");
  BOOST_TEST(state_of("on_gcs") == "dropped");
  push("OBJECT_FINALIZE", "10");
  BOOST_TEST(push("OBJECT_DELETE", "9") == tally(0, 0, 1));
  BOOST_TEST(state_of("on_gcs") == "ok");
}

BOOST_FIXTURE_TEST_CASE(a_hint_starts_nothing_on_a_table_that_is_not_readable, Feeds) {
  BOOST_TEST(post_json("/v1/feeds/azure", azure_event("DirectoryDeleted", "sales")) == tally(0, 0, 1));
  BOOST_TEST(runs("job").empty());
}

BOOST_FIXTURE_TEST_CASE(handshakes_are_answered, Feeds) {
  BOOST_TEST(post_json("/v1/feeds/azure", std::string(azure_validation)).at("validationResponse") == "51\"2d");
  for (const auto* feed : {"azure", "cloudevents"}) {
    const OutboundReply reply = fetch({.method = "OPTIONS",
                                       .url = url() + "/v1/feeds/" + feed,
                                       .headers = {{"WebHook-Request-Origin", "eventgrid.azure.net"}}});
    BOOST_TEST(reply.status == 200);
    BOOST_TEST(reply.header("webhook-allowed-origin") == "eventgrid.azure.net");
    BOOST_TEST(reply.header("webhook-allowed-rate") == "*");
  }
  BOOST_TEST(fetch({.method = "HEAD", .url = url() + "/v1/feeds/s3"}).status == 200);
}

BOOST_FIXTURE_TEST_CASE(a_subscription_is_shown_until_its_topic_delivers_and_never_fetched, Feeds) {
  // To fetch this address would count as a request to the gcs feed.
  const std::string address = url() + "/v1/feeds/gcs?Token=" + std::string(400, 'a');
  BOOST_TEST(post_json("/v1/feeds/s3", sns_subscription(address)) == tally(0, 0, 1));
  BOOST_TEST(status_of("s3").at_pointer("/pending_subscriptions/0/subscribe_url").as_string() == address.c_str());
  wait_until("the log has the address", [&] { return contains(log(), address); });
  post_json("/v1/feeds/s3", sns(s3_record("a.csv")));
  BOOST_TEST(status_of("s3").at("pending_subscriptions").as_array().empty());
  BOOST_TEST(status_of("gcs").at("requests") == 0);
}

BOOST_FIXTURE_TEST_CASE(an_unknown_feed_is_not_found_until_a_reload_declares_it, Feeds) {
  const Answer answer = post("/v1/feeds/loadr", loader("1"));
  BOOST_TEST(answer.status == 404);
  BOOST_TEST(contains(answer.error_message(), R"(Did you mean "loader"?)"));
  write_config("tables: {orders: {source: loadr}}\nfeeds: {loadr: {fields: {id: /n}, constants: {table: orders}}}");
  post_json("/v1/reload");
  BOOST_TEST(post_json("/v1/feeds/loadr", R"([{"n":1},{"n":1}])") == tally(1, 1, 0));
}

BOOST_AUTO_TEST_CASE(a_token_sends_only_for_its_tables) {
  TestDaemon daemon(std::string(config) +
                    "auth: {tokens: [{token: a-long-token-for-orders-only, scope: ingest, tables: [orders]}]}");
  daemon.start();
  const Headers token{{"Authorization", "Bearer a-long-token-for-orders-only"}};
  const std::string own = R"({"table":"sales.orders","version":1})";
  const std::string both = "[" + own + R"(,{"table":"clicks","version":1}])";
  const Answer refused = daemon.post("/v1/commits", both, token);
  BOOST_TEST(refused.status == 403);
  BOOST_TEST(contains(refused.error_message(), "clicks"));
  BOOST_TEST(daemon.post("/v1/feeds/cloudevents", cloud_event(both), token).json() == tally(1, 0, 1));
  BOOST_TEST(daemon.post("/v1/commits", own, token).json().at("duplicates") == 1);
}

BOOST_AUTO_TEST_CASE(check_lists_the_mistakes_of_mapped_feeds) {
  const TestDaemon daemon(R"(
feeds:
  s3: {fields: {table: /t}}
  My Feed: {fields: {table: /t}}
  a: {fields: {table: data.table, verson: /v}, only_when: {/x~: 1}}
  b: {fields: {id: /id}, constants: {event: vanish}}
  c: {fields: {table: /t}, constants: {table: t}}
)");
  const Finished check = daemon.command({"check", "--config", daemon.config_file()});
  BOOST_TEST(check.status == 1);
  for (const auto* part : {"A built-in source has that name", "Use lower-case letters", R"("data.table")", R"("/x~")",
                           R"(Did you mean "version"?)", "names no table", R"("vanish")", "is under fields too"}) {
    BOOST_TEST(contains(check.errors, part), part << " is not in: " << check.errors);
  }
}

}  // namespace tablecue::testing
