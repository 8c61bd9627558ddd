#include "app/config/table_spec.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.h"
#include "connectors/feeds/locations.h"
#include "connectors/feeds/registry.h"

namespace tablecue::config {
namespace {

using Format = TableSpec::Format;

constexpr double least_poll_seconds = 0.01;

// "catalog.schema.table" is "schema.table" within its catalog.
std::string name_in_catalog(const Value& table_name) {
  std::string name(trimmed(table_name.text));
  std::erase(name, '`');
  return std::ranges::count(name, '.') >= 2 ? name.substr(name.find('.') + 1) : name;
}

class TableReader {
 public:
  TableReader(Reader& reader, const Surroundings& around, TableSpec& table)
      : reader_(reader), around_(around), table_(table) {}

  TableClaims read(const Entry& entry) {
    reader_.read_keys(reader_.value_of(entry.value, "the table"),
                      {{"location", [&](const Value& value) { read_location(value); }},
                       {"format", [&](const Value& value) { read_format(value); }},
                       {"catalog", [&](const Value& value) { read_catalog(value, entry.key); }},
                       {"name_in_catalog", [&](const Value& value) { read_name_in_catalog(value); }},
                       {"marker", [&](const Value& value) { read_marker(value); }},
                       {"include", [&](const Value& value) { read_globs(value, table_.include); }},
                       {"exclude", [&](const Value& value) { read_globs(value, table_.exclude); }},
                       {"aliases", [&](const Value& value) { read_aliases(value); }},
                       {"source", [&](const Value& value) { read_source(value); }},
                       {"allow_missing", [&](const Value& value) { table_.allow_missing = as_bool(value); }},
                       {"poll_seconds", [&](const Value& value) { read_poll(value); }},
                       {"expect_every_seconds", [&](const Value& value) { table_.expect_every = as_seconds(value); }}});
    const std::size_t dot = table_.catalog_name.rfind('.');
    if (table_.catalog && (dot == std::string::npos || dot == 0 || dot + 1 == table_.catalog_name.size())) {
      reader_.mistakes().add(entry.key.node.place,
                             "its name in the catalog needs a namespace. Write name_in_catalog: NAMESPACE.TABLE");
    }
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
    if (has_format_ && table_.format != Format::iceberg) value.refuse("is for Iceberg tables only");
    table_.format = Format::iceberg;
    const auto found = around_.catalogs.find(as_name(value));
    if (found == around_.catalogs.end()) {
      std::vector<std::string_view> names;
      for (const auto& [name, catalog] : around_.catalogs) names.emplace_back(name);
      value.refuse(
          fmt::format("{} is not declared under catalogs{}", value.shown(), suggest(value, value.text, names)));
    }
    table_.catalog = found->second;
    table_.catalog_name = name_in_catalog(table_name);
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
    if (tells_of_objects && !has_location_) value.refuse(fmt::format("is {}, so the table needs a location", wanted));
  }

  void read_poll(const Value& value) {
    table_.poll = as_seconds(value);
    if (table_.poll != Duration::zero() && table_.poll < to_duration(least_poll_seconds)) {
      value.refuse_as(fmt::format("Write {} or more, or 0 for no polling", least_poll_seconds));
    }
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

// The location is never shown, since some spellings of it carry keys.
std::string as_location(const Value& value, const std::filesystem::path& folder) {
  const std::string_view text = trimmed(as_text(value));
  const std::size_t colon = text.find(':');
  const bool has_scheme = colon != std::string_view::npos && colon < text.find('/');
  const auto location = normal_location(has_scheme ? std::string(text) : as_path(value, folder));
  if (!location) {
    value.refuse(
        "must be a local path, or have the form s3://bucket/path, gs://bucket/path or abfss://container@account/path");
  }
  return *location;
}

TableClaims read_table_keys(Reader& reader, const Entry& entry, const Surroundings& around, TableSpec& table) {
  return TableReader(reader, around, table).read(entry);
}

void connect_table(TableSpec& table, const Surroundings& around) {
  table.readable = table.catalog || can_read(*around.stores, table.location);
  if (table.readable) table.stores = around.stores;
}

}  // namespace tablecue::config
