#pragma once

// What discovery has found, as definitions: "found/TABLE" and "found_listing/PATTERN".

#include "rules/definition/sources.h"

namespace tablecue::config {

// Starts the name of each.
constexpr std::string_view found_prefix = "found";

void add_found_definitions(const Found& found, TextMap& definitions);

// It passes over other definitions.
Found found_in(const TextMap& definitions);

}  // namespace tablecue::config
