#pragma once

// What a table's log brings to the partitions of a job.

#include "rules/trigger/job.h"

namespace tablecue {

// Follows a new definition, which may have gained, lost or changed its partition_by.
void configure_partitions(Step& step);

// For a job that has lost its partition_by: closes those whose changes a run has taken, or that are its no longer.
void close_merged_partitions(Step& step);

// What the job has yet to read, up to where its last look found each table.
std::vector<UnreadLog> unread_partition_logs(const Job& job);

// Records come in order.
void take_partition_record(Step& step, const TableName& table, const LogRecord& record);

}  // namespace tablecue
