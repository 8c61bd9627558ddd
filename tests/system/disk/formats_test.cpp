// What the daemon of each released format wrote, in tests/data/format-N, opens whole. Those folders never change.

#include <algorithm>
#include <set>
#include <sstream>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/test/unit_test.hpp>

#include "storage/maintenance/repair.h"
#include "storage/migration/migrate.h"
#include "storage/store/files.h"
#include "tests/support/http_target.h"
#include "tests/system/disk/helpers.h"

namespace tablecue::testing {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;

// A later release may add fields.
void expect_within(const json::value& expected, const json::value& actual, const std::string& path) {
  if (expected.is_object() && actual.is_object()) {
    for (const auto& field : expected.as_object()) {
      expect_within(field.value(), actual.at(field.key()), path + " " + std::string(field.key()));
    }
  } else if (expected.is_array() && actual.is_array() && expected.as_array().size() == actual.as_array().size()) {
    for (std::size_t index = 0; index < expected.as_array().size(); ++index) {
      expect_within(expected.at(index), actual.at(index), fmt::format("{} {}", path, index));
    }
  } else {
    BOOST_TEST((expected == actual),
               path << ": " << json::serialize(actual) << " is not " << json::serialize(expected));
  }
}

// The letters of keys::Kind that a directory in tests/data holds, once it is migrated.
std::string kinds_in(std::string_view data) {
  const TemporaryFolder folder;
  copy_folder(source_path("tests/data") / data, folder / "data");
  DataDirectory directory(folder / "data");
  migrate(directory);
  const Database database(directory);
  std::string kinds;
  for (char kind = 'A'; kind <= 'z'; ++kind) {
    if (database.iterate({kind})->seek_at_or_after(std::string{kind})) kinds += kind;
  }
  return kinds;
}

void expect_kinds(std::string_view data, std::string_view expected) {
  const fs::path database = source_path("tests/data") / data / "db";
  BOOST_TEST(!numbered_files(database, ".sst").empty());
  const std::string kinds = kinds_in(data);
  for (const char kind : expected) BOOST_TEST(kinds.find(kind) != kinds.npos, data << " has no key of kind " << kind);
}

bool has_unflushed_log(std::string_view data) {
  return fs::file_size(numbered_files(source_path("tests/data") / data / "db", ".log").back()) > 0;
}

// A daemon on a copy of a fixture.
struct CopiedFixture {
  explicit CopiedFixture(std::string_view name) {
    fs::copy(source_path("tests/data") / name, daemon.folder().path(),
             fs::copy_options::recursive | fs::copy_options::overwrite_existing);
    replies = json::parse(read_file(daemon.folder() / "replies.json")).as_object();
  }

  void start(const Environment& environment = {}) {
    const fs::path before = fs::current_path();
    fs::current_path(daemon.folder().path());  // The readable tables lie in the daemon's working directory.
    const bool has_started = daemon.try_start(environment);
    fs::current_path(before);
    BOOST_TEST_REQUIRE(has_started, daemon.log());
  }

  void expect_reply(const std::string& path) const {
    const json::value& reply = replies.at(path);
    expect_within(reply, reply.is_string() ? json::value(json::string(daemon.get(path).body)) : daemon.get_json(path),
                  path);
  }

  void expect_replies() const {
    for (const auto& reply : replies) expect_reply(reply.key());
  }

  TestDaemon daemon{""};
  json::object replies;
};

struct Format1 : CopiedFixture {
  Format1() : CopiedFixture("format-1") {}
};

struct Format2 : CopiedFixture {
  Format2() : CopiedFixture("format-2") {
    // A file is known by its time, which git does not keep.
    const auto written_at =
        std::chrono::file_clock::from_sys(std::chrono::sys_seconds(std::chrono::seconds(1767258000)));
    for (const auto& entry : fs::recursive_directory_iterator(lake)) fs::last_write_time(entry, written_at);
  }

