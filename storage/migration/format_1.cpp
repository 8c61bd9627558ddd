#include "storage/migration/format_1.h"

#include <protozero/varint.hpp>

#include "rules/chain/state.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue::format_1 {
namespace {

template <class T>
struct Layout;

// Fields stand in order, with no tags. Numbers are variable-length, signed ones zigzagged; a string, list or map starts
// with its length, an optional with a flag, and a variant with its index.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  void expect_end() const { require(rest_.empty()); }

 private:
  static void require(bool condition) {
    if (!condition) throw protozero::exception();
  }

  std::uint64_t number(std::uint64_t max) {
    const char* at = rest_.data();
    const std::uint64_t value = protozero::decode_varint(&at, rest_.end());
    rest_ = {at, rest_.end()};
    require(value <= max);
    return value;
  }

  // Every item takes a byte at least, which bounds what a damaged length can make us allocate.
  std::size_t length() {
    const std::uint64_t value = number(rest_.size());
    require(value <= rest_.size());
    return value;
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(number(static_cast<std::uint64_t>(Layout<T>::last)));
    } else if constexpr (std::is_unsigned_v<T>) {
      value = static_cast<T>(number(std::numeric_limits<T>::max()));
    } else if constexpr (std::is_signed_v<T>) {
      value = protozero::decode_zigzag64(number(std::numeric_limits<std::uint64_t>::max()));
    } else {
      Layout<T>::fields(*this, value);
    }
  }

  void get(std::string& text) {
    const std::size_t size = length();
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }

  template <class Tag, class T>
  void get(Strong<Tag, T>& strong) {
    get(strong.value);
  }

  template <class Count, class Period>
  void get(std::chrono::duration<Count, Period>& duration) {
    duration = std::chrono::duration<Count, Period>(read<Count>());
  }

  template <class Epoch, class Length>
  void get(std::chrono::time_point<Epoch, Length>& time) {
    time = std::chrono::time_point<Epoch, Length>(read<Length>());
  }

  template <class T>
  void get(std::optional<T>& value) {
    if (read<bool>()) get(value.emplace());
  }

  template <class T>
  void get(Boxed<T>& value) {
    if (read<bool>()) get(value.emplace());
  }

  template <class T>
  void get(std::shared_ptr<const T>& value) {
    if (read<bool>()) value = std::make_shared<const T>(read<T>());
  }

  template <class T>
  void get(std::vector<T>& items) {
    for (std::size_t left = length(); left > 0; --left) get(items.emplace_back());
  }

  template <class Key, class T>
  void get(std::map<Key, T>& items) {
    for (std::size_t left = length(); left > 0; --left) {
      const auto [item, is_new] = items.try_emplace(read<Key>());
      require(is_new);
      get(item->second);
    }
  }

  template <class... Ts>
  void get(std::variant<Ts...>& value) {
    const std::uint64_t index = number(sizeof...(Ts) - 1);
    std::uint64_t at = 0;
    ((at++ == index ? get(value.template emplace<Ts>()) : void()), ...);
  }

  template <class T>
  T read() {
    T value{};
    get(value);
    return value;
  }

  std::string_view rest_;
};

// The records that format 2 has split, or whose flags it has replaced.
struct OldTrigger : Trigger {
  std::map<TableName, Cursor> cursors{};
};
struct OldPartitioning : Partitioning {
  std::map<TableName, LogPlace> logs{};
};
struct OldWrite : Write {
  RunKey run{};
  std::optional<Partition> partition{};
  std::optional<Instant> ended{};
};
struct OldWrites : WrittenLogs {
  std::vector<OldWrite> items{};
};
struct OldRun : Run {
  RunState old_state{};
  bool has_slot{};
  bool held{};
};

// These lists are frozen: they are what was released.
#define TC_OLD_ENUM(Type, last_value)              \
  template <>                                      \
  struct Layout<Type> {                            \
    static constexpr auto last = Type::last_value; \
  }
#define TC_OLD(Type, ...)                                          \
  template <>                                                      \
  struct Layout<Type> {                                            \
    static void fields(Decoder& in, Type& it) { in(__VA_ARGS__); } \
  }

