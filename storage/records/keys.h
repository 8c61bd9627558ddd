#pragma once

// The only place that builds or parses a key. Numbers are 8 bytes, big-endian, so that keys sort by them. A table's
// name holds no control character, nor a partition's a zero byte, so one ends them.

#include <string>
#include <string_view>

#include "base/names.h"

namespace tablecue::keys {

// Stored on disk: never change a letter, and never reuse a retired one.
enum class Kind : char {
  audit = 'A',            // number -> AuditEntry. Kept for the retention time.
  backfill_cancel = 'C',  // id -> BackfillCancel. Lives as long as the backfill.
  series = 'D',           // job id, series -> Series. Kept while the job has those dimensions.
  derived_run = 'E',      // a backfill's id, run number -> run key. Lives as long as the backfill.
  file = 'F',             // table, life, folder, name, sequence -> DataFile. Kept for ever.
  applied_files = 'N',    // nothing -> AppliedFiles, with a shared journal.
  pass = 'G',             // job id, partition or nothing, table -> Pass. Kept for ever.
  backfill_ranges = 'K',  // id -> BackfillRanges. Lives as long as the backfill.
  loadable = 'L',         // table -> Loadable. Kept for ever.
  sender_memory = 'M',    // feed, the sender's id -> StoredText. Kept for the retention time.
  known_partition = 'P',  // table, the reader's key -> KnownPartition, while it is present.
  alert = 'a',            // number -> Alert. Kept for the retention time, and until it is delivered.
  job_run = 'b',          // job id, run number -> run key. Lives as long as the run.
  log = 'c',              // table, sequence -> Table and LogRecord. The newest of each table is kept for ever.
  delivery = 'd',         // number of an alert -> Delivery, until all its recipients have it.
  read = 'e',             // table, name of an id or version -> ReadMemory and when. Kept for ever.
  log_file = 'f',         // table, version -> LogFileMemory and when. Kept for the retention time.
  log_place = 'g',        // job id, table -> LogPlace. Kept for ever.
  notice = 'h',           // table, name of an id or version -> life and when. Kept for the retention time.
  commit_id = 'i',        // table, id -> life and when. Kept for the retention time.
  job = 'j',              // job id -> JobRecord. Kept for ever.
  backfill = 'k',         // id -> Backfill. Kept while one of its runs is, or work that it caused.
  partitioning = 'l',     // job id -> Partitioning, while the job has partition_by.
  meta = 'm',             // name -> see rocks.h.
  run_order = 'n',        // run number -> run key. Lives as long as the run.
  open_run = 'o',         // run number -> run key, until the run is closed.
  partition = 'p',        // job id, partition -> PartitionState. Kept for ever.
  open_partition = 'q',   // job id, partition -> nothing, while the partition has changes that wait for a run.
  run = 'r',              // run key -> Run. Kept for the retention time once it is closed.
  slice = 's',            // job id, partition or a pattern of them, table -> Slice. Kept for ever.
  trigger = 't',          // job id -> Trigger. Kept for ever.
  cursor = 'u',           // job id, table -> Cursor. Kept for ever.
  old_versions = 'v',     // table, life, first version of the block -> VersionSet. Kept for ever.
  written_logs = 'w',     // job id -> WrittenLogs. Kept for ever.
  retired = 'x',          // table, table_id -> nothing. Kept for ever.
  writes = 'y',           // job id, run key -> RunWrites, while some have yet to be announced or seen.
  definition = 'z',       // such as "jobs/NAME" -> Definition, while it is in force.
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
std::string delivery(Sequence alert);
std::string audit(Sequence number);
std::string sender_memory(std::string_view feed, std::string_view id);
std::string backfill(std::string_view id);
std::string partition(JobId job, std::string_view name);
std::string open_partition(JobId job, std::string_view name);
std::string job_run(JobId job, Sequence number);
std::string log(const TableName& table, Sequence sequence);
std::string log_file(const TableName& table, Version version);
std::string commit_id(const TableName& table, std::string_view id);
std::string read(const TableName& table, std::string_view name);
std::string notice(const TableName& table, std::string_view name);
std::string job(JobId id);
std::string meta(std::string_view name);
std::string sources();  // Config::sources of the stored definitions, if it is known.
std::string secret();   // See Database::secret.
std::string run_order(Sequence number);
std::string open_run(Sequence number);
std::string run(const RunKey& key);
std::string trigger(JobId job);
std::string partitioning(JobId job);
std::string cursor(JobId job, const TableName& table);
std::string log_place(JobId job, const TableName& table);
// With an empty table, the prefix of the partition's slices.
std::string slice(JobId job, std::string_view partition, const TableName& table);
std::string pass(JobId job, std::string_view partition, const TableName& table);
std::string written_logs(JobId job);
std::string writes(JobId job, const RunKey& run);
std::string backfill_ranges(std::string_view id);
std::string backfill_cancel(std::string_view id);
// The prefix of the runs that a backfill has caused.
std::string derived_runs(std::string_view id);
std::string series(JobId job, std::string_view name);
std::string definition(std::string_view name);
std::string old_versions(const TableName& table, Life life, Version block);
std::string retired(const TableName& table, std::string_view table_id);
std::string loadable(const TableName& table);
std::string known_partition(const TableName& table, std::string_view key);
std::string file(const TableName& table, Life life, std::string_view path, Sequence sequence);
// The prefixes of a life's files, and of those in the folder of `path`. The second ends in a zero byte.
std::string files(const TableName& table, Life life);
std::string files_beside(const TableName& table, Life life, std::string_view path);

// Whether a rule looks this key up, and so must see it before it is durable.
bool is_read_back(std::string_view key);

// The parts of a key that has them. They throw a StorageError on one that does not.
TableName table_of(std::string_view key);
std::uint64_t first_number_of(std::string_view key);
std::uint64_t last_number_of(std::string_view key);
std::string_view name_after_job(std::string_view key);
std::string_view name_of(std::string_view key);  // All that follows the letter.

}  // namespace tablecue::keys
