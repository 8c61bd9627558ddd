#pragma once

#include <span>

#include "app/config/reader.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// `tables` are those that the job watches or requires.
PartitionSpec read_partition_by(Reader& reader, const Value& value, const std::vector<TableName>* tables);

}  // namespace tablecue::config
