#include "connectors/feeds/object_events.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/feeds/ids.h"
#include "connectors/feeds/object_names.h"

namespace tablecue {
namespace {

// A longer sequencer gives no order, and the parts of an id are cut to this length.
constexpr std::size_t max_mark_bytes = 128;

// Sequencers compare as hexadecimal numbers: the shorter is padded with zeros on the left.
std::string order_of(std::string_view sequencer) {
  if (sequencer.empty() || sequencer.size() > max_mark_bytes) return {};
  if (sequencer.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) return {};
  std::string order(sequencer.substr(std::min(sequencer.find_first_not_of('0'), sequencer.size() - 1)));
  for (char& digit : order) {
    if (digit >= 'a') digit = static_cast<char>(digit - 'a' + 'A');
  }
  return order;
}

// The same for every delivery of an event and, given a sequencer, for every envelope.
std::string mark_of(const ObjectEvent& event) {
  if (std::string order = order_of(event.sequencer); !order.empty()) return order;
  const auto cut = [](std::string_view mark) { return valid_utf8(mark.substr(0, max_mark_bytes)); };
  return fmt::format("{}/{}/{}/{}", cut(event.sequencer), cut(event.request_id), cut(event.time), cut(event.etag));
}

std::string_view change_of(const ObjectEvent& event) { return event.removed ? "removed" : "created"; }

void add_hint(const ObjectEvent& event, const TableSpec& table, FeedResult& result) {
  result.add_hint(table, fit_id(fmt::format("{}:{}:{}", change_of(event), event.path, mark_of(event))));
}

std::optional<Version> delta_version(std::string_view path) {
  constexpr std::string_view folder = "_delta_log/";
  constexpr std::size_t digit_count = 20;
  if (!path.starts_with(folder)) return std::nullopt;
  path.remove_prefix(folder.size());
  if (path.find_first_not_of("0123456789") != digit_count || path.substr(digit_count) != ".json") return std::nullopt;
  const auto number = to_number(path.substr(0, digit_count));
  return number ? std::optional(Version{*number}) : std::nullopt;
}

void add_delta_notice(const ObjectEvent& event, const TableSpec& table, std::string_view path, FeedResult& result) {
  const std::optional<Version> version = delta_version(path);
  if (!version) return;
  const std::string id = fmt::format("{}:{}:{}:{}", event.store, change_of(event), *version, mark_of(event));
  result.add({.table = table.name,
              .commit = {.version = version, .id = id, .timestamp = event_time(event.time)},
              .log_file = LogFileEvent{.removed = event.removed, .order = order_of(event.sequencer)}});
}

bool is_iceberg_metadata(std::string_view path) {
  return path.starts_with("metadata/") && (path.ends_with(".metadata.json") || path.ends_with(".metadata.json.gz") ||
                                           path == "metadata/version-hint.text");
}

// A listing shows only the ETag, so a readable table's files go by that. An event says more: it tells apart two
// writings of the same bytes, such as those of an empty marker.
std::string tag_of(const ObjectEvent& event, const TableSpec& table) {
  std::string etag(event.etag);
  std::erase(etag, '"');
  if (etag.empty()) return mark_of(event);
  return table.readable ? etag : fmt::format("{}:{}", etag, mark_of(event));
}

void add_file_notice(const ObjectEvent& event, const TableSpec& table, std::string_view path, FeedResult& result) {
  std::optional<Commit> commit =
      commit_of_file(table, path, tag_of(event, table), to_number<std::uint64_t>(event.size));
  if (!commit) return;
  if (event.removed) {
    add_hint(event, table, result);
    return;
  }
  commit->timestamp = event_time(event.time);
  result.add({.table = table.name, .commit = std::move(*commit)});
  // Every writing of an empty marker has one ETag, so only the first is news by that id.
  if (table.readable && !table.marker.empty()) add_hint(event, table, result);
}

std::string_view path_within(const TableSpec& table, std::string_view path) {
  return path.substr(table.known_location().size() + 1);
}

}  // namespace

bool add_object_notices(const ObjectEvent& event, const Locations& locations, FeedResult& result) {
  const std::size_t before = result.notices.size();
  for (const TableSpec* table : locations.tables_above(event.path)) {
    const std::string_view path = path_within(*table, event.path);
    switch (table->format) {
      case TableSpec::Format::delta: add_delta_notice(event, *table, path, result); break;
      case TableSpec::Format::files: add_file_notice(event, *table, path, result); break;
      case TableSpec::Format::iceberg:
        if (is_iceberg_metadata(path)) add_hint(event, *table, result);
        break;
      case TableSpec::Format::probe: break;
    }
  }
  return result.notices.size() > before;
}

bool add_object_hints(const ObjectEvent& event, const Locations& locations, FeedResult& result) {
  FeedResult if_whole;
  add_object_notices(event, locations, if_whole);
  for (const Notice& notice : if_whole.notices) {
    const TableSpec& table = *locations.tables_named(notice.table.value).front();
    if (table.readable) {
      result.add_hint(table, fit_id(fmt::format("opened:{}:{}", event.path, mark_of(event))));
    } else {
      result.unrelated.add(fmt::format("{} was opened. Since {} is not readable, the file counts only if it is closed",
                                       quote(event.path), quote(table.name.value)));
    }
  }
  return !if_whole.notices.empty();
}

bool add_folder_notices(const ObjectEvent& event, const Locations& locations, FeedResult& result) {
  const std::size_t before = result.notices.size();
  // Files that come with their folder are reported in no other way, so one commit stands for them all.
  const auto add = [&](const TableSpec& table, std::string_view files) {
    const std::size_t earlier = result.notices.size();
    if (table.format == TableSpec::Format::files && !event.removed) add_file_notice(event, table, files, result);
    if (result.notices.size() == earlier) add_hint(event, table, result);
  };
  const std::string files = event.path + "/*";
  for (const TableSpec* table : locations.tables_above(files)) add(*table, path_within(*table, files));
  for (const TableSpec* table : locations.tables_below(event.path)) add(*table, "*");
  return result.notices.size() > before;
}

void ignore_object(std::string_view path, FeedResult& result) {
  result.unrelated.add(fmt::format("an event on {} is no commit of a declared table", quote(path)));
}

}  // namespace tablecue
