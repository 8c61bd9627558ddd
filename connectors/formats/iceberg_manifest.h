#pragma once

// Iceberg's Avro files, parsed. Both throw a ReadFault at damage.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "rules/table/notice.h"

namespace tablecue {

struct ListedManifest {
  std::string address{};
  std::optional<std::int64_t> snapshot{};  // The one that wrote it.
};

// A data file or a delete file.
struct ManifestEntry {
  enum class Status { existing, added, deleted };

  Status status{};
  std::optional<std::int64_t> snapshot{};  // Null stands for the manifest's.
  std::uint64_t hash{};
  bool has_rows{};
  // By the names of the partition fields. Years, months, days and hours read 2026, 2026-01, 2026-01-01 and
  // 2026-01-01-05.
  PartitionValues partition{};
};

std::vector<ListedManifest> parse_manifest_list(std::string_view bytes);
void parse_manifest(std::string_view bytes, const std::function<void(const ManifestEntry&)>& visit);

}  // namespace tablecue
