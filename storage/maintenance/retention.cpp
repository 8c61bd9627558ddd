#include "storage/maintenance/retention.h"

#include <algorithm>
#include <map>

#include "rules/partition/partition.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

using keys::Kind;

// Small enough that intake never waits long behind a sweep.
constexpr std::size_t keys_per_batch = 2000;

class Sweeper {
 public:
  Sweeper(const Reader& reader, const Sweep& sweep) : reader_(reader), sweep_(sweep) {}

  void run() {
    sweep_logs();
    sweep_ids(Kind::commit_id);
    sweep_ids(Kind::notice);
    sweep_log_files();
    sweep_runs();
    sweep_backfills();
    sweep_alerts();
    flush();
  }

 private:
  // For each table that is needed, the last record that is not. Triggers are read before runs: a firing between the
  // two reads then shows as both the old cursor and the new run, never as neither.
  std::map<TableName, Sequence> consumed() const {
    std::map<TableName, Sequence> floors;
    const auto hold = [&](const TableName& table, Sequence sequence) {
      Sequence& floor = floors.try_emplace(table, sequence).first->second;
      floor = std::min(floor, sequence);
    };
    scan(reader_, keys::prefix(Kind::trigger), [&](std::string_view, std::string_view value) {
      for (const auto& [table, input] : decode<Trigger>(value).inputs) {
        if (input.cursor.joined) hold(table, input.cursor.seen);
      }
      return true;
    });
    scan_runs(reader_, keys::prefix(Kind::open_run), Sequence{}, Direction::newer, [&](const Run& run) {
      if (run.partition) return true;  // It is rebuilt from its tables, whatever their logs hold.
      for (const auto& [table, range] : run.tables) hold(table, range.from.sequence);
      return true;
    });
    return floors;
  }

  void sweep_logs() {
    const auto floors = consumed();
    scan_tables(reader_, [&](const TableName& name, const Table& table) {
      Sequence last{table.view.record.value - 1};
      if (const auto floor = floors.find(name); floor != floors.end()) last = std::min(last, floor->second);
      scan(reader_, keys::prefix(Kind::log, name), [&](std::string_view key, std::string_view value) {
        const LogRecord record = decode_log_head(value).record;
        return record.sequence <= last && record.received.instant < sweep_.cutoff && erase(key);
      });
      return going_;
    });
  }

  void sweep_ids(Kind kind) {
    scan(reader_, keys::prefix(kind), [&](std::string_view key, std::string_view value) {
      return decode<StoredId>(value).stored_at < sweep_.cutoff ? erase(key) : keep();
    });
  }

  void sweep_log_files() {
    TableName table;
    std::vector<Version> versions;
    const auto hand_over = [&] {
      if (versions.empty()) return;
      sweep_.forget_log_files(table, std::exchange(versions, {}));
      flush();
    };
    scan(reader_, keys::prefix(Kind::log_file), [&](std::string_view key, std::string_view value) {
      if (decode<StoredLogFile>(value).stored_at >= sweep_.cutoff) return keep();
      TableName owner = keys::table_of(key);
      if (owner != table || versions.size() == keys_per_batch) hand_over();
      table = std::move(owner);
      versions.push_back(Version{static_cast<std::int64_t>(keys::last_number_of(key))});
      return going_;
    });
    hand_over();
  }

  void sweep_runs() {
    scan_runs(reader_, keys::prefix(Kind::run_order), Sequence{}, Direction::newer, [&](const Run& run) {
      if (!run.closed()) return keep();
      // A long run holds back those after it, by its own length at most, which saves reading them all.
      if (!going_ || run.ended_at->instant >= sweep_.cutoff) return false;
      sweep_.remove_output(run);
      batch_.erase(keys::job_run(run.job_id, run.number));
      batch_.erase(keys::run_order(run.number));
      return erase(keys::run(run.key));
    });
  }

  // One sweep after its last run, since that run's removal is not durable yet.
  void sweep_backfills() {
    scan(reader_, keys::prefix(Kind::backfill), [&](std::string_view key, std::string_view value) {
      const auto is_kept = [&](const RunKey& run) { return reader_.get(keys::run(run)).has_value(); };
      return std::ranges::any_of(decode<Backfill>(value).runs, is_kept) ? keep() : erase(key);
    });
  }

  void sweep_alerts() {
    scan(reader_, keys::prefix(Kind::alert), [&](std::string_view key, std::string_view value) {
      const auto alert = decode<Alert>(value);
      if (alert.raised.instant >= sweep_.cutoff) return false;
      return reader_.get(keys::delivery(alert.number)) ? keep() : erase(key);
    });
  }

  // Both return whether the sweep goes on.
  bool erase(std::string_view key) {
    batch_.erase(std::string(key));
    if (batch_.writes.size() >= keys_per_batch) flush();
    return going_;
  }
  bool keep() {
    constexpr std::size_t keys_between_checks = 100'000;
    if (++kept_ % keys_between_checks == 0) flush();
    return going_;
  }

  void flush() { going_ = going_ && sweep_.erase(std::exchange(batch_, {})); }

  const Reader& reader_;
  const Sweep& sweep_;
  Batch batch_;
  std::size_t kept_{};
  bool going_{true};
};

}  // namespace

void run_sweep(const Reader& reader, const Sweep& sweep) { Sweeper(reader, sweep).run(); }

Batch expired_log_files(const Journal& journal, const TableName& table, const std::vector<Version>& versions,
                        Instant cutoff) {
  Batch batch;
  for (const Version version : versions) {
    std::string key = keys::log_file(table, version);
    const auto bytes = journal.get_latest(key);
    if (bytes && decode<StoredLogFile>(*bytes).stored_at < cutoff) batch.erase(std::move(key));
  }
  return batch;
}

}  // namespace tablecue
