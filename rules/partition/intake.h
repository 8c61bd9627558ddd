#pragma once
// What a table's log brings to the partitions of a job.

#include "rules/partition/partition.h"
#include "rules/table/reading.h"

namespace tablecue {

// The next log that the job has yet to read, up to where its view of the table is.
std::optional<UnreadLog> next_partition_log(Step& step);

// Whether logs that the limit on waiting partitions has stopped may be read on.
bool has_room_again(const Step& step);

// Records come in order. False if it is not taken whole: the step's budget is spent, or too many partitions wait.
bool take_partition_record(Step& step, const TableName& table, const LogRecord& record);

// The next of the table's present partitions, or none at their end. They count toward a condition, and start nothing.
void take_present_partitions(Step& step, const TableName& table, const KnownPartitions& present);

}  // namespace tablecue
