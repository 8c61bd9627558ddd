#include "storage/records/keys.h"

#include "base/text.h"
#include "storage/records/journal.h"

namespace tablecue::keys {
namespace {

constexpr std::size_t number_bytes = 8;

std::string with_number(std::string key, std::uint64_t number) {
  for (int shift = 56; shift >= 0; shift -= 8) key += static_cast<char>(number >> shift);
  return key;
}

StorageError malformed(std::string_view key) { return StorageError("a stored key is malformed: " + quote(key)); }

std::uint64_t number_at(std::string_view key, std::size_t offset) {
  if (key.size() <= number_bytes) throw malformed(key);
  std::uint64_t number = 0;
  for (const char byte : key.substr(offset, number_bytes)) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

}  // namespace

std::string prefix(Kind kind) { return {static_cast<char>(kind)}; }

std::string prefix(Kind kind, const TableName& table) {
  std::string key;
  key.reserve(table.value.size() + 2 + number_bytes);
  key.append(1, static_cast<char>(kind)).append(table.value).append(1, '\0');
  return key;
}

std::string prefix(Kind kind, JobId job) { return with_number(prefix(kind), job.value); }

std::string numbered(std::string prefix, Sequence number) { return with_number(std::move(prefix), number.value); }

// No name starts with this byte, which is not UTF-8, and no number reaches it.
std::string after_all(std::string prefix) { return std::move(prefix) + '\xff'; }

std::string alert(Sequence number) { return numbered(prefix(Kind::alert), number); }

std::string job_run(JobId job, Sequence number) { return numbered(prefix(Kind::job_run, job), number); }

std::string log(const TableName& table, Sequence sequence) { return numbered(prefix(Kind::log, table), sequence); }

std::string log_file(const TableName& table, Version version) {
  return with_number(prefix(Kind::log_file, table), version.value);
}

std::string commit_id(const TableName& table, std::string_view id) { return prefix(Kind::commit_id, table).append(id); }

std::string read(const TableName& table, std::string_view name) { return prefix(Kind::read, table).append(name); }

std::string notice(const TableName& table, std::string_view name) { return prefix(Kind::notice, table).append(name); }

std::string job(JobId id) { return prefix(Kind::job, id); }

std::string secret() { return meta("secret"); }

std::string meta(std::string_view name) { return prefix(Kind::meta).append(name); }

std::string sources() { return meta("sources"); }

std::string run_order(Sequence number) { return numbered(prefix(Kind::run_order), number); }

std::string open_run(Sequence number) { return numbered(prefix(Kind::open_run), number); }

std::string run(const RunKey& key) { return prefix(Kind::run).append(key.value); }

std::string trigger(JobId job) { return prefix(Kind::trigger, job); }

std::string partitioning(JobId job) { return prefix(Kind::partitioning, job); }

std::string cursor(JobId job, const TableName& table) { return prefix(Kind::cursor, job).append(table.value); }
std::string log_place(JobId job, const TableName& table) { return prefix(Kind::log_place, job).append(table.value); }
std::string slice(JobId job, std::string_view partition, const TableName& table) {
  return prefix(Kind::slice, job).append(partition).append(1, '\0').append(table.value);
}
std::string pass(JobId job, std::string_view partition, const TableName& table) {
  return prefix(Kind::pass, job).append(partition).append(1, '\0').append(table.value);
}
std::string written_logs(JobId job) { return prefix(Kind::written_logs, job); }
std::string writes(JobId job, const RunKey& run) { return prefix(Kind::writes, job).append(run.value); }
std::string backfill_ranges(std::string_view id) { return prefix(Kind::backfill_ranges).append(id); }
std::string backfill_cancel(std::string_view id) { return prefix(Kind::backfill_cancel).append(id); }
std::string derived_runs(std::string_view id) { return prefix(Kind::derived_run).append(id).append(1, '\0'); }
std::string series(JobId job, std::string_view name) { return prefix(Kind::series, job).append(name); }
std::string definition(std::string_view name) { return prefix(Kind::definition).append(name); }

std::string delivery(Sequence alert) { return numbered(prefix(Kind::delivery), alert); }

std::string backfill(std::string_view id) { return prefix(Kind::backfill).append(id); }

std::string partition(JobId job, std::string_view name) { return prefix(Kind::partition, job).append(name); }

std::string open_partition(JobId job, std::string_view name) { return prefix(Kind::open_partition, job).append(name); }

std::string old_versions(const TableName& table, Life life, Version block) {
  return with_number(with_number(prefix(Kind::old_versions, table), life.value), block.value);
}

std::string retired(const TableName& table, std::string_view table_id) {
  return prefix(Kind::retired, table).append(table_id);
}

std::string audit(Sequence number) { return numbered(prefix(Kind::audit), number); }

std::string sender_memory(std::string_view feed, std::string_view id) {
  return prefix(Kind::sender_memory).append(feed).append(1, '\0').append(id);
}

std::string loadable(const TableName& table) { return prefix(Kind::loadable, table); }

std::string known_partition(const TableName& table, std::string_view key) {
  return prefix(Kind::known_partition, table).append(key);
}

std::string files(const TableName& table, Life life) { return with_number(prefix(Kind::file, table), life.value); }

std::string files_beside(const TableName& table, Life life, std::string_view path) {
  return files(table, life).append(path.substr(0, path.rfind('/') + 1)).append(1, '\0');
}

std::string file(const TableName& table, Life life, std::string_view path, Sequence sequence) {
  return numbered(files_beside(table, life, path).append(path.substr(path.rfind('/') + 1)).append(1, '\0'), sequence);
}

bool is_read_back(std::string_view key) {
  const auto kind = static_cast<Kind>(key.front());
  return kind == Kind::commit_id || kind == Kind::log_file || kind == Kind::old_versions || kind == Kind::retired ||
         kind == Kind::run || kind == Kind::read || kind == Kind::notice || kind == Kind::partition ||
         kind == Kind::slice || kind == Kind::backfill || kind == Kind::backfill_ranges || kind == Kind::loadable ||
         kind == Kind::pass || kind == Kind::backfill_cancel || kind == Kind::sender_memory;
}

TableName table_of(std::string_view key) {
  const auto end = key.find('\0', 1);
  if (end == std::string_view::npos) throw malformed(key);
  return TableName{std::string(key.substr(1, end - 1))};
}

std::uint64_t first_number_of(std::string_view key) { return number_at(key, 1); }

std::uint64_t last_number_of(std::string_view key) { return number_at(key, key.size() - number_bytes); }

std::string_view name_of(std::string_view key) { return key.substr(1); }

std::string_view name_after_job(std::string_view key) {
  if (key.size() <= number_bytes) throw malformed(key);
  return key.substr(1 + number_bytes);
}

}  // namespace tablecue::keys
