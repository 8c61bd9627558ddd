#pragma once

#include "bench/compare.h"
#include "bench/finding.h"

// The rows of the comparison, each with its targets.
namespace tablecue::bench::rows {

// rows_speed.cpp
RowResult single(const CompareOptions& options);
RowResult slow_sync(const CompareOptions& options);
RowResult http_latency(const CompareOptions& options);
RowResult command_latency(const CompareOptions& options);
RowResult busy_table(const CompareOptions& options);

// rows_size.cpp
RowResult many_tables(const CompareOptions& options);
RowResult million_tables(const CompareOptions& options);
RowResult restart_many(const CompareOptions& options);
RowResult start_tables(const CompareOptions& options);
RowResult start_history(const CompareOptions& options);
RowResult rest(const CompareOptions& options);
RowResult soak(const CompareOptions& options);

// rows_partitions.cpp
RowResult partitions(const CompareOptions& options);
RowResult dimensions(const CompareOptions& options);

// rows_schedules.cpp
RowResult schedules_idle(const CompareOptions& options);
RowResult schedules_at_once(const CompareOptions& options);

// rows_growth.cpp
RowResult growth_queue(const CompareOptions& options);
RowResult growth_waiting(const CompareOptions& options);
RowResult growth_inputs(const CompareOptions& options);
RowResult growth_partitioned_inputs(const CompareOptions& options);
RowResult growth_depth(const CompareOptions& options);
RowResult wide_backfill(const CompareOptions& options);

// rows_polling.cpp
RowResult polling(const CompareOptions& options);

// rows_mixed.cpp
RowResult mixed_day(const CompareOptions& options);

// rows_released.cpp
RowResult http_runs(const CompareOptions& options);
RowResult command_runs(const CompareOptions& options);
RowResult wait_reload(const CompareOptions& options);
RowResult wait_backfill(const CompareOptions& options);
RowResult wait_commit(const CompareOptions& options);
RowResult released_rate(const CompareOptions& options);

// rows_peers.cpp
RowResult batch(const CompareOptions& options);
RowResult postgres(const CompareOptions& options);
RowResult airflow(const CompareOptions& options);
RowResult prefect(const CompareOptions& options);

}  // namespace tablecue::bench::rows
