#include "app/config/table_spec.h"

#include <algorithm>

#include <fmt/format.h>

#include "app/config/catalogs.h"
#include "app/config/patterns.h"
#include "app/config/target.h"
#include "base/text.h"
#include "connectors/feeds/locations.h"
#include "connectors/feeds/registry.h"
#include "rules/definition/discovery.h"

namespace tablecue::config {
namespace {

using Format = TableSpec::Format;

class TableReader {
 public:
  TableReader(Reader& reader, const Surroundings& around, TableSpec& table)
      : reader_(reader), around_(around), table_(table) {}

  TableClaims read(const Entry& entry) {
    reader_.read_keys(
        reader_.value_of(entry.value, "the table"),
        {{"location", [&](const Value& value) { read_location(value); }},
         {"format", [&](const Value& value) { read_format(value); }},
         {"catalog", [&](const Value& value) { read_catalog(value, entry.key); }},
         {"name_in_catalog", [&](const Value& value) { read_name_in_catalog(value); }},
         {"marker", [&](const Value& value) { read_marker(value); }},
         {"include", [&](const Value& value) { read_globs(value, table_.include); }},
         {"exclude", [&](const Value& value) { read_globs(value, table_.exclude); }},
         {"aliases", [&](const Value& value) { read_aliases(value); }},
         {"source", [&](const Value& value) { read_source(value); }},
         {"allow_missing", [&](const Value& value) { table_.allow_missing = as_bool(for_reading(value)); }},
         {"poll_seconds", [&](const Value& value) { table_.poll = as_poll(for_reading(value)); }},
         {"probe", [&](const Value& value) { read_probe(value); }},
         {"expect_every_seconds", [&](const Value& value) { table_.expect_every = as_seconds(value); }}});
    const std::string problem = table_.catalog ? problem_of_name(*table_.catalog, table_.catalog_name) : "";
    if (!problem.empty()) reader_.mistakes().add(entry.key.node.place, problem);
    return std::move(claims_);
  }

 private:
  void read_location(const Value& value) {
    has_location_ = true;
    table_.location = as_location(value, around_.folder);
    if (table_.location.ends_with("/_delta_log")) value.refuse("must be the table's folder, without /_delta_log");
    claims_.location = value;
  }

  void read_format(const Value& value) {
    table_.format = static_cast<Format>(as_choice(value, {"delta", "iceberg", "files"}));
    has_format_ = true;
    if (table_.format == Format::files && !has_location_) value.refuse("is files, so the table needs a location");
  }

  void read_catalog(const Value& value, const Value& table_name) {
    has_catalog_ = true;
    table_.catalog = as_catalog(reader_, value, around_);
    table_.catalog_name = default_name_in_catalog(*table_.catalog, table_name.text);
    if (table_.catalog->has_any_format()) {
      if (has_format_ || has_location_) value.refuse("tells the table's format and location itself. Leave those out");
      return;
    }
    if (has_format_ && table_.format != Format::iceberg) value.refuse("is for Iceberg tables only");
    table_.format = Format::iceberg;
  }

  void read_probe(const Value& value) {
    if (has_format_ || has_location_ || has_catalog_) value.refuse("takes the place of location, format and catalog");
    table_.probe = std::make_shared<const QueryCommand>(read_query_command(reader_, value, around_.folder));
    table_.format = Format::probe;
  }

  const Value& for_reading(const Value& value) {
    claims_.has_reading_keys = true;
    return value;
  }

  void read_name_in_catalog(const Value& value) {
    if (!has_catalog_) value.refuse("needs a catalog");
    table_.catalog_name = trimmed(as_name(value));
  }

  void read_marker(const Value& value) {
    if (table_.format != Format::files) value.refuse("needs format: files");
    table_.marker = trimmed(as_name(value));
    if (table_.marker.find_first_of("/*") != std::string::npos)
      value.refuse_as("Write a file's name, such as _SUCCESS");
  }

