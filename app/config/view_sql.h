#pragma once

#include <string_view>
#include <vector>

#include "base/names.h"

namespace tablecue::config {

// The tables and views that a view's SQL reads, sorted, each once. Short names take the catalog and schema of `view`.
// Throws a Refusal, whose message reads on from "sql", unless it is sure to have found them all.
std::vector<TableName> tables_in_sql(std::string_view sql, const TableName& view);

}  // namespace tablecue::config
