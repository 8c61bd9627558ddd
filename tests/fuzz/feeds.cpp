// What senders post.

#include <algorithm>
#include <array>
#include <map>

#include <spdlog/spdlog.h>

#include "base/refusal.h"
#include "connectors/feeds/commits.h"
#include "connectors/feeds/registry.h"
#include "storage/records/records.h"
#include "tests/connectors/feeds/any_sender.h"
#include "tests/connectors/feeds/payloads.h"
#include "tests/fuzz/topics.h"

namespace tablecue::testing {
namespace {

// Checks the notices, and returns them as bytes that can be compared.
std::string check_notices(const std::vector<Notice>& notices) {
  std::string all;
  for (const Notice& notice : notices) {
    const Commit& commit = notice.commit;
    INVARIANT(parse_table_name(notice.table.value) == notice.table);
    INVARIANT(commit.event != Event::reset);
    INVARIANT(commit.version.value_or(Version{0}) >= Version{0});
    INVARIANT(commit.event != Event::commit || commit.version || !commit.id.empty());
    INVARIANT((commit.event != Event::create && commit.event != Event::drop) || !commit.id.empty());
    INVARIANT(commit.id.size() <= max_name_bytes && valid_utf8(commit.id) == commit.id);
    INVARIANT(commit.table_id == ascii_lower(commit.table_id));
    INVARIANT(!commit.timestamp || format_time(*commit.timestamp).find('-') == 4);
    const std::string stored = encode_log_entry({}, {.commits = {{commit}}});
    INVARIANT(encode(decode<LogEntry>(stored)) == stored);
    all += notice.table.value + stored;
  }
  return all;
}

bool check_commits(std::string_view body) {
  std::vector<Notice> notices;
  try {
    notices = parse_commits(body, "");
  } catch (const Refusal& refusal) {
    INVARIANT(refusal.kind() == Refusal::Kind::bad_input || refusal.kind() == Refusal::Kind::too_large);
    INVARIANT(is_one_clean_line(refusal.what()));
    return false;
  }
  INVARIANT(notices.size() <= max_items_in_request);
  const std::string read = check_notices(notices);
  const bool is_plain_utf8 = body.starts_with('{') && body.find('\0') == body.npos;
  if (is_plain_utf8) INVARIANT(check_notices(parse_commits(fmt::format("\uFEFF{}\r\n", body), "")) == read);
  return true;
}

bool check_s3_events(std::string_view body) {
  static const std::array<TableSpec, 1> tables{{{TableName{"orders"}, "s3://lake/orders"}}};
  static const Locations locations(tables);
  const auto notices_in = [&](const Locations& known) { return read_feed("s3", {.body = body}, known).notices; };
  const std::vector<Notice> notices = notices_in(locations);
  for (const Notice& notice : notices) {
    INVARIANT(notice.table == tables[0].name);
    INVARIANT(notice.commit.version && notice.log_file && !notice.commit.id.empty());
    const std::string& order = notice.log_file->order;
    INVARIANT(order.find_first_not_of("0123456789ABCDEF") == order.npos && (order.size() < 2 || order[0] != '0'));
  }
  // A resend must be known as one.
  INVARIANT(check_notices(notices) == check_notices(notices_in(locations)));
  INVARIANT(notices_in(Locations{}).empty());
  return !notices.empty();
}

// `feed` is the byte by which run_any_sender picks it.
bool check_sender(char feed, std::string_view request) {
  const std::string input = feed + std::string(request);
  const std::vector<Notice> notices = run_any_sender(input).notices;
  const auto as_stored = [](const Notice& notice) {
    return notice.table.value + encode_log_entry({}, {.commits = {{notice.commit}}});
  };
  // A resend must be known as one.
  INVARIANT(std::ranges::equal(notices, run_any_sender(input).notices, {}, as_stored, as_stored));
  return !notices.empty();
}

const std::vector<std::string> commit_bodies{
    R"({"table": "`Main`.sales.orders", "version": 7, "operation": "OPTIMIZE", "timestamp": "2026-01-01T09:00:00.5+01:00"})",
    R"([{"table": "a", "id": 12, "event": "drop", "table_id": "AB"}, {"table": "b", "version": "7.0e1", "x": [{}]}])",
    "{\"table\": \"a\", \"version\": 1.0, \"timestamp\": 1767258000000, \"data_change\": false}\n"
    R"({"table": "\u00e9", "id": "x", "partitions": [{"day": "2026-01-01", "n": 1.5, "b": true, "z": null}]})"};

const std::vector<std::string> s3_bodies{
    R"({"Records": [{"eventName": "s3:ObjectCreated:Put", "eventTime": "2026-01-01T09:00:00.000Z", "s3": {"bucket":
{"name": "lake"}, "object": {"key": "orders%2F_delta_log%2F00000000000000000007.json", "eTag": "e", "sequencer": "00a1"}}}]})",
    R"({"Type": "Notification", "Message": "{\"Records\": [{\"eventName\": \"ObjectRemoved:Delete\", \"s3\": {\"bucket\": )"
    R"({\"name\": \"lake\"}, \"object\": {\"key\": \"orders/_delta_log/00000000000000000001.json\"}}}]}"})",
    R"({"source": "aws.s3", "detail-type": "Object Created", "id": "1", "time": "2026-01-01T09:00:00Z", "detail": {"bucket":
{"name": "lake"}, "object": {"key": "orders/_delta_log/00000000000000000002.json", "sequencer": "FF"}}})"};

