#include "storage/records/records.h"

#include "rules/chain/chain.h"
#include "rules/partition/partition.h"
#include "storage/records/codec.h"

namespace tablecue {
namespace codec {

#define TC_ENUM_LAYOUT(Type, last_value)           \
  template <>                                      \
  struct Layout<Type> {                            \
    static constexpr auto last = Type::last_value; \
  }

// The fields are members of `it`.
#define TC_LAYOUT(Type, ...)                                    \
  template <>                                                   \
  struct Layout<Type> {                                         \
    static void fields(auto& io, auto& it) { io(__VA_ARGS__); } \
  }

TC_ENUM_LAYOUT(Event, reset);
TC_ENUM_LAYOUT(Health, unreachable);
TC_ENUM_LAYOUT(Verdict, named);
TC_ENUM_LAYOUT(LogState::History, older);
TC_ENUM_LAYOUT(ReadMemory::Kind, passed_over);
TC_ENUM_LAYOUT(RunState, unknown);
TC_ENUM_LAYOUT(Period, month);
TC_ENUM_LAYOUT(Cause, fingerprint);
TC_ENUM_LAYOUT(Alert::Kind, no_partition);
TC_ENUM_LAYOUT(EngineTarget::Kind, kubernetes);

TC_LAYOUT(Moment, it.instant, it.wall);
TC_LAYOUT(JournalMark, it.writes, it.sequence, it.moment);
TC_LAYOUT(StoredId, it.stored_at, it.life, it.partitions);
TC_LAYOUT(Delivery, it.served);
TC_LAYOUT(Window, it.start, it.end);
TC_LAYOUT(Remote, it.id, it.link, it.trouble);
TC_LAYOUT(StoredLogFile, it.stored_at, it.memory.order, it.memory.life);
TC_LAYOUT(StoredRead, it.stored_at, it.memory.life, it.memory.kind, it.memory.partitions);
TC_LAYOUT(VersionSet::Span, it.first, it.last);
TC_LAYOUT(VersionSet, it.spans);
TC_LAYOUT(Position, it.life, it.version, it.id, it.sequence);
TC_LAYOUT(TableView, it.record, it.health, it.position, it.changed_at, it.commit_timestamp, it.cause, it.history);
TC_LAYOUT(Commit, it.event, it.version, it.id, it.data_change, it.operation, it.timestamp, it.partitions, it.table_id);
TC_LAYOUT(LogState, it.identity, it.cursor, it.history, it.history_until, it.named, it.was_found, it.is_prompted,
          it.is_failing, it.gap, it.gap_found);
TC_LAYOUT(Table, it.view, it.table_id, it.seen, it.archived_below, it.has_unnumbered, it.gap_since, it.far_behind,
          it.log);
TC_LAYOUT(LoggedCommit, it.commit, it.life, it.verdict);
TC_LAYOUT(LogRecord, it.sequence, it.received, it.source, it.commits);
TC_LAYOUT(LogEntry, it.table, it.record);
TC_LAYOUT(JobRecord, it.id, it.name, it.former_names, it.removed, it.paused);
TC_LAYOUT(Expected, it.since, it.is_late);
TC_LAYOUT(Cursor, it.joined, it.seen, it.done, it.opening, it.first_version, it.alerted, it.expectation);
TC_LAYOUT(Input, it.cursor);
TC_LAYOUT(Trigger, it.inputs, it.ready, it.last_fired, it.last_ended, it.expectation);
TC_LAYOUT(Partition, it.name, it.window);
TC_LAYOUT(Slice, it.life, it.version, it.is_whole, it.seconds, it.changed_at, it.is_pending);
TC_LAYOUT(PartitionState, it.partition, it.slices, it.pending_since, it.is_owed, it.ready, it.last_fired, it.last_ended,
          it.revision, it.run, it.run_state, it.stands_in_for_changes, it.unfinished, it.skipped);
TC_LAYOUT(LogPlace, it.read, it.life, it.has_data, it.has_values, it.earliest, it.unplaced, it.unplaced_at);
TC_LAYOUT(Partitioning, it.scheme, it.logs, it.period, it.first, it.last_skipped, it.skipped_at);
TC_LAYOUT(Backfill, it.id, it.job_id, it.job, it.request, it.runs);
TC_LAYOUT(Write, it.run, it.table, it.partition, it.after, it.ended, it.announcement, it.is_seen);
TC_LAYOUT(Writes, it.items, it.read);
TC_LAYOUT(CommandTarget, it.arguments, it.env, it.working_dir);
TC_LAYOUT(HttpTarget, it.url, it.headers, it.wait_for_callback);
TC_LAYOUT(EngineTarget, it.kind, it.url, it.settings, it.spec);
TC_LAYOUT(RunSpec, it.target, it.parameters, it.file_arrival, it.timeout, it.max_retries, it.retry_interval,
          it.idempotent);
TC_LAYOUT(Range, it.from, it.to, it.updated, it.commit_timestamp, it.is_iceberg);
TC_LAYOUT(Run, it.key, it.number, it.job_id, it.job, it.cause, it.partition, it.revision, it.tables, it.parameters,
          it.full, it.named_by_token, it.state, it.attempt, it.token_attempt, it.retries, it.unknown_retries,
          it.holds_slot, it.retry_at, it.cancel_requested, it.resolved, it.covered_by, it.spec, it.created_at,
          it.admitted_at, it.started_at, it.ended_at, it.exit_code, it.message, it.window, it.backfill, it.held,
          it.ignores_missing, it.is_repeat, it.remote);
TC_LAYOUT(Alert, it.number, it.kind, it.job, it.table, it.run, it.message, it.raised);

}  // namespace codec

template <class Record>
std::string encode(const Record& record) {
  codec::Encoder encoder;
  encoder(record);
  return encoder.take();
}

template <class Record>
Record decode(std::string_view bytes) {
  Record record;
  codec::Decoder decoder(bytes);
  decoder(record);
  decoder.expect_end();
  return record;
}

#define TC_RECORD(Type)                     \
  template std::string encode(const Type&); \
  template Type decode<Type>(std::string_view)

TC_RECORD(JournalMark);
TC_RECORD(StoredId);
TC_RECORD(StoredLogFile);
TC_RECORD(StoredRead);
TC_RECORD(LogEntry);
TC_RECORD(VersionSet);
TC_RECORD(JobRecord);
TC_RECORD(Trigger);
TC_RECORD(Run);
TC_RECORD(Alert);
TC_RECORD(Delivery);
TC_RECORD(PartitionState);
TC_RECORD(Partitioning);
TC_RECORD(Backfill);
TC_RECORD(Writes);

std::string encode_log_entry(const Table& table, const LogRecord& record) {
  codec::Encoder encoder;
  encoder(table, record);
  return encoder.take();
}

LogEntry decode_log_head(std::string_view bytes) {
  LogEntry entry;
  codec::Decoder decoder(bytes);
  decoder(entry.table, entry.record.sequence, entry.record.received);
  return entry;
}

}  // namespace tablecue