  void read_globs(const Value& list, std::vector<std::string>& globs) {
    if (table_.format != Format::files) list.refuse("needs format: files");
    reader_.read_items(list, [&](const Value& item) {
      std::string_view glob = trimmed(as_name(item));
      if (glob.starts_with("./")) glob.remove_prefix(1);
      if (glob.find('{') != std::string_view::npos) item.refuse_as("Write a list of globs in place of the braces");
      if (glob.starts_with('!')) item.refuse_as("Write it without the ! under the other of include and exclude");
      if (glob.find('\\') != std::string_view::npos) item.refuse_as("Write / between folders, and [*] for a plain *");
      if (glob.find("://") != std::string_view::npos || glob.starts_with(table_.location + '/'))
        item.refuse("must be relative to the table's location");
      globs.emplace_back(glob);
    });
  }

  void read_aliases(const Value& list) {
    reader_.read_items(list, [&](const Value& item) {
      as_table_name(item);
      table_.aliases.emplace_back(trimmed(item.text));
      claims_.aliases.push_back(item);
    });
  }

  void read_source(const Value& value) {
    std::vector<std::string_view> names = built_in_feeds();
    names.insert(names.begin(), commits_source);
    names.insert(names.end(), around_.feeds.begin(), around_.feeds.end());
    const std::string wanted = ascii_lower(trimmed(as_text(value)));
    const auto found = std::ranges::find(names, wanted, ascii_lower);
    if (found == names.end()) {
      const std::string advice = suggest(value, wanted, names);
      value.refuse(fmt::format("{} is not commits or the name of a feed{}", value.shown(), advice));
    }
    table_.source = *found;
    const bool tells_of_objects = wanted == s3_source || wanted == "gcs" || wanted == "azure";
    if (tells_of_objects && !has_location_ && !(table_.catalog && table_.catalog->has_any_format()))
      value.refuse(fmt::format("is {}, so the table needs a location", wanted));
  }

  std::string suggest(const Value& value, std::string_view word, std::span<const std::string_view> names) {
    return value.written ? "" : reader_.mistakes().suggest(word, names);
  }

  Reader& reader_;
  const Surroundings& around_;
  TableSpec& table_;
  TableClaims claims_;
  // Written, even if wrongly, so that one mistake does not cause another.
  bool has_location_{};
  bool has_format_{};
  bool has_catalog_{};
};

}  // namespace

TableClaims read_table_keys(Reader& reader, const Entry& entry, const Surroundings& around, TableSpec& table) {
  return TableReader(reader, around, table).read(entry);
}

void connect_table(TableSpec& table, const Surroundings& around) {
  if (table.found) table.format = table.found->format;
  const bool is_refused = table.found && !table.found->refusal.empty();
  table.readable = table.probe || (table.catalog ? !is_refused : can_read(*around.stores, table.location));
  if (table.readable) table.stores = around.stores;
}

std::string unread_warning(const TableSpec& table, bool has_reading_keys, const Stores& stores) {
  if (table.readable || table.catalog) return {};
  if (table.location.empty())
    return has_reading_keys ? "has no location, catalog or probe, so poll_seconds and allow_missing mean nothing to it."
                            : "";
  std::vector<std::string_view> buckets;
  for (const auto& [prefix, store] : stores) {
    if (cloud_of(prefix) == cloud_of(table.location)) buckets.push_back(bucket_of(prefix));
  }
  if (!has_reading_keys && (buckets.empty() || !table.source.empty())) return {};
  const auto nearest = nearest_spelling(bucket_of(table.location), buckets);
  const bool is_slip = nearest && *nearest != bucket_of(table.location);
  return fmt::format("lies in none of `stores`, so it is not read, and only its events count. {}",
                     is_slip            ? fmt::format("Did you mean {}?", quote(*nearest))
                     : has_reading_keys ? "Add its store."
                                        : "Add its store, or name its sender with `source`.");
}

}  // namespace tablecue::config
