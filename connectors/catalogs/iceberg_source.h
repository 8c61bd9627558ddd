#pragma once

// The two ways to learn which of an Iceberg table's metadata is committed. Both throw a ReadFault.

#include <optional>
#include <string>

#include "connectors/formats/iceberg_metadata.h"
#include "connectors/formats/read.h"

namespace tablecue {

struct LoadedMetadata {
  IcebergMetadata metadata{};
  std::string validator{};  // Given back, it spares the next load if nothing has changed. May be empty.
};

// Null if `validator` still holds.
std::optional<LoadedMetadata> load_from_catalog(const ReadRequest& request, const std::string& validator);
std::optional<LoadedMetadata> load_from_version_hint(const ReadRequest& request, const std::string& validator);

}  // namespace tablecue
