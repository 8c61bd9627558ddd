#include "storage/records/retention.h"

#include <algorithm>
#include <map>

#include "rules/chain/state.h"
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

  std::set<std::string> run() && {
    sweep_logs();
    sweep_stored<StoredId>(Kind::commit_id);
    sweep_stored<StoredId>(Kind::notice);
    sweep_stored<StoredText>(Kind::sender_memory);
    sweep_log_files();
    sweep_runs();
    sweep_backfills();
    sweep_alerts();
    sweep_audit();
    flush();
    return std::move(holders_);
  }

 private:
  // For each table that is needed, the last record that is not, and the job that needs the next. Cursors are read
  // before runs: a firing between the two reads then shows as both the old cursor and the new run, never as neither.
  std::map<TableName, std::pair<Sequence, JobId>> consumed() const {
    std::map<TableName, std::pair<Sequence, JobId>> floors;
    const auto hold = [&](const TableName& table, Sequence sequence, JobId job) {
      auto& floor = floors.try_emplace(table, sequence, job).first->second;
      floor = std::min(floor, {sequence, job});
    };
    scan(reader_, keys::prefix(Kind::cursor), [&](std::string_view key, std::string_view value) {
      const auto cursor = decode<Cursor>(value);
      if (cursor.joined) hold({std::string(keys::name_after_job(key))}, cursor.seen, {keys::first_number_of(key)});
      return true;
    });
    scan_runs(reader_, keys::prefix(Kind::open_run), Sequence{}, Direction::newer, [&](const Run& run) {
      if (run.partition) return true;  // It is rebuilt from its tables, whatever their logs hold.
      for (const auto& [table, range] : run.tables) {
        // Should the job come back to the table, the run itself has all that the next range needs.
        if (run.unfinished() || decode<Cursor>(reader_.get(keys::cursor(run.job_id, table)).value_or("")).joined)
          hold(table, range.from.sequence, run.job_id);
      }
      return true;
    });
    return floors;
  }

  void sweep_logs() {
    const auto floors = consumed();
    scan_tables(reader_, [&](const TableName& name, const Table& table) {
      const auto floor = floors.find(name);
      scan(reader_, keys::prefix(Kind::log, name), [&](std::string_view key, std::string_view value) {
        const RecordHead record = decode<LogHead>(value).record;
        if (record.sequence >= table.view.record || record.received.instant >= sweep_.cutoff) return false;
        if (floor == floors.end() || record.sequence <= floor->second.first) return erase(key);
        holders_.insert(decode<JobRecord>(reader_.get(keys::job(floor->second.second)).value_or("")).name);
        return false;
      });
      return going_;
    });
  }

  template <class Record>
  void sweep_stored(Kind kind) {
    scan(reader_, keys::prefix(kind), [&](std::string_view key, std::string_view value) {
      return decode<Record>(value).stored_at < sweep_.cutoff ? erase(key) : keep();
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

  // The backfills whose changes are on their way down a chain, and have no run yet. They are read in the order in
  // which a change travels, so that none slips between two reads.
  std::set<std::string> backfills_in_transit() const {
    std::set<std::string> ids;
    const auto note = [&](const Origin& origin) {
      for (const Claimant& claimant : origin.claimants) ids.insert(claimant.backfill);
      return true;
    };
    scan(reader_, keys::prefix(Kind::writes),
         [&](std::string_view, std::string_view value) { return note(decode<RunWrites>(value).origin); });
    const auto floors = consumed();
    scan_tables(reader_, [&](const TableName& name, const Table& table) {
      const auto floor = floors.find(name);
      if (floor == floors.end() || !table.view.backfill_changes) return true;
      scan_log(reader_, name, Sequence{floor->second.first.value + 1}, Direction::newer, [&](const LogEntry& entry) {
        for (const LoggedCommit& logged : entry.record.commits) {
          if (logged.commit.origin) note(*logged.commit.origin);
        }
        return entry.record.sequence < table.view.backfill_changes->last;
      });
      return true;
    });
    scan(reader_, keys::prefix(Kind::open_partition), [&](std::string_view key, std::string_view) {
      const auto state = reader_.get(keys::partition({keys::first_number_of(key)}, keys::name_after_job(key)));
      return note(decode<PartitionState>(state.value_or("")).origin);
    });
    return ids;
  }

  bool has_derived_run(const std::string& backfill) const {
    bool has_one = false;
    scan_runs(reader_, keys::derived_runs(backfill), Sequence{}, Direction::newer, [&](const Run&) {
      has_one = true;
      return false;
    });
    return has_one;
  }

  // One sweep after its last run, since that run's removal is not durable yet.
  void sweep_backfills() {
    std::vector<std::string> spent;
    scan(reader_, keys::prefix(Kind::backfill), [&](std::string_view, std::string_view value) {
      const auto is_kept = [&](const RunKey& run) { return reader_.get(keys::run(run)).has_value(); };
      const auto backfill = decode<Backfill>(value);
      const auto trigger = decode<Trigger>(reader_.get(keys::trigger(backfill.job_id)).value_or(""));
      if (trigger.unfinished_backfill != backfill.id && std::ranges::none_of(backfill.runs, is_kept))
        spent.push_back(backfill.id);
      return keep();
    });
    if (spent.empty()) return;
    const std::set<std::string> in_transit = backfills_in_transit();
    for (const std::string& id : spent) {
      if (in_transit.contains(id) || has_derived_run(id)) continue;
      scan(reader_, keys::derived_runs(id), [&](std::string_view derived, auto) { return erase(derived); });
      if (!going_) return;
      batch_.erase(keys::backfill_cancel(id));
      batch_.erase(keys::backfill_ranges(id));
      erase(keys::backfill(id));
    }
  }

  void sweep_alerts() {
    scan(reader_, keys::prefix(Kind::alert), [&](std::string_view key, std::string_view value) {
      const auto alert = decode<Alert>(value);
      if (alert.raised.instant >= sweep_.cutoff) return false;
      return reader_.get(keys::delivery(alert.number)) ? keep() : erase(key);
    });
  }

  void sweep_audit() {
    scan(reader_, keys::prefix(Kind::audit), [&](std::string_view key, std::string_view value) {
      return decode<AuditEntry>(value).at.instant < sweep_.cutoff && erase(key);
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
  std::set<std::string> holders_;
  std::size_t kept_{};
  bool going_{true};
};

}  // namespace

std::set<std::string> run_sweep(const Reader& reader, const Sweep& sweep) { return Sweeper(reader, sweep).run(); }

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
