#pragma once

// Which partitions a Delta commit changes, and which a version has.

#include "connectors/formats/delta_log.h"
#include "connectors/formats/partitions.h"

namespace tablecue {

struct DeltaCommit {
  DeltaLog::Content content{};
  std::string partition_problem{};
};

// `columns` are the table's before the commit. `is_present` says whether it then had the partition with this key.
DeltaCommit sum_commit(DeltaLog& log, const LogVersion& commit, const TextMap& columns,
                       const std::function<bool(const std::string&)>& is_present, PartitionSums& sums);

// Every file counts as a change.
void sum_version(DeltaLog& log, std::int64_t version, PartitionSums& sums);

}  // namespace tablecue