  // The work that waits in the pool goes on only if it has slots.
  void start_with_slots(int slots) {
    start({{"LAKE", lake},
           {"STARTS", daemon.folder() / "starts"},
           {"RECEIVER", receiver.url("")},
           {"BUNDLE_VAR_slots", std::to_string(slots)}});
  }

  // The job's runs in the fixture, oldest first.
  json::array old_runs(std::string_view job) const {
    json::array runs;
    for (const json::value& run : replies.at("/v1/runs").at("runs").as_array()) {
      if (run.at("job").as_string() == job) runs.insert(runs.begin(), run);
    }
    return runs;
  }

  // Waits until the job's first new run has succeeded.
  void expect_next_run(const std::string& job, std::string_view fields) const {
    expect_within(json::parse(fields), daemon.wait_for_run(job, old_runs(job).size(), "succeeded"), job);
  }

  // Each is a job, its partition if it has one, and an attempt. Waits for them, and allows no others.
  void expect_starts(const std::multiset<std::string>& expected) const {
    std::multiset<std::string> starts;
    wait_until("the commands have started and ended", [&] {
      if (!daemon.get_json("/v1/runs?state=running").at("runs").as_array().empty()) return false;
      starts.clear();
      std::istringstream lines(read_file(daemon.folder() / "starts"));
      for (std::string line; std::getline(lines, line);) starts.insert(line);
      return starts.size() >= expected.size();
    });
    BOOST_TEST(starts == expected, boost::test_tools::per_element());
  }

  // The Idempotency-Key of each request to the path.
  std::vector<std::string> keys_sent_to(std::string_view path) const {
    std::vector<std::string> sent;
    for (const ReceivedRequest& request : receiver.requests()) {
      if (request.target == path) sent.push_back(request.header("idempotency-key"));
    }
    return sent;
  }

  // What no reply shows: ids, versions, a retired table id, notices, a store's events and tokens.
  void expect_repeats_to_be_known() const {
    const auto commits = daemon.post_json("/v1/commits", R"([{"table": "events", "id": "first"},
        {"table": "orders", "version": 2}, {"table": "sparse", "version": 2}, {"table": "local", "id": "noticed"},
        {"table": "remade", "version": 9, "table_id": "old"}, {"table": "local", "version": 1}])");
    BOOST_TEST(commits.at("duplicates").as_int64() == 6);
    const auto events = daemon.post_json("/v1/feeds/s3", R"({"Records": [
        {"eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": "lake"},
         "object": {"key": "inbox/first.csv", "size": 5, "eTag": "e1", "sequencer": "0B"}}},
        {"eventName": "ObjectRemoved:Delete", "s3": {"bucket": {"name": "lake"},
         "object": {"key": "delta/_delta_log/00000000000000000000.json", "sequencer": "0A"}}}]})");
    BOOST_TEST(events.at("accepted").as_int64() == 0);
    BOOST_TEST(daemon.get_json("/v1/tables/delta").at("state").as_string() == "ok");
    const auto backfill = daemon.post_json("/v1/jobs/daily/runs", R"({"token": "chain", "downstream": true,
        "partitions": {"from": "2026-01-01", "to": "2026-01-01"}})");
    BOOST_TEST(backfill.at_pointer("/runs/0/key") == old_runs("daily").at(1).at("key"));
    const auto forced = daemon.post_json("/v1/jobs/posts/runs", R"({"token": "posted"})");
    BOOST_TEST(forced.at_pointer("/runs/0/key") == old_runs("posts").at(0).at("key"));
  }

  void expect_held_to_run_once_resumed() const {
    daemon.post_json("/v1/jobs/held/resume");
    expect_next_run("held", R"({"updated_tables": ["events", "orders", "remade"],
        "tables": {"orders": {"from_version": -1, "version": 2}, "remade": {"version": 0}}})");
  }

  HttpTargetServer receiver;
  fs::path lake{daemon.folder() / "lake"};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(formats)

