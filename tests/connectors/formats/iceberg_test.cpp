#include <algorithm>

#include <boost/test/unit_test.hpp>

#include "follower.h"
#include "tests/support/captures.h"

namespace tablecue::testing {
namespace {

constexpr auto iceberg = TableSpec::Format::iceberg;
constexpr auto first_append = "7035935196638062586";

// Model-written metadata of a table without partitions.
struct History {
  std::string uuid{"u"};
  std::map<std::int64_t, std::string> snapshots{};
  std::vector<std::string> log{};
  std::int64_t head{-1};
  std::int64_t clock{};
  std::int64_t sequence{};

  void stage(std::int64_t id, std::string_view operation = "append", std::string_view summary = "") {
    snapshots[id] = fmt::format(R"({{"snapshot-id":{},"parent-snapshot-id":{},"sequence-number":{},"timestamp-ms":{},)"
                                R"("summary":{{"operation":"{}"{}}}}})",
                                id, head, ++sequence, clock + 1, operation, summary);
    head = id;
  }

  void move(std::int64_t id) {
    log.push_back(fmt::format(R"({{"snapshot-id":{},"timestamp-ms":{}}})", head = id, ++clock));
  }

  void commit(std::int64_t id, std::string_view operation = "append", std::string_view summary = "") {
    stage(id, operation, summary);
    move(id);
  }

  void expire_all_but_the_head() {
    std::erase_if(snapshots, [&](const auto& entry) { return entry.first != head; });
    log.erase(log.begin(), log.end() - 1);
  }

  std::string text() const {
    std::string all;
    std::string moves;
    for (const auto& [id, snapshot] : snapshots) all += (all.empty() ? "" : ",") + snapshot;
    for (const std::string& entry : log) moves += (moves.empty() ? "" : ",") + entry;
    return fmt::format(R"({{"format-version":2,"table-uuid":"{}","last-updated-ms":{},"current-snapshot-id":{},)"
                       R"("snapshots":[{}],"snapshot-log":[{}]}})",
                       uuid, clock, head, all, moves);
  }
};

struct Warehouse {
  StandInStore store;
  StandInCatalog catalog;
  Follower follower{iceberg, "", store};
  // A warehouse of its own, since a port may come round again and what is known of a catalog is kept.
  std::shared_ptr<CatalogSpec> spec{std::make_shared<CatalogSpec>(
      CatalogSpec{.url = catalog.url(), .warehouse = boost::unit_test::framework::current_test_case().p_name})};
  History history;

  Warehouse() {
    follower.table->catalog = spec;
    follower.table->catalog_name = "sales.customers";
  }

  Reading publish() {
    catalog.set_table(follower.table->catalog_name, history.text());
    return follower.read_all();
  }

  std::string next() { return Follower::summary(publish()); }