TC_OLD_ENUM(Event, reset);
TC_OLD_ENUM(Health, unreachable);
TC_OLD_ENUM(Verdict, named);
TC_OLD_ENUM(LogState::History, older);
TC_OLD_ENUM(ReadMemory::Kind, passed_over);
TC_OLD_ENUM(RunState, unknown);
TC_OLD_ENUM(Period, week);  // Which stood for a month.
TC_OLD_ENUM(Cause, fingerprint);
TC_OLD_ENUM(Alert::Kind, no_partition);
TC_OLD_ENUM(EngineTarget::Kind, kubernetes);

TC_OLD(Moment, it.instant, it.wall);
TC_OLD(StoredId, it.stored_at, it.life, it.partitions);
TC_OLD(Delivery, it.served);
TC_OLD(Window, it.start, it.end);
TC_OLD(Remote, it.id, it.link, it.trouble);
TC_OLD(StoredLogFile, it.stored_at, it.memory.order, it.memory.life);
TC_OLD(StoredRead, it.stored_at, it.memory.life, it.memory.kind, it.memory.partitions);
TC_OLD(VersionSet::Span, it.first, it.last);
TC_OLD(VersionSet, it.spans);
TC_OLD(Position, it.life, it.version, it.id, it.sequence);
TC_OLD(TableView, it.record, it.health, it.position, it.changed_at, it.commit_timestamp, it.cause, it.history);
TC_OLD(Commit, it.event, it.version, it.id, it.data_change, it.operation, it.timestamp, it.partitions, it.table_id);
TC_OLD(LogState, it.identity, it.cursor, it.history, it.history_until, it.named, it.was_found, it.is_prompted,
       it.is_failing, it.gap, it.gap_found);
TC_OLD(Table, it.view, it.table_id, it.seen, it.archived_below, it.has_unnumbered, it.gap_since, it.far_behind, it.log);
TC_OLD(LoggedCommit, it.commit, it.life, it.verdict);
TC_OLD(LogRecord, it.sequence, it.received, it.source, it.commits);
TC_OLD(LogEntry, it.table, it.record);
TC_OLD(JobRecord, it.id, it.name, it.former_names, it.removed, it.paused);
TC_OLD(Expected, it.since, it.is_late);
TC_OLD(Cursor, it.joined, it.seen, it.done, it.opening, it.first_version, it.alerted, it.expectation);
TC_OLD(OldTrigger, it.cursors, it.ready, it.last_fired, it.last_ended, it.expectation);
TC_OLD(Partition, it.name, it.window);
TC_OLD(Slice, it.life, it.version, it.is_whole, it.seconds, it.changed_at, it.is_pending);
TC_OLD(PartitionState, it.partition, it.slices, it.pending_since, it.needs_run, it.ready, it.last_fired, it.last_ended,
       it.revision, it.run, it.run_state, it.stands_in_for_changes, it.unfinished, it.skipped);
TC_OLD(LogPlace, it.read, it.life, it.has_data, it.has_values, it.earliest, it.unplaced, it.unplaced_at);
TC_OLD(OldPartitioning, it.scheme, it.logs, it.period, it.first, it.last_skipped, it.skipped_at);
TC_OLD(Backfill, it.id, it.job_id, it.job, it.request, it.runs);
TC_OLD(OldWrite, it.run, it.table, it.partition, it.after, it.ended, it.announcement, it.is_seen);
TC_OLD(OldWrites, it.items, it.read);
TC_OLD(CommandTarget, it.arguments, it.env, it.working_dir);
TC_OLD(HttpTarget, it.url, it.headers, it.wait_for_callback);
TC_OLD(EngineTarget, it.kind, it.url, it.settings, it.spec);
TC_OLD(RunSpec, it.target, it.parameters, it.file_arrival, it.timeout, it.max_retries, it.retry_interval,
       it.idempotent);
TC_OLD(Range, it.from, it.to, it.updated, it.commit_timestamp, it.has_snapshots);
TC_OLD(OldRun, it.key, it.number, it.job_id, it.job, it.cause, it.partition, it.revision, it.tables.edit(),
       it.parameters, it.full, it.named_by_token, it.old_state, it.attempt, it.token_attempt, it.retries,
       it.unknown_retries, it.has_slot, it.retry_at, it.cancel_requested, it.resolved, it.covered_by, it.spec,
       it.created_at, it.admitted_at, it.started_at, it.ended_at, it.exit_code, it.message, it.window, it.backfill,
       it.held, it.ignores_missing, it.is_repeat, it.remote);