BOOST_AUTO_TEST_CASE(the_fixture_of_format_1_holds_every_kind_of_record) {
  expect_kinds("format-1/data", "abcdefghijklmnopqrstuvwx");
  BOOST_TEST(has_unflushed_log("format-1/data"));
}

BOOST_FIXTURE_TEST_CASE(the_fixture_of_format_1_opens_whole, Format1) {
  start();
  expect_replies();
  const auto state_of = [&](const char* job) { return std::string(daemon.runs(job).at(0).at("state").as_string()); };
  BOOST_TEST(state_of("succeeds") == "succeeded");
  BOOST_TEST(state_of("fails") == "failed");
  BOOST_TEST(state_of("vanishes") == "unknown");
  BOOST_TEST(daemon.runs("vanishes").at(1).at("state").as_string() == "queued");

  // What no reply shows: an id, an archived version, a retired table id and the order of a store's events.
  const auto repeats = daemon.post_json("/v1/commits", R"([{"table": "events", "id": "first"},
      {"table": "sparse", "version": 2}, {"table": "remade", "version": 9, "table_id": "old"}])");
  BOOST_TEST(repeats.at("duplicates").as_int64() == 3);
  daemon.post_json("/v1/feeds/s3",
                   R"({"Records": [{"eventName": "ObjectRemoved:Delete", "s3": {"bucket": {"name": "lake"},
      "object": {"key": "delta/_delta_log/00000000000000000000.json", "sequencer": "0A"}}}]})");
  BOOST_TEST(daemon.get_json("/v1/tables/delta").at("state").as_string() == "ok");

  daemon.commit("orders", 3);
  BOOST_TEST(daemon.wait_for_run("succeeds", 2, "succeeded").at_pointer("/tables/orders/from_version").as_int64() == 2);

  // The backfill that waited runs once its input comes.
  daemon.post_json("/v1/commits", R"({"table": "orders", "version": 4, "partitions": [{"day": "2026-01-02"}]})");
  BOOST_TEST(daemon.wait_for_run("daily", 1, "succeeded").at("cause").as_string() == "backfill");

  // A readable table knows its notices, and reads on from its cursor.
  BOOST_TEST(daemon.post_json("/v1/commits", R"({"table": "local", "id": "noticed"})").at("duplicates").as_int64() ==
             1);
  write_file(daemon.folder() / "lake/_delta_log/00000000000000000002.json", R"({"add": {"path": "2.parquet"}})");
  daemon.commit("local", 2);
  BOOST_TEST(daemon.wait_for_run("reads", 1, "succeeded").at_pointer("/tables/local/from_version").as_int64() == 1);
}

BOOST_AUTO_TEST_CASE(a_repair_can_read_every_record_of_the_fixtures) {
  for (const char* const data : {"format-1/data", "format-2/data", "format-2/backup"}) {
    const TemporaryFolder folder;
    copy_folder(source_path("tests/data") / data, folder / "data");
    BOOST_TEST(!repair(folder / "data", folder / "repaired").has_value(), data);
  }
}

BOOST_AUTO_TEST_CASE(a_damaged_directory_of_format_1_is_not_migrated_but_repaired_into_the_present_format) {
  for (const char* const lost : {"high-water", "FORMAT"}) {
    const TemporaryFolder folder;
    copy_folder(source_path("tests/data/format-1/data"), folder / "data");
    fs::remove(folder / "data" / lost);
    const auto before = fingerprint(folder / "data");
    const auto start = [&] {
      DataDirectory directory(folder / "data");
      migrate(directory);
    };
    BOOST_CHECK_THROW(start(), StorageError);
    const auto findings = repair(folder / "data", folder / "repaired").value();
    BOOST_CHECK(fingerprint(folder / "data") == before);
    for (const std::string& finding : findings) BOOST_TEST(!contains(finding, "malformed"), finding);
    BOOST_TEST(!repair(folder / "repaired", folder / "again").has_value());
    DataDirectory repaired(folder / "repaired");
    BOOST_TEST(repaired.format() == data_format);
    BOOST_TEST(Database(repaired).iterate("u")->seek_at_or_after("u"));
  }
}

