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
RowResult http_runs(const CompareOptions& options);
RowResult command_runs(const CompareOptions& options);

// rows_size.cpp
RowResult many_tables(const CompareOptions& options);
RowResult start_tables(const CompareOptions& options);
RowResult start_history(const CompareOptions& options);
RowResult rest(const CompareOptions& options);
RowResult soak(const CompareOptions& options);

// rows_partitions.cpp
RowResult partitions(const CompareOptions& options);

// rows_peers.cpp
RowResult batch(const CompareOptions& options);
RowResult postgres(const CompareOptions& options);
RowResult airflow(const CompareOptions& options);
RowResult prefect(const CompareOptions& options);

}  // namespace tablecue::bench::rows
