#pragma once

// What `check` and `reload` find out about tables by looking at them.

#include <span>
#include <string>
#include <vector>

#include "connectors/stores/caller.h"
#include "rules/definition/spec.h"

namespace tablecue {

// A sentence each.
struct Findings {
  std::vector<std::string> mistakes{};  // Missing and forbidden tables.
  std::vector<std::string> warnings{};
  TextMap mistakes_by_team{};  // Those of them about the tables of each, one a line.

  // Throws a ConfigError that lists the mistakes, if there are any.
  void refuse_mistakes(const std::string& file) const;
};

// Checks the readable ones in parallel, and waits. Tables that do not answer in time get a warning.
Findings check_tables(std::span<const TableSpec> tables, const Config& config, const Caller& caller);

// For a start, which otherwise looks at no table: by team, the mistakes in the tables that it has added or edited since
// the `stored` definitions. A team that has none of those is left out, since nothing could stand in for its files.
TextMap check_edited_team_tables(const Config& config, const TextMap& stored, const Caller& caller);

// Of each Delta table that a partitioned job watches, but whose store's events are all that tells of it.
std::vector<std::string> partition_warnings(const Config& config);

// Those of `tables` that are named, and are not in `before`, or whose own keys differ. New keys for a store edit no
// table.
std::vector<TableSpec> new_and_edited(std::span<const TableSpec> tables, std::span<const TableSpec> before);

}  // namespace tablecue
