#pragma once

#include <map>
#include <memory>
#include <string>

#include "app/config/reader.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

using Catalogs = std::map<std::string, std::shared_ptr<const CatalogSpec>>;

// The maps under `stores` and `catalogs`. An entry with a mistake is still listed, so that using it is no second one.
Stores read_stores(Reader& reader, const Value& map);
Catalogs read_catalogs(Reader& reader, const Value& map);

// Whether the normal location is local, or lies under one of the stores.
bool can_read(const Stores& stores, const std::string& location);

}  // namespace tablecue::config
