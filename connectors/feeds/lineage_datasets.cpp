#include "connectors/feeds/lineage_datasets.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.h"
#include "rules/table/file_paths.h"

namespace tablecue {
namespace {

// Of a path, in the search for an alias that starts it.
constexpr int max_alias_levels = 32;

// The catalogs that engines name when the user has named none.
constexpr auto default_catalogs =
    std::to_array<std::string_view>({"spark_catalog.", "hive_metastore.", "awsdatacatalog.", "default_catalog."});

struct DatasetName {
  explicit DatasetName(Json identifier)
      : space(identifier.text("/namespace")),
        name(identifier.text("/name")),
        is_table(ascii_lower(identifier.text("/type")) == "table" || space.starts_with("hive://")) {}

  std::string whole() const {
    return fmt::format("{}/{}", space.ends_with('/') ? space.substr(0, space.size() - 1) : space,
                       name.starts_with('/') ? name.substr(1) : name);
  }

  // Some of Airflow's operators repeat the bucket in the name.
  std::optional<std::string> location() const {
    if (name.find("://") != std::string_view::npos) return normal_location(name);
    const bool is_local = space == "file" || space == "file:" || space == "file://";
    return normal_location(is_local ? std::string(name) : whole());
  }

  std::string_view space;
  std::string_view name;
  bool is_table;  // Its namespace may be a warehouse's folder, but its name is no path in there.
};

// As a user writes it: with dots between its parts, and without quotes or escapes.
std::string plain_table_name(const DatasetName& dataset) {
  std::string name = ascii_lower(dataset.name);
  if (name.starts_with('/')) name.erase(0, 1);
  std::erase_if(name, [](char byte) { return byte == '"' || byte == '`' || byte == '\\'; });
  constexpr std::string_view glue_prefix = "table/";
  const bool is_glue = dataset.space.starts_with("arn:") && name.starts_with(glue_prefix);
  if (is_glue) name.erase(0, glue_prefix.size());
  if (is_glue || dataset.space.starts_with("azurekusto:")) std::ranges::replace(name, '/', '.');
  if (dataset.space == "bigquery") {
    name.resize(std::min(name.size(), name.find('$')));  // A partition follows.
    std::ranges::replace(name, ':', '.');
  }
  return name;
}

Locations::Tables tables_by_name(const DatasetName& dataset, std::string_view catalog, const Locations& locations) {
  const std::string plain = plain_table_name(dataset);
  std::vector<std::string> spellings{fmt::format("{}:{}", dataset.space, dataset.name), std::string(dataset.name),
                                     plain};
  if (!catalog.empty()) spellings.push_back(fmt::format("{}.{}", catalog, plain));
  for (const std::string_view prefix : default_catalogs) {
    if (plain.starts_with(prefix)) spellings.push_back(plain.substr(prefix.size()));
  }
  for (const std::string& spelling : spellings) {
    if (Locations::Tables tables = locations.tables_named(spelling); !tables.empty()) return tables;
  }
  return {};
}

Locations::Tables whole_tables(const DatasetName& dataset, std::string_view catalog, const Locations& locations) {
  if (Locations::Tables tables = locations.tables_named(dataset.whole()); !tables.empty()) return tables;
  std::optional<std::string> location = dataset.location();
  if (!location) location = normal_location(dataset.name);  // A mounted file system, under a name of its own.
  if (!location) return tables_by_name(dataset, catalog, locations);
  // A path is no table name, however much it looks like one.
  Locations::Tables tables = locations.tables_at(*location);
  return tables.empty() && dataset.is_table ? tables_by_name(dataset, catalog, locations) : tables;
}

// Checkpoints and temporary files lie in hidden folders. `include` is for files, and the path may be a folder's.
bool is_tables_data(const TableSpec& table, std::string_view path) {
  return is_marker(table, path) || is_data_file({.exclude = table.exclude}, path);
}

// The innermost table around the dataset, and the tables that are partitions of it.
std::vector<DatasetMatch> partial_matches(const DatasetName& dataset, const Locations& locations) {
  std::vector<DatasetMatch> matches;
  const auto add_within = [&](const Locations::Tables& tables, std::string_view path) {
    for (const TableSpec* table : tables) {
      if (is_tables_data(*table, path)) matches.push_back({table, false, std::string(path)});
    }
  };
  const std::optional<std::string> location = dataset.location();
  if (!location) {
    // On HDFS, DBFS and the like, an alias stands for the location.
    const std::string whole = dataset.whole();
    std::size_t slash = whole.find('/', dataset.space.size() + 1);
    for (int level = 0; level < max_alias_levels && slash != std::string::npos; ++level) {
      add_within(locations.tables_named(std::string_view(whole).substr(0, slash)), whole.substr(slash + 1));
      slash = whole.find('/', slash + 1);
    }
    return matches;
  }
  if (const Locations::Tables above = locations.tables_above(*location); !above.empty()) {
    const std::string& folder = above.back()->known_location();
    add_within(locations.tables_at(folder), std::string_view(*location).substr(folder.size() + 1));
  }
  for (const TableSpec* table : locations.tables_below(*location)) {
    const std::string rest = table->known_location().substr(location->size() + 1) + "/";
    if (std::ssize(partition_of_path(rest)) == std::ranges::count(rest, '/')) matches.push_back({table, false});
  }
  return matches;
}

}  // namespace

std::vector<DatasetMatch> match_dataset(Json dataset, const Locations& locations) {
  std::vector<DatasetName> names{DatasetName(dataset)};
  dataset.at("/facets/symlinks/identifiers").for_each([&](Json symlink) { names.emplace_back(symlink); });

  std::vector<DatasetMatch> matches;
  const auto add = [&](DatasetMatch match) {
    if (std::ranges::count(matches, match.table, &DatasetMatch::table) == 0) matches.push_back(std::move(match));
  };
  const std::string_view catalog = dataset.text("/facets/catalog/name").substr(0, max_name_bytes);
  for (const DatasetName& name : names) {
    for (const TableSpec* table : whole_tables(name, catalog, locations)) add({table});
  }
  if (!matches.empty()) return matches;
  for (const DatasetName& name : names) {
    if (!name.is_table) std::ranges::for_each(partial_matches(name, locations), add);
  }
  return matches;
}

}  // namespace tablecue
