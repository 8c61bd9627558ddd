#pragma once

// Walks over durable records. A visitor returns false to stop.

#include <functional>

#include "rules/run/run.h"
#include "storage/records/journal.h"
#include "storage/records/records.h"

namespace tablecue {

enum class Direction { older, newer };

constexpr Sequence newest_sequence{std::uint64_t{1} << 63};

using KeyVisitor = std::function<bool(std::string_view key, std::string_view value)>;

// All keys under a prefix, in order.
void scan(const Reader& reader, const std::string& prefix, const KeyVisitor& visit);

// The keys that are `prefix` and a number, from `from` (included) on.
void scan_numbered(const Reader& reader, const std::string& prefix, Sequence from, Direction direction,
                   const KeyVisitor& visit);

void scan_log(const Reader& reader, const TableName& table, Sequence from, Direction direction,
              const std::function<bool(LogEntry)>& visit);

// `index` is a prefix of keys that hold run keys.
void scan_runs(const Reader& reader, const std::string& index, Sequence from, Direction direction,
               const std::function<bool(Run)>& visit);

// Every table that has a log, as its newest record left it.
void scan_tables(const Reader& reader, const std::function<bool(TableName, Table)>& visit);

// The next few hundred of a table's present partitions.
KnownPartitions partitions_after(const Reader& reader, const TableName& table, const std::string& key);

// Likewise, of a job's partitions.
std::vector<PartitionState> partitions_after(const Reader& reader, JobId job, const std::string& name);

std::optional<Run> find_run(const Reader& reader, const RunKey& key);
// Gives a run that shares its backfill's ranges a copy of them.
Run with_ranges(const Reader& reader, Run run);

}  // namespace tablecue
