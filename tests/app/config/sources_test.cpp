// The keys that say where commits come from, and who may send them.

#include "loading.h"

namespace tablecue::testing {
namespace {

using namespace std::chrono_literals;

std::string store(std::string_view keys) { return fmt::format("stores: {{'s3://lake': {{{}}}}}\n", keys); }

std::string catalog(std::string_view keys) {
  return fmt::format("catalogs: {{rest: {{url: 'http://localhost', {}}}}}\n", keys);
}

std::string arrival(std::string_view keys) {
  return fmt::format("jobs: {{j: {{trigger: {{file_arrival: {{{}}}}}, run: {{command: x}}}}}}\n", keys);
}

BOOST_AUTO_TEST_CASE(the_keys_of_sources_load_as_written) {
  const Config config = load(R"(listen: 0.0.0.0:9
auth: {tokens: [{token: " a-long-token\n", scope: Ingest, tables: ["Sales.*"]}]}
tls: {certificate: a.crt, key: /b.key}
stores: {"S3A://lake/in/": {endpoint: "http://localhost:9/", region: r, access_key: a, secret_key: b, session_token: c}}
catalogs:
  rest: {url: "http://localhost/v1/", warehouse: w, client_id: i, client_secret: s, token_url: "http://localhost/t",
         scope: all}
feeds: {loader: {items: /rows, fields: {id: /id}, constants: {table: f}, only_when: {/ok: true}}}
tables:
  f: {location: "s3://lake/in/f", format: files, marker: _SUCCESS, aliases: [G], source: loader, allow_missing: true,
      poll_seconds: 0.5}
  main.Sales.Orders: {catalog: rest}
  beside: {location: "s3://lake/inner"}
)");
  const TokenSpec& token = config.tokens.at(0);
  BOOST_CHECK(token.token == "a-long-token" && token.scope == TokenSpec::Scope::ingest);
  BOOST_TEST(token.tables.at(0) == "sales.*");
  BOOST_CHECK(config.tls.certificate == "/srv/a.crt" && config.tls.key == "/b.key");
  const FeedSpec& feed = config.feeds.at(0);
  BOOST_CHECK(feed.name == "loader" && feed.items == "/rows" && feed.fields.at("id") == "/id");
  BOOST_CHECK(feed.constants.at("table") == "f" && feed.only_when.at("/ok") == "true");

  const TableSpec& files = config.tables.at(0);
  BOOST_REQUIRE(files.readable);
  const CredentialSpec keys{CredentialSpec::Kind::keys,
                            {{"access_key", "a"}, {"secret_key", "b"}, {"session_token", "c"}}};
  BOOST_CHECK((*files.stores == Stores{{"s3://lake/in", {"http://localhost:9", "r", keys}}}));
  BOOST_CHECK(files.format == TableSpec::Format::files && files.marker == "_SUCCESS" && files.aliases.at(0) == "G");
  BOOST_CHECK(files.source == "loader" && files.allow_missing && files.poll == 500ms);
  const TableSpec& iceberg = config.tables.at(1);
  BOOST_REQUIRE(iceberg.readable);
  BOOST_CHECK((*iceberg.catalog ==
               CatalogSpec{"http://localhost", "w", "", "i", "s", "http://localhost/t", "all", {}, "rest"}));
  BOOST_CHECK(iceberg.format == TableSpec::Format::iceberg && iceberg.catalog_name == "Sales.Orders");
  BOOST_CHECK(iceberg.poll == 60s && !config.tables.at(2).readable);
}

BOOST_AUTO_TEST_CASE(file_arrival_watches_a_declared_table_or_makes_one) {
  const Config config = load(arrival("url: in/, wait_after_last_change_seconds: 1, max_wait_seconds: 2"));
  BOOST_CHECK(config.tables.at(0).name.value == "./in" && config.tables.at(0).readable);
  const JobSpec& spec = *config.jobs.at(0);
  BOOST_CHECK(spec.run->file_arrival == "/srv/in" && spec.trigger.quiet == 1s && spec.trigger.max_wait == 2s);

  const Config declared = load("tables: {t: {location: in, format: files}}\n" + arrival("url: /srv/in/"));
  BOOST_CHECK(declared.tables.size() == 1 && declared.jobs.at(0)->trigger.entries.at(0).name.value == "t");
}

BOOST_AUTO_TEST_CASE(names_each_mistake_in_stores_and_catalogs) {
  refused(store("endpoint: 'localhost:9'"), "must start with http://");
  refused(store("endpoint: 'http://localhost:port'"), "is not valid");
  refused(store("endpoint: 'http://localhost', session_token: t"), "needs access_key and secret_key");
  refused(store("endpoint: 'http://localhost', access_key: a, secret_key: ' '"), "is empty");
  refused(store(R"(endpoint: 'http://localhost', access_key: a, secret_key: "a\nb")"), "control character");
  refused("stores: {'s3://a': &s {endpoint: 'http://localhost'}, 's3a://a/': *s}", "another spelling");
  refused("catalogs: {rest: {warehouse: w}}", "needs url");
  refused(catalog("client_id: a"), "both client_id and client_secret");
  refused(catalog("scope: all"), "needs client_id and client_secret");
  refused(catalog("token_url: 'http://localhost'"), "needs client_id and client_secret");
}

BOOST_AUTO_TEST_CASE(names_each_mistake_in_tables_feeds_and_file_arrival) {
  refused("tables: {t: {format: files}}", "needs a location");
  refused("tables: {t: {source: gcs}}", "needs a location");
  refused("tables: {t: {location: t/_delta_log}}", "without /_delta_log");
  refused("tables: {t: {name_in_catalog: a.b}}", "needs a catalog");
  refused("tables: {t: {location: t, format: files, marker: '*.done'}}", "Write a file's name");
  refused(catalog("token: t") + "tables: {a.b: {format: delta, catalog: rest}}", "for Iceberg tables only");
  refused("feeds: {a: {constants: {table: t}}}", "needs fields");
  refused("feeds: {a: {items: rows, fields: {table: /t}}}", "Write a JSON pointer");
  refused("feeds: {a: {fields: {table: /t}, constants: {version: 1}}}", R"(unknown key "version")");
  refused(arrival("max_wait_seconds: 1"), "needs url");
  refused("tables: {t: {location: in}}\n" + arrival("url: in"), "Watch that with table_update");
  refused("tables: {./in: }\n" + arrival("url: in"), "also the name of a table");
  refused("tables: {t: }\njobs: {j: {trigger: {table_update: {table_names: [t]}, file_arrival: {url: in}}}}",
          "cannot stand beside table_update");
}

}  // namespace
}  // namespace tablecue::testing
