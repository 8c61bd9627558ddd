#pragma once

// The only place that builds or parses a key. Numbers are 8 bytes, big-endian, so that keys sort by them. A table's
// name holds no control character, so a zero byte ends it.

#include <optional>
#include <string>
#include <string_view>

#include "rules/names.h"

namespace tablecue::keys {

// Stored on disk: never change a letter, and never reuse a retired one.
enum class Kind : char {
  alert = 'a',         // number -> Alert. Kept for the retention time.
  job_run = 'b',       // job id, run number -> run key. Lives as long as the run.
  log = 'c',           // table, sequence -> Table and LogRecord. The newest of each table is kept for ever.
  read = 'e',          // table, name of an id or version -> ReadMemory and when. Kept for ever.
  log_file = 'f',      // table, version -> LogFileMemory and when. Kept for the retention time.
  notice = 'h',        // table, name of an id or version -> life and when. Kept for the retention time.
  commit_id = 'i',     // table, id -> life and when. Kept for the retention time.
  job = 'j',           // job id -> JobRecord. Kept for ever.
  meta = 'm',          // name -> see rocks.h.
  run_order = 'n',     // run number -> run key. Lives as long as the run.
  open_run = 'o',      // run number -> run key, until the run is closed.
  run = 'r',           // run key -> Run. Kept for the retention time once it is closed.
  trigger = 't',       // job id, then "=" and the partition if there is one -> Trigger. Kept for ever.
  old_versions = 'v',  // table, life, first version of the block -> VersionSet. Kept for ever.
  retired = 'x',       // table, table_id -> nothing. Kept for ever.
};

// What all keys of a kind start with, or all of one table or job.
std::string prefix(Kind kind);
std::string prefix(Kind kind, const TableName& table);
std::string prefix(Kind kind, JobId job);

// The key under `prefix` for a sequence or run number.
std::string numbered(std::string prefix, Sequence number);

// Sorts after every key that starts with `prefix`, where a name or a number follows it.
std::string after_all(std::string prefix);

std::string alert(Sequence number);
std::string job_run(JobId job, Sequence number);
std::string log(const TableName& table, Sequence sequence);
std::string log_file(const TableName& table, Version version);
std::string commit_id(const TableName& table, std::string_view id);
std::string read(const TableName& table, std::string_view name);
std::string notice(const TableName& table, std::string_view name);
std::string job(JobId id);
std::string meta(std::string_view name);
std::string run_order(Sequence number);
std::string open_run(Sequence number);
std::string run(const RunKey& key);
std::string trigger(JobId job, const std::optional<std::string>& partition);
std::string old_versions(const TableName& table, Life life, Version block);
std::string retired(const TableName& table, std::string_view table_id);

// Whether a rule looks this key up, and so must see it before it is durable.
bool is_read_back(std::string_view key);

// The parts of a key that has them. They throw a StorageError on one that does not.
TableName table_of(std::string_view key);
std::uint64_t first_number_of(std::string_view key);
std::uint64_t last_number_of(std::string_view key);

}  // namespace tablecue::keys