TC_OLD(Alert, it.number, it.kind, it.job, it.table, it.run, it.message, it.raised);

template <class Record>
Record read_old(std::string_view bytes) {
  Record record;
  Decoder in(bytes);
  in(record);
  in.expect_end();
  return record;
}

std::string convert_run(std::string_view value) {
  auto run = read_old<OldRun>(value);
  run.phase = phase_after(run.old_state);
  if (run.phase == Phase::queued && run.has_slot) run.phase = run.retry_at ? Phase::awaiting_retry : Phase::starting;
  if (run.phase == Phase::queued && run.held) {
    run.phase = Phase::held;
    run.message.clear();  // The first start finds out again what is missing.
  }
  return encode<Run>(run);
}

// Each returns the record that stays under the old key, and adds those that are split off.
std::string convert_trigger(JobId job, std::string_view value, Batch& batch) {
  const auto trigger = read_old<OldTrigger>(value);
  for (const auto& [table, cursor] : trigger.cursors) batch.put(keys::cursor(job, table), encode(cursor));
  return encode<Trigger>(trigger);
}

std::string convert_partitioning(JobId job, std::string_view value, Batch& batch) {
  auto partitioning = read_old<OldPartitioning>(value);
  if (partitioning.period == Period::week) partitioning.period = Period::month;
  for (const auto& [table, log] : partitioning.logs) batch.put(keys::log_place(job, table), encode(log));
  return encode<Partitioning>(partitioning);
}

std::string convert_partition(JobId job, std::string_view value, Batch& batch) {
  const auto state = read_old<PartitionState>(value);
  for (const auto& [table, slice] : state.slices)
    batch.put(keys::slice(job, state.partition.name, table), encode(slice));
  return encode(state);
}

std::string convert_writes(JobId job, std::string_view value, Batch& batch) {
  const auto old = read_old<OldWrites>(value);
  std::map<RunKey, RunWrites> runs;
  for (const OldWrite& write : old.items) {
    RunWrites& run = runs[write.run];
    run.partition = write.partition;
    run.ended = write.ended;
    run.tables.push_back(static_cast<const Write&>(write));
  }
  for (const auto& [key, run] : runs) batch.put(keys::writes(job, key), encode(run));
  return encode<WrittenLogs>(old);
}

std::string convert_value(std::string_view key, std::string_view value, Batch& batch) {
  using enum keys::Kind;
  const auto owner = [&] { return JobId{keys::first_number_of(key)}; };
  switch (static_cast<keys::Kind>(key.empty() ? '\0' : key.front())) {
    case alert: return encode(read_old<Alert>(value));
    case log: return encode(read_old<LogEntry>(value));
    case delivery: return encode(read_old<Delivery>(value));
    case read: return encode(read_old<StoredRead>(value));
    case log_file: return encode(read_old<StoredLogFile>(value));
    case notice:
    case commit_id: return encode(read_old<StoredId>(value));
    case job: return encode(read_old<JobRecord>(value));
    case backfill: return encode(read_old<Backfill>(value));
    case old_versions: return encode(read_old<VersionSet>(value));
    case run: return convert_run(value);
    case trigger: return convert_trigger(owner(), value, batch);
    case partitioning: return convert_partitioning(owner(), value, batch);
    case partition: return convert_partition(owner(), value, batch);
    case written_logs: return convert_writes(owner(), value, batch);
    case job_run:
    case meta:
    case run_order:
    case open_run:
    case open_partition:
    case retired: return std::string(value);
    default: throw protozero::exception();
  }
}

}  // namespace

std::optional<Batch> convert(std::string_view key, std::string_view value) try {
  Batch batch;
  std::string converted = convert_value(key, value, batch);
  batch.put(std::string(key), std::move(converted));
  return batch;
} catch (const protozero::exception&) {
  return std::nullopt;
} catch (const StorageError&) {
  return std::nullopt;
}

}  // namespace tablecue::format_1
