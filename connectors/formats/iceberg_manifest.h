#pragma once

// Iceberg's Avro files, parsed. Both throw a ReadFault at damage.

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rules/table/notice.h"

namespace tablecue {

// More for one snapshot, and its partitions are lost.
constexpr std::size_t max_snapshot_manifests = 1000;

// The addresses of the manifests that this snapshot wrote.
std::vector<std::string> parse_manifest_list(std::string_view bytes, std::int64_t snapshot);

// The partitions in which this snapshot added or deleted a file, by the names of the partition fields. Years, months,
// days and hours read 2026, 2026-01, 2026-01-01 and 2026-01-01-05.
std::set<PartitionValues> parse_manifest(std::string_view bytes, std::int64_t snapshot);

}  // namespace tablecue
