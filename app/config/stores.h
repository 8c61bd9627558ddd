#pragma once

#include "app/config/reader.h"
#include "app/config/surroundings.h"

namespace tablecue::config {

// The map under `stores`. An entry with a mistake is still listed, so that using it is no second one.
// With `only_for`, it reads only those that hold that location.
Stores read_stores(Reader& reader, const Value& map, const Surroundings& around, std::string_view only_for = {});

// Whether the normal location is local, or lies under one of the stores.
bool can_read(const Stores& stores, const std::string& location);

// In its normal form. A relative path starts at `folder`.
std::string as_location(const Value& value, const std::filesystem::path& folder);

std::string as_region(const Value& value);

}  // namespace tablecue::config
