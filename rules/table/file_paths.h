#pragma once

// What the path of a file in a `format: files` table says. It is relative to the table's location.

#include <string_view>

#include "rules/definition/spec.h"
#include "rules/table/notice.h"

namespace tablecue {

// From its `key=value` folders.
PartitionValues partition_of_path(std::string_view path);

// Neither is hidden, nor in a hidden folder. A data file also passes the table's `include` and `exclude`.
bool is_data_file(const TableSpec& table, std::string_view path);
bool is_marker(const TableSpec& table, std::string_view path);

}  // namespace tablecue