// It lacks only applied_files, which a daemon writes with its journal in PostgreSQL.
BOOST_AUTO_TEST_CASE(the_fixture_of_format_2_holds_every_kind_of_record_of_one_node) {
  for (const char* const data : {"format-2/data", "format-2/backup"})
    expect_kinds(data, "ACDEFGKLMPabcdefghijklmnopqrstuvwxyz");
  BOOST_TEST(has_unflushed_log("format-2/data"));
}

BOOST_FIXTURE_TEST_CASE(format_2_tells_the_same_and_knows_repeats, Format2) {
  start_with_slots(0);
  expect_replies();
  expect_repeats_to_be_known();
  expect_reply("/v1/runs");
  expect_starts({});
}

BOOST_FIXTURE_TEST_CASE(the_pending_work_of_format_2_is_done_once, Format2) {
  start_with_slots(4);
  std::multiset<std::string> starts{"retries 2", "check 1", "publish 1", "daily 2026-01-02 1", "totals 2026-01-02 1"};
  expect_starts(starts);
  expect_next_run("publish", R"({"tables": {"checked": {"from_version": 1, "version": 2}}})");
  daemon.wait_for_run("posts", 0, "succeeded");
  wait_until("the alert is noted as sent",
             [&] { return contains(daemon.get("/metrics").body, "\ntablecue_alerts_waiting 0\n"); });

  daemon.kill();
  start_with_slots(4);
  expect_held_to_run_once_resumed();
  starts.insert("held 1");

  // A held backfill and a region's day get the inputs that they lacked.
  daemon.post_json("/v1/commits", R"([{"table": "orders", "version": 3, "partitions": [{"day": "2026-01-03"}]},
      {"table": "days", "id": "fourth", "partitions": [{"day": "2026-01-04"}]}])");
  expect_within(json::parse(R"({"cause": "backfill", "partition": "2026-01-03"})"),
                daemon.wait_for_run("daily", 4, "succeeded"), "daily");
  expect_next_run("succeeds", R"({"tables": {"orders": {"from_version": 2}}})");
  starts.insert({"daily 2026-01-03 1", "totals 2026-01-03 1", "regional region=us/day=2026-01-04 1", "succeeds 1",
                 "sales.report 1"});

  // Only the START event, in the fixture, has named the table.
  daemon.post_json("/api/v1/lineage", R"({"eventType": "COMPLETE", "eventTime": "2026-01-01T09:01:00Z",
      "run": {"runId": "r1"}, "job": {"namespace": "etl", "name": "load"}})");
  expect_next_run("late", R"({"cause": "table_update", "updated_tables": ["traced"]})");
  starts.insert("late 1");

  daemon.post_json("/v1/runs/" + std::string(old_runs("vanishes").at(0).at("key").as_string()) + "/retry");
  starts.insert("vanishes 2");

  // However long the pause has lasted, one run takes its ticks and leaves no gap.
  daemon.post_json("/v1/jobs/ticks/resume");
  const json::array ticks = old_runs("ticks");
  BOOST_TEST(daemon.wait_for_run("ticks", ticks.size(), "succeeded").at_pointer("/window/start") ==
             ticks.back().at_pointer("/window/end"));
  daemon.post_json("/v1/jobs/ticks/pause");

  expect_starts(starts);
  BOOST_TEST(keys_sent_to("/runs") == std::vector{std::string(old_runs("posts").at(0).at("key").as_string())},
             boost::test_tools::per_element());
  BOOST_TEST(keys_sent_to("/alerts").size() == 1U);
}

