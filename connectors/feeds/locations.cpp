#include "connectors/feeds/locations.h"

#include <filesystem>

#include "base/encoding.h"
#include "base/text.h"

namespace tablecue {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

struct Address {
  std::string scheme{};     // In lower case,
  std::string authority{};  // as is this.
  std::string_view path{};  // Empty, or from its first slash.
};

Address split_address(std::string_view text) {
  const std::size_t mark = text.find("://");
  if (mark == nowhere) return {};
  const std::string_view rest = text.substr(mark + 3);
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  return {ascii_lower(text.substr(0, mark)), ascii_lower(rest.substr(0, slash)), rest.substr(slash)};
}

bool is_plain_name(std::string_view name) { return !name.empty() && name.find_first_of(":@?# \\") == nowhere; }

// One account answers under several hosts, which differ after their first label.
std::optional<std::string> azure_location(std::string_view container, std::string_view host, std::string_view path) {
  if (!is_plain_name(container) || !is_plain_name(host) || host.starts_with('.')) return std::nullopt;
  return fmt::format("abfss://{}@{}{}", container, host.substr(0, host.find('.')), path);
}

std::optional<std::string> local_location(std::string_view path) {
  if (!path.starts_with('/') || has_control_character(path)) return std::nullopt;
  return std::filesystem::path(path).lexically_normal().string();
}

std::optional<std::string> respelled(std::string_view text) {
  if (text.starts_with('/')) return local_location(text);
  const auto [scheme, authority, path] = split_address(text);
  if (scheme.empty() && ascii_lower(text.substr(0, 5)) == "file:") {
    return local_location(percent_decoded(text.substr(5)));
  }
  if (scheme == "file" && (authority.empty() || authority == "localhost")) return local_location(percent_decoded(path));
  if (path.find('?') != nowhere) return std::nullopt;
  if (scheme == "s3" || scheme == "s3a" || scheme == "s3n" || scheme == "gs") {
    if (!is_plain_name(authority)) return std::nullopt;
    return fmt::format("{}://{}{}", scheme.substr(0, 2), authority, path);
  }
  if (scheme == "abfs" || scheme == "abfss" || scheme == "wasb" || scheme == "wasbs") {
    const std::size_t at = authority.find('@');
    if (at == nowhere) return std::nullopt;
    return azure_location(authority.substr(0, at), authority.substr(at + 1), path);
  }
  return normal_azure_url(text);
}

// As parse_table_name, but any text will do.
std::string name_key(std::string_view name) {
  std::string lower = ascii_lower(name);
  std::erase(lower, '`');
  return std::string(trimmed(lower));
}

}  // namespace

std::optional<std::string> normal_location(std::string_view text) {
  std::optional<std::string> location = respelled(trimmed(text));
  if (!location) return std::nullopt;
  location->erase(location->find_last_not_of('/') + 1);
  if (location->empty() || has_control_character(*location)) return std::nullopt;
  return location;
}

std::optional<std::string> normal_azure_url(std::string_view url) {
  const auto [scheme, host, path] = split_address(url);
  const bool is_storage = host.find(".blob.") != nowhere || host.find(".dfs.") != nowhere;
  if ((scheme != "https" && scheme != "http") || !is_storage || path.empty()) return std::nullopt;
  const std::size_t slash = std::min(path.find('/', 1), path.size());
  return azure_location(ascii_lower(path.substr(1, slash - 1)), host, percent_decoded(path.substr(slash)));
}

Locations::Locations(std::span<const TableSpec> tables, std::span<const FeedSpec> feeds)
    : feeds_(feeds.begin(), feeds.end()) {
  for (const TableSpec& table : tables) {
    table.has_only_a_name() ? void(bare_names_.insert(table.name.value)) : tables_.push_back(table);
  }
  for (const TableSpec& table : tables_) {
    by_name_.emplace(table.name.value, &table);
    for (const std::string& alias : table.aliases) by_alias_.emplace(name_key(alias), &table);
    if (!table.catalog_name.empty()) by_catalog_name_[name_key(table.catalog_name)].push_back(&table);
    if (!table.known_location().empty()) by_location_[table.known_location()].push_back(&table);
    longest_location_ = std::max(longest_location_, table.known_location().size());
  }
}

const TableSpec* Locations::find_table(const std::string& name) const {
  if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
  if (!bare_names_.contains(name)) return nullptr;
  const std::lock_guard lock(mutex_);
  return &bare_tables_.try_emplace(name, TableSpec{.name = {name}}).first->second;
}

Locations::Tables Locations::tables_at(std::string_view folder) const {
  const auto found = by_location_.find(folder);
  return found == by_location_.end() ? Tables{} : found->second;
}

Locations::Tables Locations::tables_above(std::string_view path) const {
  Tables tables;
  for (std::size_t slash = path.find('/'); slash <= longest_location_; slash = path.find('/', slash + 1)) {
    const Tables here = tables_at(path.substr(0, slash));
    tables.insert(tables.end(), here.begin(), here.end());
  }
  return tables;
}

Locations::Tables Locations::tables_below(std::string_view folder) const {
  const std::string prefix = std::string(folder) + '/';
  Tables tables;
  for (auto at = by_location_.lower_bound(prefix); at != by_location_.end() && at->first.starts_with(prefix); ++at) {
    tables.insert(tables.end(), at->second.begin(), at->second.end());
  }
  return tables;
}

Locations::Tables Locations::tables_named(std::string_view name) const {
  const std::string key = name_key(name);
  if (const TableSpec* const table = find_table(key)) return {table};
  if (const auto found = by_alias_.find(key); found != by_alias_.end()) return {found->second};
  const auto found = by_catalog_name_.find(key);
  return found == by_catalog_name_.end() ? Tables{} : found->second;
}

TableName Locations::resolve_alias(TableName name) const {
  const auto found = by_alias_.find(name.value);
  if (found == by_alias_.end() || find_table(name.value) != nullptr) return name;
  return found->second->name;
}

}  // namespace tablecue