std::vector<std::string> requests_to(std::string_view feed) {
  const std::string version = log_file("sales/orders", 7);
  const std::string binary_mode = "ce-specversion: 1.0\nce-id: e1\nce-source: /loader\nce-type: commit\n--\n";
  const std::map<std::string_view, std::vector<std::string>> requests{
      {"azure",
       {azure_event("BlobCreated", version), azure_event("BlobCreated", "clicks/day=1/a.csv"),
        azure_rename("BlobRenamed", "sales/orders/_delta_log/.tmp", version)}},
      {"cloudevents",
       {cloud_event(R"({"version": 7})"), "[" + cloud_event(R"({"table": "a"})") + "]",
        binary_mode + R"({"table": "a", "version": 7})"}},
      {"gcs", {gcs_push(log_file("orders", 7)), gcs_push("clicks/day=1/a.csv")}},
      {"glue", {glue("UpdateTable")}},
      {"lakekeeper", {lakekeeper("updateTable", snapshot_update("append")), lakekeeper("dropTable")}},
      {"openlineage",
       {lineage(dataset("s3://lake", "sales/orders", R"("version": {"datasetVersion": "7"})")),
        lineage(dataset("postgres://db:5432", "shop.public.sales"))}},
      {"s3",
       {s3_record(version), s3_record("landing/clicks/day%3D1/a.csv"), sns(s3_record(version)), eventbridge(version)}},
      {"loader", {loader("7")}}};
  const auto found = requests.find(feed);
  if (found == requests.end()) throw std::logic_error(fmt::format("the feed {} has no corpus", feed));
  return found->second;
}

}  // namespace

std::vector<FuzzTarget> feed_targets() {
  spdlog::set_level(spdlog::level::off);
  std::vector<FuzzTarget> targets{{"commits", check_commits, commit_bodies}, {"s3-delta", check_s3_events, s3_bodies}};
  const std::vector<std::string_view> feeds = feed_names(example_locations());
  for (std::size_t index = 0; index < feeds.size(); ++index) {
    targets.push_back({fmt::format("feed-{}", feeds[index]), std::bind_front(check_sender, static_cast<char>(index)),
                       requests_to(feeds[index])});
  }
  return targets;
}

}  // namespace tablecue::testing