BOOST_FIXTURE_TEST_CASE(the_readable_tables_of_format_2_are_read_on_from_their_cursors, Format2) {
  const auto adding = [](std::string_view day) {
    return fmt::format(
        R"({{"add": {{"path": "new.parquet", "partitionValues": {{"day": "{}"}}, "dataChange": true}}}})", day);
  };
  write_file(lake / "local/_delta_log/00000000000000000002.json", adding("2026-01-02"));
  write_file(lake / "found/clicks/_delta_log/00000000000000000002.json", adding("2026-01-02"));
  // Its commit is a change only if the daemon knows that it has listed the folder before.
  write_file(lake / "found/views/_delta_log/00000000000000000000.json", adding("2026-01-01"));
  auto metadata = json::parse(read_file(lake / "iceberg/metadata/v2.metadata.json")).as_object();
  const json::value move = json::parse(R"({"snapshot-id": 3, "parent-snapshot-id": 2, "timestamp-ms": 1767258003000})");
  metadata["current-snapshot-id"] = 3;
  for (const char* const list : {"snapshots", "snapshot-log"}) metadata[list].as_array().push_back(move);
  write_file(lake / "iceberg/metadata/v3.metadata.json", json::serialize(metadata));
  write_file(lake / "landing/3.csv", "3\n");
  fs::last_write_time(lake / "landing/3.csv", fs::last_write_time(lake / "landing/2.csv"));
  write_file(lake / "watermark", "3\n");

  start_with_slots(0);
  expect_next_run("reads", R"({"cause": "late_data", "partition": "2026-01-02", "revision": 2})");
  expect_next_run("compact.clicks", R"({"tables": {"found.clicks": {"from_version": 1, "version": 2}}})");
  expect_next_run("snapshots", R"({"tables": {"iceberg": {"from_snapshot_id": "2", "snapshot_id": "3"}}})");
  expect_next_run("copies", R"({"tables": {"probed": {"from_value": "2", "value": "3"}}})");
  const json::value import = daemon.wait_for_run("imports", 1, "succeeded");
  const std::string files = daemon.get("/v1/runs/" + std::string(import.at("key").as_string()) + "/files").body;
  BOOST_TEST(json::parse(files).at("path").as_string() == "3.csv");
  expect_starts({"reads 2026-01-02 1", "compact.clicks 1", "compact.views 1", "snapshots 1", "copies 1", "imports 1"});
}

BOOST_FIXTURE_TEST_CASE(a_team_keeps_the_definitions_that_format_2_has_stored, Format2) {
  write_file(daemon.folder() / "sales/jobs.yaml", "mistake: true\n");
  start_with_slots(0);
  expect_within(json::parse(R"({"team": "sales", "owner": "sales-data", "tags": ["tier:gold"]})"),
                daemon.get_json("/v1/jobs/sales.report"), "sales.report");
  daemon.commit("orders", 3);
  expect_starts({"sales.report 1", "succeeds 1"});
}

BOOST_FIXTURE_TEST_CASE(the_backup_of_format_2_restores, Format2) {
  lose_folder(daemon.folder() / "data");
  const Finished restored = daemon.command({"restore", daemon.folder() / "backup", "--config", daemon.config_file()});
  BOOST_TEST_REQUIRE(restored.status == 0, restored.errors);
  start_with_slots(4);
  expect_reply("/v1/tables");
  for (const json::value& job : replies.at("/v1/jobs").at("jobs").as_array()) {
    const std::string name(job.at("name").as_string());
    BOOST_TEST(daemon.get_json("/v1/jobs/" + name).at("paused").as_bool(), name);
  }
  for (const json::value& run : replies.at("/v1/runs").at("runs").as_array()) {
    const std::string path = "/v1/runs/" + std::string(run.at("key").as_string());
    const bool was_queued = run.at("state").as_string() == "queued";
    expect_within(was_queued ? json::parse(R"({"state": "unknown"})") : run, daemon.get_json(path), path);
  }
  expect_repeats_to_be_known();
  expect_held_to_run_once_resumed();
  expect_starts({"held 1"});
  BOOST_TEST(keys_sent_to("/runs").empty());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
