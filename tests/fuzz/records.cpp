// What the daemon stores.

#include "storage/records/records.h"

#include "rules/chain/chain.h"
#include "rules/partition/partition.h"
#include "storage/records/journal.h"
#include "tests/fuzz/topics.h"

namespace tablecue::testing {
namespace {

template <class Record>
bool decodes(std::string_view bytes) try {
  decode<Record>(bytes);
  return true;
} catch (const StorageError&) {
  return false;
}

template <class Record>
bool check_record(std::string_view bytes) {
  if (!decodes<Record>(bytes)) return false;
  const std::string again = encode(decode<Record>(bytes));
  INVARIANT(again.size() <= bytes.size() && encode(decode<Record>(again)) == again);
  INVARIANT(!decodes<Record>(bytes.substr(0, bytes.size() - 1)) && !decodes<Record>(again + '\0'));
  return true;
}

template <class... Records>
bool check_records(std::string_view bytes) {
  return (static_cast<int>(check_record<Records>(bytes)) + ...) > 0;
}

std::vector<std::string> stored_records() {
  const TableName table{"t"};
  const Commit commit{.version = Version{7}, .id = "id", .partitions = {{{"day", "1"}, {"region", std::nullopt}}}};
  const auto run_with = [&](Target target) {
    return encode(Run{.tables = {{table, {}}}, .spec = std::make_shared<const RunSpec>(RunSpec{std::move(target)})});
  };
  return {encode(JournalMark{300, Sequence{9}}),
          encode(LogEntry{{.seen = {{{Version{0}, Version{7}}}}}, {.source = "s3", .commits = {{commit}}}}),
          encode(LogEntry{{.log = LogState{.identity = "log", .cursor = "version=7", .named = commit}}}),
          encode(StoredRead{.memory = {Life{1}, ReadMemory::Kind::history}}),
          encode(JobRecord{.name = "job", .former_names = {"old"}}),
          encode(Trigger{.inputs = {{table, {{.done = Position{}}}}}}),
          encode(Alert{.table = table, .message = "text"}),
          encode(PartitionState{.partition = {"2026-01", Window{}}, .slices = {{table, {}}}, .run = RunKey{"tc-1"}}),
          encode(Partitioning{.logs = {{table, {.unplaced = "text"}}}, .period = Period::day}),
          encode(Backfill{.id = "bf-1", .runs = {{"tc-1"}}}),
          encode(Writes{.items = {{.table = table, .announcement = commit}}}),
          run_with(EngineTarget{.url = "http://example.com", .settings = {{"token", "t"}}}),
          run_with(CommandTarget{{"echo", "a"}, {{"A", "b"}}, "/"}),
          run_with(HttpTarget{"http://example.com", {{"A", "b"}}})};
}

}  // namespace

std::vector<FuzzTarget> record_targets() {
  return {{"records",
           check_records<JournalMark, StoredId, StoredLogFile, StoredRead, LogEntry, VersionSet, JobRecord, Trigger,
                         Run, Alert, Delivery, PartitionState, Partitioning, Backfill, Writes>,
           stored_records()}};
}

}  // namespace tablecue::testing
