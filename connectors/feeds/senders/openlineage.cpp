// OpenLineage: each output of a run that is COMPLETE is a commit.

#include <algorithm>

#include "base/text.h"
#include "connectors/feeds/ids.h"
#include "connectors/feeds/sender.h"
#include "connectors/feeds/values.h"

namespace tablecue::senders {
namespace {

// A longer number is a snapshot id or a time. As a version it would put the table ahead of all its real commits.
constexpr std::size_t max_version_digits = 9;

Locations::Tables tables_of_identifier(Json identifier, const Locations& locations) {
  const std::string_view space = identifier.text("/namespace");
  const std::string_view name = identifier.text("/name");
  const std::string whole = fmt::format("{}/{}", space.ends_with('/') ? space.substr(0, space.size() - 1) : space,
                                        name.starts_with('/') ? name.substr(1) : name);
  if (Locations::Tables tables = locations.tables_named(whole); !tables.empty()) return tables;
  // A path is no table name, however much it looks like one.
  for (const std::string_view place : {space == "file" ? name : std::string_view(whole), name}) {
    if (const auto location = normal_location(place)) return locations.tables_at(*location);
  }
  constexpr std::string_view glue_prefix = "table/";
  if (!space.starts_with("arn:") || !name.starts_with(glue_prefix)) return locations.tables_named(name);
  Locations::Tables by_arn = locations.tables_named(fmt::format("{}:{}", space, name));
  std::string dotted(name.substr(glue_prefix.size()));
  std::ranges::replace(dotted, '/', '.');
  return by_arn.empty() ? locations.tables_named(dotted) : by_arn;
}

Locations::Tables tables_of(Json dataset, const Locations& locations) {
  Locations::Tables tables = tables_of_identifier(dataset, locations);
  dataset.at("/facets/symlinks/identifiers").for_each([&](Json symlink) {
    for (const TableSpec* table : tables_of_identifier(symlink, locations)) {
      if (std::ranges::find(tables, table) == tables.end()) tables.push_back(table);
    }
  });
  return tables;
}

// datasetVersion is opaque, and only Delta's is known to rise. Delta is also the format of a table that names none,
// so it takes a location or the event's own word to be sure.
std::optional<Version> version_of(Json dataset, const TableSpec& table) {
  const std::string layer = ascii_lower(dataset.text("/facets/storage/storageLayer"));
  const bool is_delta =
      table.format == TableSpec::Format::delta && (layer.empty() ? !table.location.empty() : layer == "delta");
  const std::string_view text = dataset.text("/facets/version/datasetVersion");
  const bool is_small_number = !text.empty() && text.size() <= max_version_digits &&
                               text.find_first_not_of("0123456789") == std::string_view::npos;
  return is_delta && is_small_number ? std::optional(parse_version(text)) : std::nullopt;
}

class RunReader {
 public:
  RunReader(Json event, const Locations& locations, FeedResult& result)
      : run_id_(fit_id(std::string(required_text(event, "/run/runId")))),
        time_(event_time(event.text("/eventTime"))),
        locations_(locations),
        result_(result) {}

  void read_output(Json dataset) {
    const std::string_view name = required_text(dataset, "/name");
    const Json lifecycle = dataset.at("/facets/lifecycleStateChange");
    const std::string_view operation = lifecycle.text("/lifecycleStateChange").substr(0, max_name_bytes / 4);
    const std::string change = ascii_lower(operation);
    const Locations::Tables tables = tables_of(dataset, locations_);
    const Locations::Tables former = change == "rename"
                                         ? tables_of_identifier(lifecycle.at("/previousIdentifier"), locations_)
                                         : Locations::Tables{};
    if (tables.empty() && former.empty()) {
      result_.unrelated.add(
          fmt::format("the dataset {} in {} is no declared table", quote(name), quote(dataset.text("/namespace"))));
    }
    for (const TableSpec* table : former) {
      if (std::ranges::find(tables, table) == tables.end()) add(*table, "drop", {.event = Event::drop});
    }
    for (const TableSpec* table : tables) {
      if (change == "drop") {
        add(*table, "drop", {.event = Event::drop});
        continue;
      }
      const bool keeps_table = std::ranges::find(former, table) != former.end();
      Commit commit{
          .version = version_of(dataset, *table), .data_change = !keeps_table, .operation = valid_utf8(operation)};
      // A table that is made may hold data already, which a create without a version does not say.
      if (change == "create" || (change == "rename" && !keeps_table)) add(*table, "create", {.event = Event::create});
      const std::string what = commit.version ? fmt::format("v{}", *commit.version) : "write";
      add(*table, what, std::move(commit));
    }
  }

 private:
  // Events have no id, and one run may report its end several times, each at its own eventTime.
  void add(const TableSpec& table, std::string_view what, Commit commit) {
    commit.id = event_id("openlineage", {run_id_, what});
    commit.timestamp = time_;
    result_.add({.table = table.name, .commit = std::move(commit)});
  }

  std::string run_id_;
  std::optional<WallTime> time_;
  const Locations& locations_;
  FeedResult& result_;
};

void read_run_event(Json event, const Locations& locations, FeedResult& result) {
  if (!event.at("/run").exists() && !event.at("/job").exists() && !event.at("/dataset").exists()) {
    reject("the JSON is no event of OpenLineage: it has no run, job or dataset");
  }
  if (ascii_lower(event.text("/eventType")) != "complete" || !event.at("/outputs/0").exists()) {
    result.unrelated.add("an event is not the COMPLETE of a run with outputs");
    return;
  }
  RunReader run(event, locations, result);
  event.at("/outputs").for_each([&](Json dataset) { result.attempt([&] { run.read_output(dataset); }); });
}

}  // namespace

void openlineage(const FeedRequest& request, const Locations& locations, FeedResult& result) {
  result.for_each_event(request.body, [&](Json event) { read_run_event(event, locations, result); });
}

}  // namespace tablecue::senders
