// The AWS Glue Data Catalog, through EventBridge. Its events give no version, and no partition's column names.

#include <algorithm>
#include <array>

#include "base/text.h"
#include "connectors/feeds/aws_envelopes.h"
#include "connectors/feeds/ids.h"

namespace tablecue::senders {
namespace {

constexpr auto writes =
    std::to_array<std::string_view>({"UpdateTable", "CreatePartition", "BatchCreatePartition", "UpdatePartition",
                                     "BatchUpdatePartition", "DeletePartition", "BatchDeletePartition"});

// An event's header, read once for all the tables that it names.
struct CatalogChange {
  std::string_view type{};
  std::string_view id{};
  std::string_view database{};
  std::string arn_start{};
  std::optional<WallTime> time{};

  bool creates() const { return type == "CreateTable"; }
  bool drops() const { return type == "DeleteTable" || type == "BatchDeleteTable"; }
};

void add_notices(const CatalogChange& change, const TableSpec& table, FeedResult& result) {
  const auto add = [&](Event event, std::string_view what) {
    result.add({.table = table.name,
                .commit = {.event = event,
                           .id = event_id("glue", {change.id, what}),
                           .operation = std::string(change.type),
                           .timestamp = change.time}});
  };
  if (table.readable) {
    result.add_hint(table, event_id("glue", {change.id, "hint"}));
  } else if (change.drops()) {
    add(Event::drop, "drop");
  } else {
    // Nothing else will say whether data changed, and a needless run does less harm than a lost one.
    if (change.creates()) add(Event::create, "create");
    add(Event::commit, "commit");
  }
}

void read_table(const CatalogChange& change, std::string_view name, const Locations& locations, FeedResult& result) {
  const std::string dotted = fmt::format("{}.{}", change.database, name);
  Locations::Tables tables = locations.tables_named(fmt::format("{}{}/{}", change.arn_start, change.database, name));
  if (tables.empty()) tables = locations.tables_named(dotted);
  if (tables.empty()) result.unrelated.add(fmt::format("{} is no declared table", quote(dotted)));
  for (const TableSpec* table : tables) add_notices(change, *table, result);
}

void read_glue_event(Json event, const Locations& locations, FeedResult& result) {
  const std::string_view kind = required_text(event, "/detail-type");
  CatalogChange change{.type = event.text("/detail/typeOfChange")};
  const bool is_write = std::ranges::find(writes, change.type) != writes.end();
  if (!kind.starts_with("Glue Data Catalog") || !(is_write || change.creates() || change.drops())) {
    result.unrelated.add(fmt::format("the event {} changes no table", quote(change.type.empty() ? kind : change.type)));
    return;
  }
  change.id = required_text(event, "/id");
  change.database = required_text(event, "/detail/databaseName");
  change.arn_start = fmt::format("arn:aws:glue:{}:{}:table/", event.text("/region"), event.text("/account"));
  change.time = event_time(event.text("/time"));
  if (change.id.size() + change.database.size() + change.arn_start.size() > max_name_bytes) {
    reject(fmt::format("an event's id and names are longer than {} bytes", max_name_bytes));
  }
  if (const Json names = event.at("/detail/changedTables"); names.at("/0").exists()) {
    names.for_each([&](Json name) { read_table(change, name.text(), locations, result); });
  } else {
    read_table(change, required_text(event, "/detail/tableName"), locations, result);
  }
}

}  // namespace

void glue(const FeedRequest& request, const Locations& locations, FeedResult& result) {
  for_each_aws_event(request.body, result, [&](Json event) { read_glue_event(event, locations, result); });
}

}  // namespace tablecue::senders
