#pragma once

// Which of an Iceberg table's metadata is committed.

#include <optional>
#include <string>

#include "connectors/formats/iceberg_metadata.h"
#include "connectors/formats/read.h"
#include "connectors/stores/store.h"

namespace tablecue {

struct LoadedMetadata {
  IcebergMetadata metadata{};
  std::string validator{};  // Given back, it spares the next load if nothing has changed. May be empty.
};

// For a table without a catalog. Null if `validator` still holds. Throws a ReadFault.
std::optional<LoadedMetadata> load_from_version_hint(const ReadRequest& request, const std::string& validator);

// The same, from the open store of `location`.
std::optional<LoadedMetadata> load_from_version_hint(Store& store, const std::string& location,
                                                     const std::string& validator);

}  // namespace tablecue
