#pragma once

#include "app/config/reader.h"
#include "app/config/surroundings.h"

namespace tablecue::config {

// The map under `catalogs`. An entry with a mistake is still listed, so that using it is no second one.
std::map<std::string, Shared<CatalogSpec>> read_catalogs(Reader& reader, const Value& map, const Surroundings& around);

// The one that the value names.
Shared<CatalogSpec> as_catalog(Reader& reader, const Value& value, const Surroundings& around);

// Why the catalog can have no table of this name; empty if it can.
std::string problem_of_name(const CatalogSpec& catalog, std::string_view name_in_catalog);

}  // namespace tablecue::config
