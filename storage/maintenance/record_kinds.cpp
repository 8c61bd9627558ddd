#include "storage/maintenance/record_kinds.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "rules/chain/state.h"
#include "storage/records/journal.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue {
namespace {

using keys::Kind;

enum class Owner { nobody, table, number };

struct RecordKind {
  Kind kind{};
  std::string_view description{};
  Owner owner{};                      // What follows the letter in the key.
  void (*check)(std::string_view){};  // Null if any value will do.
};

template <class Record>
void check(std::string_view value) {
  decode<Record>(value);
}

constexpr auto record_kinds = std::to_array<RecordKind>({
    {Kind::audit, "the audit trail", Owner::number, check<AuditEntry>},
    {Kind::backfill_cancel, "which backfills were cancelled", Owner::nobody, check<BackfillCancel>},
    {Kind::series, "the values of dimensions", Owner::number, check<Series>},
    {Kind::derived_run, "the runs that backfills have caused"},
    {Kind::file, "the files of files tables", Owner::table, check<DataFile>},
    {Kind::pass, "what gates have passed", Owner::number, check<Pass>},
    {Kind::backfill_ranges, "the ranges of backfills", Owner::nobody, check<BackfillRanges>},
    {Kind::loadable, "which commits can be loaded", Owner::table, check<Loadable>},
    {Kind::sender_memory, "what the events of unfinished OpenLineage runs have named", Owner::nobody,
     check<StoredText>},
    {Kind::applied_files, "which configuration files have been in force", Owner::nobody, check<AppliedFiles>},
    {Kind::known_partition, "the present partitions of tables", Owner::table, check<KnownPartition>},
    {Kind::alert, "alerts", Owner::number, check<Alert>},
    {Kind::job_run, "the index of runs by job (rebuilt)", Owner::number},
    {Kind::log, "commits", Owner::table, check<LogEntry>},
    {Kind::delivery, "which alerts have yet to be sent", Owner::number, check<Delivery>},
    {Kind::read, "the commits known from tables' own logs", Owner::table, check<StoredRead>},
    {Kind::log_file, "the order of store events", Owner::table, check<StoredLogFile>},
    {Kind::log_place, "how far partitioned jobs have read", Owner::number, check<LogPlace>},
    {Kind::notice, "notices to readable tables", Owner::table, check<StoredId>},
    {Kind::commit_id, "commit ids", Owner::table, check<StoredId>},
    {Kind::job, "jobs", Owner::number, check<JobRecord>},
    {Kind::backfill, "backfills", Owner::nobody, check<Backfill>},
    {Kind::partitioning, "how jobs read their partitions", Owner::number, check<Partitioning>},
    {Kind::meta, "the secret behind callback tokens"},
    {Kind::run_order, "the index of runs (rebuilt)", Owner::number},
    {Kind::open_run, "the index of open runs (rebuilt)", Owner::number},
    {Kind::partition, "partitions and their revisions", Owner::number, check<PartitionState>},
    {Kind::open_partition, "the index of partitions that wait", Owner::number},
    {Kind::run, "runs", Owner::nobody, check<Run>},
    {Kind::slice, "which tables have which partitions", Owner::number, check<Slice>},
    {Kind::trigger, "jobs' timers", Owner::number, check<Trigger>},
    {Kind::cursor, "jobs' ranges", Owner::number, check<Cursor>},
    {Kind::old_versions, "old versions", Owner::table, check<VersionSet>},
    {Kind::written_logs, "how far jobs have seen their writes", Owner::number, check<WrittenLogs>},
    {Kind::retired, "retired table ids", Owner::table},
    {Kind::writes, "writes that jobs have yet to announce", Owner::number, check<RunWrites>},
    {Kind::definition, "definitions (stored again at the next start)", Owner::nobody, check<Definition>},
});

// Empty if the key is of another kind.
std::string table_in(std::string_view key, Kind kind) {
  return key.starts_with(keys::prefix(kind)) && key.find('\0') != key.npos ? quote(keys::table_of(key).value) : "";
}

std::string describe_tables(const std::string& first, const std::string& last) {
  if (first.empty() && last.empty()) return "";
  if (first == last) return fmt::format(" (of table {})", first);
  return fmt::format(" (of the tables{}{})", first.empty() ? "" : " from " + first,
                     last.empty() ? "" : " up to " + last);
}

}  // namespace

bool is_readable_record(std::string_view key, std::string_view value) try {
  if (key.empty()) return false;
  const auto* const found = std::ranges::find(record_kinds, static_cast<Kind>(key.front()), &RecordKind::kind);
  if (found == record_kinds.end()) return false;
  if (found->owner == Owner::table) keys::table_of(key);
  if (found->owner == Owner::number) keys::first_number_of(key);
  if (found->check != nullptr) found->check(value);
  return true;
} catch (const StorageError&) {
  return false;
}

std::string describe_records(std::string_view from, std::string_view to) {
  std::string text;
  for (const RecordKind& kind : record_kinds) {
    const std::string prefix = keys::prefix(kind.kind);
    if (prefix < from.substr(0, 1) || prefix > to.substr(0, 1)) continue;
    text.append(text.empty() ? "" : ", ").append(kind.description);
    if (kind.owner == Owner::table) text += describe_tables(table_in(from, kind.kind), table_in(to, kind.kind));
  }
  return text;
}

}  // namespace tablecue