  // Returns the metadata as it is after the first append.
  std::string reveal_first_append() {
    const std::vector<CaptureStep> steps = capture_steps(iceberg);
    reveal(steps[1], store, catalog);
    return read_file(source_path("tests/data/iceberg-customers/metadata") / steps[1].metadata_file);
  }
};

BOOST_FIXTURE_TEST_SUITE(iceberg_tables, Warehouse)

BOOST_AUTO_TEST_CASE(the_capture_gives_what_is_expected) {
  std::string head;
  for (const CaptureStep& step : capture_steps(iceberg)) {
    BOOST_TEST_INFO_SCOPE(step.name);
    reveal(step, store, catalog);
    const std::size_t ids = follower.known.ids.size();
    const Reading reading = follower.read_all();
    BOOST_TEST((reading.status == (step.dropped ? Reading::Status::missing : Reading::Status::ok)), reading.cause);
    BOOST_TEST(follower.known.ids.size() == ids + reading.commits.size());
    BOOST_TEST(reading.commits.empty() == !step.data_changed);
    std::set<PartitionValues> partitions;
    for (const Commit& commit : reading.commits) {
      BOOST_TEST(commit.data_change);
      BOOST_TEST(commit.table_id == "f711c623-71e3-49bd-9f7d-0e4fceeb9a18");
      partitions.insert(commit.partitions.begin(), commit.partitions.end());
      head = commit.id.substr(0, commit.id.find('@'));
    }
    BOOST_TEST(std::ranges::equal(partitions, step.partitions));
    BOOST_TEST(reading.gap == "");
    if (step.dropped) continue;
    BOOST_TEST(head == step.snapshot);
    const std::size_t before = catalog.request_count() + store.request_count();
    BOOST_TEST(follower.next() == "ok");
    BOOST_TEST(catalog.request_count() + store.request_count() == before + 1);
    BOOST_TEST(catalog.requests().back().header("if-none-match") != "");
  }
}

BOOST_AUTO_TEST_CASE(a_copy_on_a_disk_is_read_by_its_version_hint) {
  const TemporaryFolder folder;
  Follower local(iceberg, folder.path());
  BOOST_TEST(local.next() == "missing");
  std::filesystem::copy(source_path("tests/data/iceberg-customers/metadata"), folder / "metadata");
  BOOST_TEST(local.next() == "failing");
  write_file(folder / "metadata/version-hint.text", "");
  BOOST_TEST(local.next() == "failing");
  age_file(folder / "metadata/version-hint.text");
  BOOST_TEST(local.next() == "damaged");
  write_file(folder / "metadata/version-hint.text", "00011-3a4947bd-45aa-4c43-8e20-52b6f02fcc8d\r\n");
  const Reading reading = local.read();
  BOOST_REQUIRE(reading.commits.size() == 6);
  BOOST_TEST(contains(Follower::summary(reading), " 1491290441679597132@1798184533032+[day=2026-01-03]"));
  BOOST_TEST(reading.commits.back().operation == "rollback");
}

BOOST_AUTO_TEST_CASE(a_hint_in_a_store_costs_one_request_and_may_name_gzip) {
  Follower hinted(iceberg, "s3://lake/t", store);
  history.commit(9'007'199'254'740'993);
  store.put("t/metadata/v1.gz.metadata.json", gzipped(history.text()));
  store.put("t/metadata/version-hint.text", "1");
  store.intercept([](const ReceivedRequest& request) {
    const bool is_absent = request.target.ends_with("/v1.metadata.json");
    return is_absent ? std::optional(StandInStore::error(403, "AccessDenied")) : std::nullopt;
  });
  BOOST_TEST(hinted.next() == "9007199254740993@1+");
  store.recover();
  const std::size_t before = store.request_count();
  BOOST_TEST(hinted.next() == "ok");
  BOOST_TEST(store.request_count() == before + 1);

  history = {.uuid = "again"};
  history.commit(5);
  store.put("t/metadata/v1.metadata.json", history.text());
  store.put("t/metadata/version-hint.text", "1");
  BOOST_TEST(hinted.read().commits.at(0).table_id == "again");
  store.put("t/metadata/version-hint.text", "3");
  BOOST_TEST(hinted.next() == "failing");
  store.put("t/metadata/version-hint.text", "../../other/metadata/v1");
  BOOST_TEST(hinted.next() == "damaged");
  store.remove("t/");
  BOOST_TEST(hinted.next() == "missing");
}

BOOST_AUTO_TEST_CASE(compactions_and_empty_appends_change_nothing) {
  history.commit(1);
  history.commit(2, "replace");
  history.commit(3, "append", R"(,"changed-partition-count":"0")");
  history.commit(4, "append", R"(,"changed-partition-count":"0","added-records":"5")");
  BOOST_TEST(next() == "1@1+ 2@2- 3@3- 4@4+");
  history.stage(5);  // One transaction logs only its last snapshot.
  history.commit(6, "replace");
  history.move(5);
  history.move(4);
  history.move(6);
  BOOST_TEST(next() == "6@5+ 5@6- 4@7+ 6@8+");
}

BOOST_AUTO_TEST_CASE(expiry_is_a_gap_only_if_it_passes_the_reader) {
  history.commit(1);
  publish();
  history.commit(2, "replace", R"(,"total-records":"7","total-data-files":"2")");
  history.expire_all_but_the_head();
  BOOST_TEST(next() == "2@2-");
  history.head = -1;  // PyIceberg clears the parent that it expires.
  history.commit(3, "replace", R"(,"total-records":"7","total-data-files":"1","deleted-data-files":"1")");
  history.expire_all_but_the_head();
  BOOST_TEST(next() == "3@3-");
  history.commit(4);
  history.commit(5, "replace");
  history.expire_all_but_the_head();
  const Reading reading = publish();
  BOOST_TEST(Follower::summary(reading) == "5@5+");
  BOOST_TEST(contains(reading.gap, "expired before they were read"));
  follower.cursor.clear();
  BOOST_TEST(next() == "5@5+");
}

BOOST_AUTO_TEST_CASE(a_snapshot_whose_parent_is_erased_is_not_taken_for_a_child_or_a_first) {
  history.commit(1, "append", R"(,"total-records":"7","added-records":"7")");
  publish();
  history.head = -1;
  history.commit(2, "replace", R"(,"total-records":"5")");
  BOOST_TEST(contains(publish().gap, "expired before they were read"));
  history.head = -1;
  history.commit(3, "replace", R"(,"total-records":"4")");
  history.expire_all_but_the_head();
  BOOST_TEST(next() == "3@3+");
}

BOOST_AUTO_TEST_CASE(moves_that_the_log_lacks_still_get_new_ids) {
  history.commit(1);
  const History earlier = history;
  history.commit(2);
  publish();
  history = earlier;
  BOOST_TEST(next() == "1@3+");
  history.head = -1;
  BOOST_TEST(next() == "-1@4+");
  BOOST_TEST(next() == "ok");
}

BOOST_AUTO_TEST_CASE(another_table_is_told_even_if_empty_or_back_again) {
  history.commit(1);
  publish();
  const History first = std::exchange(history, {.uuid = "V"});
  const Commit created = publish().commits.at(0);
  BOOST_TEST((created.event == Event::create && created.table_id == "v"));
  history = first;
  const Commit back = publish().commits.at(1);
  BOOST_TEST(back.table_id.starts_with("derived-"));
  BOOST_TEST(back.id.starts_with("1@1@"));
}

BOOST_AUTO_TEST_CASE(a_long_history_comes_in_bounded_readings) {
  for (int id = 1; id <= 1200; ++id) history.commit(id);
  catalog.set_table("sales.customers", history.text());
  const Reading first = follower.read();
  BOOST_TEST((first.has_more && first.commits.size() == 250));
  BOOST_TEST(first.commits.at(0).id == "200@200");
  BOOST_TEST(follower.read_all().commits.back().id == "1200@1200");
  BOOST_TEST(follower.known.ids.size() == max_history_commits + 1);
}

BOOST_AUTO_TEST_CASE(unreadable_manifests_lose_the_partitions_and_not_the_commit) {
  reveal_first_append();
  store.fail_with(503, "SlowDown");
  BOOST_TEST(follower.next() == "failing");
  for (const TargetReply& reply : {StandInStore::error(403, "AccessDenied"), StandInStore::error(404, "NoSuchKey"),
                                   StandInStore::error(404, "NoSuchBucket"), TargetReply{.body = "Obj\x01\x7f"}}) {
    store.intercept([&](const ReceivedRequest&) { return reply; });
    follower.cursor.clear();
    const Reading reading = follower.read();
    BOOST_TEST((reading.status == Reading::Status::ok && reading.commits.at(0).partitions.empty()));
    BOOST_TEST(contains(reading.gap, fmt::format("The partitions of snapshot {} are unknown", first_append)));
  }
}

BOOST_AUTO_TEST_CASE(manifests_come_from_no_other_address) {
  const std::string metadata = reveal_first_append();
  const TemporaryFolder folder;
  const HttpTargetServer other;
  std::filesystem::copy(source_path("tests/data/iceberg-customers/metadata"), folder / "other");
  std::filesystem::create_directory(folder / "own");
  follower.table->location = folder / "own";
  const std::string place = "s3://lake/warehouse/sales/customers/metadata/";
  const auto read_with = [&](const std::string& address) {
    std::string edited = metadata;
    catalog.set_table("sales.customers", edited.replace(edited.find(place + "snap-"), place.size(), address));
    follower.cursor.clear();
    return follower.read().gap;
  };
  const std::string root = folder.path();
  for (const std::string& address : {other.url(), root + "/other/", "file:" + root + "/own/../other/", root + "/owner/",
                                     std::string("s3://lakeside/"), std::string("s3://lake/../x/")}) {
    BOOST_TEST(contains(read_with(address), "is outside the table's folder"), address);
  }
  BOOST_TEST(other.request_count() + store.request_count() == 0);
  BOOST_TEST(read_with("s3a" + place.substr(2)) == "");
}

BOOST_AUTO_TEST_CASE(a_metadata_file_whose_number_has_no_next_is_passed_over) {
  Follower hinted(iceberg, "s3://lake/t", store);
  store.put("t/metadata/v1.metadata.json", R"({"format-version": 2, "table-uuid": "u", "last-updated-ms": 1})");
  store.put("t/metadata/v9223372036854775807.metadata.json", "stray");
  BOOST_TEST(hinted.next() == "ok");
}

BOOST_AUTO_TEST_CASE(a_metadata_file_is_the_commit_whatever_the_hint_says) {
  Follower hinted(iceberg, "s3://lake/t", store);
  lay_old_table("iceberg-stale-version-hint/before", store);
  hinted.read_all();
  lay_old_table("iceberg-stale-version-hint/step1", store);
  BOOST_TEST(hinted.next() == "255828726537181063@1798225875447+[ts_day=2026-01-02]");
  BOOST_TEST(hinted.present() == "[ts_day=2026-01-01][ts_day=2026-01-02]");
}

BOOST_AUTO_TEST_CASE(manifests_that_list_too_little_give_way_to_a_comparison) {
  Follower hinted(iceberg, "s3://lake/t", store);
  lay_old_table("iceberg-stale-version-hint/before", store);
  hinted.read_all();
  lay_old_table("iceberg-stale-version-hint/step1", store);
  const std::string name = "t/metadata/v2.metadata.json";
  std::string metadata = read_file(source_path("tests/data/old-tables/iceberg-stale-version-hint/step1") / name);
  store.put(name, metadata.insert(metadata.rfind("\"operation\""), R"("deleted-data-files":"1",)"));
  hinted.known.partitions.begin()->second.digest += 1;  // As if that day had had one more file.
  BOOST_TEST(hinted.next().ends_with("+[ts_day=2026-01-01][ts_day=2026-01-02]"));
}

BOOST_AUTO_TEST_CASE(an_overwrite_of_no_rows_changes_nothing) {
  Follower hinted(iceberg, "s3://lake/t", store);
  lay_old_table("iceberg-empty-overwrite/before", store);
  hinted.read_all();
  lay_old_table("iceberg-empty-overwrite/step1", store);
  const Reading reading = hinted.read_all();
  BOOST_TEST((!reading.commits.empty() && std::ranges::none_of(reading.commits, &Commit::data_change)));
  BOOST_TEST(reading.gap == "");
}

BOOST_AUTO_TEST_CASE(a_newer_format_is_refused) {
  Follower hinted(iceberg, "s3://lake/t", store);
  lay_old_table("iceberg-future-format-version/before", store);
  BOOST_TEST(hinted.next() == "unsupported");
  BOOST_TEST(contains(hinted.check().cause, "version 9 of Iceberg's format"));
}

BOOST_AUTO_TEST_CASE(files_of_an_earlier_spec_without_partitions_are_told) {
  Follower hinted(iceberg, "s3://lake/t", store);
  lay_old_table("iceberg-earlier-spec/before", store);
  hinted.read_all();
  lay_old_table("iceberg-earlier-spec/step1", store);
  const Commit commit = hinted.read_all().commits.at(0);
  BOOST_TEST(commit.data_change);
  BOOST_TEST(contains(commit.partition_problem, "written while the table was not partitioned"));
}

BOOST_AUTO_TEST_CASE(routes_follow_the_catalogs_configuration) {
  follower.table->catalog_name = "Main.sales eu.Orders";
  history.commit(1);
  BOOST_TEST(next() == "1@1+");
  BOOST_TEST(catalog.requests().at(0).target == "/v1/config?warehouse=" + spec->warehouse);
  BOOST_TEST(catalog.requests().at(1).target == "/v1/main/namespaces/Main%1Fsales%20eu/tables/Orders");
  for (const char* prefix : {"catalogs/other", ""}) {
    catalog.set_prefix(prefix);
    BOOST_TEST(next() == "ok");
  }
  BOOST_TEST(Follower::summary(follower.check()) == "ok");
}

BOOST_AUTO_TEST_CASE(tokens_are_sent_kept_and_renewed) {
  catalog.require_token("fixed");
  BOOST_TEST(next() == "forbidden");
  spec->token = "fixed";
  BOOST_TEST(next() == "ok");

  const auto logins = [&] { return std::ranges::count(catalog.requests(), "POST", &ReceivedRequest::method); };
  *spec = {.url = spec->url, .client_id = "id", .client_secret = "hush"};
  catalog.require_client("id", "hush");
  BOOST_TEST(next() + next() == "okok");
  BOOST_TEST(logins() == 1);
  catalog.require_client("id", "hush", 0);
  BOOST_TEST(next() == "ok");  // Revoked.
  // One that has expired already is used for a moment, since the two clocks may differ.
  wait_until("it is renewed", [&] { return Follower::summary(follower.check()) == "ok" && logins() == 3; });
  catalog.require_client("id", "changed");
  Reading refused;
  wait_until("it has logged in again", [&] { return refused = follower.check(), logins() > 3; });
  BOOST_TEST(Follower::summary(refused) == "forbidden");
  BOOST_TEST((contains(refused.cause, "invalid_client") && !contains(refused.cause, "hush")));
}

BOOST_AUTO_TEST_CASE(only_the_catalogs_own_word_is_a_drop) {
  publish();
  const std::vector<std::pair<TargetReply, std::string>> cases{
      {StandInCatalog::error(404, "NoSuchTableException"), "missing"},
      {StandInCatalog::error(404, "NoSuchNamespaceException"), "missing"},
      {StandInCatalog::error(404, "NoSuchWarehouseException"), "failing"},
      {StandInCatalog::error(500, "NoSuchTableException"), "failing"},
      {StandInCatalog::error(403, "ForbiddenException"), "forbidden"},
      {{.status = 404, .body = "<h1>Not Found</h1>"}, "failing"},
      {{.status = 429}, "failing"},
      {TargetReply::drop(), "failing"},
      {{.status = 302, .headers = {{"Location", store.endpoint()}}}, "damaged"},
      {{.body = "<html>"}, "damaged"},
      {{.body = "{}"}, "damaged"},
      {{.body = gzipped(std::string((std::size_t{64} << 20) + 1, ' '))}, "damaged"}};
  const std::string cursor = follower.cursor;
  for (const auto& test : cases) {
    catalog.intercept([&](const ReceivedRequest& request) {
      return contains(request.target, "/tables/") ? std::optional(test.first) : std::nullopt;
    });
    BOOST_TEST(follower.next() == test.second);
    BOOST_TEST(follower.cursor == cursor);
  }
  BOOST_TEST(store.request_count() == 0);
}

BOOST_AUTO_TEST_CASE(metadata_that_contradicts_itself_is_damaged) {
  history.head = 2;
  BOOST_TEST(next() == "damaged");
  history.commit(1);
  history.commit(2);
  BOOST_TEST(next() == "damaged");  // Each is the other's parent.
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
