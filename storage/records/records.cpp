#include "storage/records/records.h"

#include "rules/chain/state.h"
#include "rules/trigger/sleep.h"
#include "storage/records/codec.h"
#include "storage/records/journal.h"

namespace tablecue {
namespace codec {

using AlertKind = Alert::Kind;
using EngineKind = EngineTarget::Kind;
using Gap = Missing::Gap;
using HistoryKind = LogState::History;
using ReadKind = ReadMemory::Kind;
using VersionSpan = VersionSet::Span;

#define TC_ENUM(Type, last_value)                     \
  template <>                                         \
  struct Layout<Type> {                               \
    static constexpr std::uint64_t last = last_value; \
  };
#define TC_MESSAGE(Type, ...)                                  \
  template <>                                                  \
  struct Layout<Type> {                                        \
    static void fields(auto&& field, auto& it) { __VA_ARGS__ } \
  };
#include "layouts.inc"

}  // namespace codec

namespace {

constexpr std::size_t usual_record_bytes = 184;

StorageError malformed_record() { return StorageError("a stored record is malformed"); }

template <class Write>
std::string encode_with(Write write) {
  std::string bytes;
  bytes.reserve(usual_record_bytes);
  protozero::pbf_writer out(bytes);
  write(codec::Encoder(out, bytes));
  return bytes;
}

}  // namespace

template <class Record>
std::string encode(const Record& record) {
  return encode_with([&](codec::Encoder encoder) { encoder.message(record); });
}

template <class Record>
Record decode(std::string_view bytes) try {
  Record record;
  codec::Decoder(bytes).message(record);
  return record;
} catch (const protozero::exception&) {
  throw malformed_record();
}

#define TC_RECORD(Type)                     \
  template std::string encode(const Type&); \
  template Type decode<Type>(std::string_view)

TC_RECORD(Alert);
TC_RECORD(AppliedFiles);
TC_RECORD(AuditEntry);
TC_RECORD(Backfill);
TC_RECORD(BackfillCancel);
TC_RECORD(BackfillRanges);
TC_RECORD(CommandReport);
TC_RECORD(Cursor);
TC_RECORD(DataFile);
TC_RECORD(Definition);
TC_RECORD(StoredText);
TC_RECORD(Delivery);
TC_RECORD(JobRecord);
TC_RECORD(KnownPartition);
TC_RECORD(Loadable);
TC_RECORD(Pass);
TC_RECORD(LogEntry);
TC_RECORD(LogPlace);
TC_RECORD(Partitioning);
TC_RECORD(PartitionState);
TC_RECORD(ReplicaPosition);
TC_RECORD(Run);
TC_RECORD(RunWrites);
TC_RECORD(Series);
TC_RECORD(SleepingJob);
TC_RECORD(Slice);
TC_RECORD(StoredId);
TC_RECORD(StoredLogFile);
TC_RECORD(StoredRead);
TC_RECORD(Trigger);
TC_RECORD(VersionSet);
TC_RECORD(WrittenLogs);
template LogHead decode<LogHead>(std::string_view);

std::string encode_log_entry(const Table& table, const LogRecord& record) {
  const struct {
    const Table& table;
    const LogRecord& record;
  } entry{table, record};
  return encode_with([&](codec::Encoder encoder) { codec::Layout<LogEntry>::fields(encoder, entry); });
}

std::string encode_mark(const JournalMark& mark) {
  std::string bytes;
  for (const std::uint64_t number :
       {mark.writes, mark.sequence.value, protozero::encode_zigzag64(mark.moment.instant.time_since_epoch().count()),
        protozero::encode_zigzag64(mark.moment.wall.time_since_epoch().count())}) {
    protozero::add_varint_to_buffer(&bytes, number);
  }
  return bytes;
}

JournalMark decode_mark(std::string_view bytes) try {
  const char* at = bytes.data();
  const auto number = [&] { return protozero::decode_varint(&at, bytes.end()); };
  const auto time = [&] { return Duration(protozero::decode_zigzag64(number())); };
  return {number(), {number()}, {Instant(time()), WallTime(time())}};
} catch (const protozero::exception&) {
  throw malformed_record();
}

}  // namespace tablecue
