// What the daemon stores.

#include "storage/records/records.h"

#include <zstd.h>

#include "connectors/formats/delta_cursor.h"
#include "connectors/targets/shim_protocol.h"
#include "rules/chain/state.h"
#include "storage/migration/format_1.h"
#include "storage/records/journal.h"
#include "storage/replica/rows.h"
#include "tests/fuzz/topics.h"
#include "tests/support/format_1_samples.h"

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
  INVARIANT(encode(decode<Record>(again)) == again && !decodes<Record>(again + '\0'));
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
  return {encode(LogEntry{{.seen = {{{Version{0}, Version{7}}}}}, {.source = "s3", .commits = {{commit}}}}),
          encode(LogEntry{{.log = LogState{.identity = "log", .cursor = "version=7", .named = commit}}}),
          encode(StoredRead{.memory = {Life{1}, ReadMemory::Kind::history}}),
          encode(JobRecord{.name = "job", .former_names = {"old"}}),
          encode(Cursor{.done = Position{}}),
          encode(Alert{.table = table, .message = "text"}),
          encode(PartitionState{{}, {"2026-01", Window{}}}),
          encode(LogPlace{.unplaced = "text"}),
          encode(Partitioning{.period = Period::day}),
          encode(Backfill{.id = "bf-1", .runs = {{"tc-1"}}}),
          encode(RunWrites{.tables = {{.table = table, .announcement = commit}}}),
          run_with(EngineTarget{.url = "http://example.com", .settings = {{"token", "t"}}}),
          run_with(CommandTarget{{"echo", "a"}, {{"A", "b"}}, "/"}),
          run_with(HttpTarget{"http://example.com", {{"A", "b"}}})};
}

// The first byte is the kind of key.
bool check_format_1(std::string_view bytes) {
  const auto converted =
      format_1::convert(std::string(bytes.substr(0, 1)) + "12345678", bytes.substr(bytes.empty() ? 0 : 1));
  if (converted && bytes.front() == 'r') INVARIANT(decodes<Run>(*converted->writes.back().value));
  if (converted && bytes.front() == 'c') INVARIANT(decodes<LogEntry>(*converted->writes.back().value));
  return converted.has_value();
}

std::vector<std::string> format_1_records() {
  std::vector<std::string> records;
  for (const auto& [kind, bytes] : format_1_samples()) records.push_back(kind + bytes);
  return records;
}

bool check_row(std::string_view bytes) {
  Group group;
  try {
    group = decode_group(bytes);
  } catch (const StorageError&) {
    return false;
  }
  const auto row_of = [](const Group& it) { return encode_group({&it.batch, 1}, it.sequence, it.moment); };
  INVARIANT(row_of(decode_group(row_of(group))) == row_of(group));
  return true;
}

// As a row, and as what a row holds, since no mutation gets past a row's checksum.
bool check_shared_row(std::string_view bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1));
  return check_row(bytes) || check_row(frame);
}

std::vector<std::string> shared_rows() {
  const Batch batch{{{"key", "value"}, {"erased", std::nullopt}, {"empty", ""}}};
  const std::string row = encode_group({&batch, 1}, Sequence{7}, {});
  std::string content(ZSTD_getFrameContentSize(row.data(), row.size()), '\0');
  ZSTD_decompress(content.data(), content.size(), row.data(), row.size());
  return {row, content};
}

bool check_reader_cursor(std::string_view text) {
  const TextMap fields{{std::string(text), "&" + std::string(text)}};
  INVARIANT(decode_fields(encode_fields(fields)) == fields);
  const DeltaCursor cursor = DeltaCursor::decode(text);
  const std::string again = cursor.encode();
  // -1 stands for none, and no reader writes less.
  if (std::min(cursor.version, cursor.first_newest) >= -1) INVARIANT(DeltaCursor::decode(again).encode() == again);
  const bool is_delta = !CursorFields(text, "delta").empty();
  INVARIANT(is_delta || again == DeltaCursor{}.encode());
  return is_delta;
}

std::vector<std::string> reader_cursors() {
  return {DeltaCursor{}.encode(),
          DeltaCursor{.version = 7, .identity = {"a", "b", "c"}, .columns = {{"col-1", "d&y"}}, .first_newest = 9}
              .encode()};
}

// Under a checksum that fits, since no mutation gets past one that does not.
std::string resealed(std::string_view bytes) {
  bytes = bytes.substr(0, bytes.rfind("checksum "));
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return fmt::format("{}checksum {}\n", bytes, hash);
}

bool check_shim_record(std::string_view bytes) {
  const std::string sealed = resealed(bytes);
  const auto is_taken_by = [&](const auto& read, const auto& is_sound) {
    INVARIANT(bytes == sealed || !read(bytes));
    const auto record = read(sealed);
    if (record) INVARIANT(is_sound(*record) && encode(read(encode(*record)).value()) == encode(*record));
    return record.has_value();
  };
  return is_taken_by(decode_order, [](const ShimOrder& order) { return !order.arguments.empty(); }) ||
         is_taken_by(decode_claim, [](const Claim& claim) { return claim.shim.pid > 1 && claim.command.pid > 1; }) ||
         is_taken_by(decode_exit_record,
                     [](const ExitRecord& end) { return end.verdict <= ExitRecord::Verdict::cancelled; });
}

std::vector<std::string> shim_records() {
  return {encode(ShimOrder{{"/data", "tc-1.1"}, "/", std::chrono::seconds(5), 100, {"echo", "a\nb"}, {"A=b"}}),
          encode(Claim{"boot", {20, 300}, {21, 301}}),
          encode(ExitRecord{.verdict = ExitRecord::Verdict::failed, .exit_code = 3, .message = "checksum 1"})};
}

}  // namespace

std::vector<FuzzTarget> record_targets() {
  return {{"records",
           check_records<StoredId, StoredLogFile, StoredRead, LogEntry, VersionSet, JobRecord, Trigger, Cursor, Run,
                         Alert, Delivery, PartitionState, Slice, LogPlace, Partitioning, Backfill, RunWrites>,
           stored_records()},
          {"format_1", check_format_1, format_1_records()},
          {"shared_rows", check_shared_row, shared_rows()},
          {"reader-cursor", check_reader_cursor, reader_cursors()},
          {"shim-records", check_shim_record, shim_records()}};
}

}  // namespace tablecue::testing
