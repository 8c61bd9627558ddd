#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include <boost/unordered/unordered_flat_set.hpp>

#include "rules/definition/spec.h"

namespace tablecue {

// A location in the one spelling of TableSpec::location, from s3://, s3a://, s3n://, gs://, abfs(s)://, wasb(s)://,
// the https:// address of an Azure blob or dfs host, file: or an absolute path. Nothing for any other text, a relative
// path included, and for an address that holds a password or a query.
std::optional<std::string> normal_location(std::string_view text);

// The same for the https:// address of one Azure object, whose name may hold any character.
std::optional<std::string> normal_azure_url(std::string_view url);

// What the feeds need of one configuration: its tables, by place and by name, and its mapped feeds. Any thread may
// read it.
class Locations {
 public:
  using Tables = std::vector<const TableSpec*>;

  explicit Locations(std::span<const TableSpec> tables = {}, std::span<const FeedSpec> feeds = {});
  Locations(const Locations&) = delete;
  Locations& operator=(const Locations&) = delete;

  // These take a normal location, and compare whole segments.
  Tables tables_at(std::string_view folder) const;
  Tables tables_above(std::string_view path) const;
  Tables tables_below(std::string_view folder) const;

  // The table with this name or alias, in any letter case; else those that their catalogs call so.
  Tables tables_named(std::string_view name) const;

  // The table that has this alias, or else `name` itself.
  TableName resolve_alias(TableName name) const;

  // Without those that have only a name.
  std::span<const TableSpec> tables() const { return tables_; }
  std::span<const FeedSpec> feeds() const { return feeds_; }

 private:
  const TableSpec* find_table(const std::string& name) const;

  std::vector<TableSpec> tables_;
  // There may be a million that have only a name, so such a table gets its TableSpec when a feed first names it.
  boost::unordered_flat_set<std::string, std::hash<std::string>> bare_names_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, TableSpec> bare_tables_;
  std::vector<FeedSpec> feeds_;
  std::map<std::string, Tables, std::less<>> by_location_;
  std::size_t longest_location_{};
  std::unordered_map<std::string, const TableSpec*> by_name_;
  std::unordered_map<std::string, const TableSpec*> by_alias_;
  std::unordered_map<std::string, Tables> by_catalog_name_;
};

}  // namespace tablecue
