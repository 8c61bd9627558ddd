#pragma once

// Which names a pattern covers, and what a new answer from a catalog or a listing changes in what is known.

#include <span>

#include "rules/definition/sources.h"

namespace tablecue {

// A `*` takes in dots too.
bool matches_any(std::span<const std::string> globs, const TableName& name);

// Whether a name that starts with `start` may match.
bool may_match_below(std::span<const std::string> globs, std::string_view start);

// The catalog's name, or the location.
const std::string& source_of(const DiscoverySpec& pattern);

// Stays the same as long as the pattern covers the same tables.
std::string pattern_id(const DiscoverySpec& pattern);

// The first pattern that covers the name; null if there is none.
const DiscoverySpec* pattern_for(std::span<const DiscoverySpec> patterns, const TableName& name);

// For a pattern with `under`: a table's name from its folders, or its start from the first few; and the reverse,
// joined by "/".
std::string name_of_folders(const DiscoverySpec& pattern, std::span<const std::string> folders);
std::optional<std::string> folders_of_name(const DiscoverySpec& pattern, std::string_view name);

// What the catalog calls a table whose name is written so. Unity Catalog takes all three parts, and the others leave
// out the first of three or more.
std::string default_name_in_catalog(const CatalogSpec& catalog, std::string_view written);

// A sentence about a table that has a `refusal`.
std::string describe_refusal(const FoundTable& table);

// Takes the catalog's word on a table that is named; nothing if it has no such table.
void take_look_up(Found& found, const Searches& searches, const NamedTable& table, std::optional<FoundTable> answer,
                  WallTime now);

// Takes a whole listing of one of `searches.patterns`. It leaves alone what is known of tables that are named, whose
// own look-ups know more. A table that has been gone for `retention` is forgotten.
void take_listing(Found& found, const Searches& searches, const DiscoverySpec& pattern,
                  std::map<TableName, FoundTable> listed, WallTime now, Duration retention);

}  // namespace tablecue
