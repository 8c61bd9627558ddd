#include "storage/maintenance/repair.h"

#include <map>

#include "storage/maintenance/copy.h"
#include "storage/maintenance/log_salvage.h"
#include "storage/maintenance/record_kinds.h"
#include "storage/maintenance/table_salvage.h"
#include "storage/migration/format_1.h"
#include "storage/records/keys.h"
#include "storage/store/database.h"
#include "storage/store/rocks.h"

namespace tablecue {
namespace {

namespace fs = std::filesystem;
using keys::Kind;

// More sequences than a daemon can use between two syncs of its high-water mark.
constexpr std::uint64_t sequence_margin = std::uint64_t{1} << 32;

// Where the launcher keeps the output of runs.
constexpr std::string_view output_folder = "logs";

bool is_readable_as(int format, std::string_view key, std::string_view value) {
  return format == data_format ? is_readable_record(key, value) : format_1::convert(key, value).has_value();
}

bool is_healthy(const DataDirectory& directory) try {
  verify_database(directory);
  bool healthy = directory.has_format();
  for_each_record(*open_read_only(database_options(nullptr), directory), "", directory.path(),
                  [&](auto key, auto value) { healthy = healthy && is_readable_as(directory.format(), key, value); });
  return healthy;
} catch (const StorageError&) {
  return false;
}

std::string time_of(const JournalMark& mark) {
  return mark.moment == Moment{} ? "the first start" : format_time(mark.moment.wall);
}

std::string describe(const TableLoss& loss) {
  if (!loss.from && !loss.to)
    return fmt::format("Table file {} {}. What it held cannot be known.", loss.file, loss.cause);
  return fmt::format("Table file {} {}. Records of these kinds may be lost or out of date: {}.", loss.file, loss.cause,
                     describe_records(loss.from.value_or(""), loss.to.value_or("\xff")));
}

// Fills a new database with what can be read of a damaged one.
class Salvage {
 public:
  Salvage(const DataDirectory& original, const DataDirectory& copy) : original_(original), copy_(copy) {}

  std::vector<std::string> run() && {
    take_tables();
    take_logs();
    keep_what_is_readable(original_.has_format() ? original_.format() : find_format());
    if (unreadable_ > 0) note("{} malformed record(s) were left out.", unreadable_);
    if (has_holes_ || unreadable_ > 0) forget_ids_of_lost_commits();
    rebuild_from_runs();
    finish();
    return std::move(findings_);
  }

 private:
  void take_tables() {
    const TableSalvage tables = salvage_tables(original_, copy_.path(), [&](auto key, auto value) {
      if (key == mark_key()) {
        kept_ = decode_mark(value);
      } else if (key != count_key()) {
        put(key, value);
      }
    });
    if (!tables.has_manifest) {
      note("The manifest is lost, so every table file present was read. Whether one is missing cannot be known.");
    }
    for (const TableLoss& loss : tables.losses) findings_.push_back(describe(loss));
    has_holes_ = !tables.has_manifest || !tables.losses.empty();
    has_table_losses_ = !tables.losses.empty();
  }

  // Stops at the first hole: what is kept is then a state that the daemon really was in.
  void take_logs() {
    const auto high_water = read_high_water(original_.high_water());
    newest_ = high_water && high_water->writes > kept_.writes ? *high_water : kept_;
    bool may_skip = has_table_losses_;  // The mark that the log follows may have gone with a table file.
    salvage_logs(original_.database(), [&](const LoggedWrite& write) {
      if (write.mark.writes > newest_.writes) newest_ = write.mark;
      if (write.mark.writes <= kept_.writes) return;
      const std::uint64_t skipped = write.mark.writes - kept_.writes - 1;
      if (!std::exchange(may_skip, false) && skipped > 0) return;
      if (skipped > 0) {
        note("Lost in part or whole: {} synced write(s) made between {} and {}.", skipped, time_of(kept_),
             time_of(write.mark));
      }
      for (const auto& [key, value] : write.batch.writes) value ? put(key, *value) : erase(key);
      kept_ = write.mark;
    });
    if (newest_.writes > kept_.writes) {
      note("{} {} synced write(s) of {}, made between {} and {}.",
           has_table_losses_ ? "Lost in part or whole: the last" : "Lost: the last", newest_.writes - kept_.writes,
           newest_.writes, time_of(kept_), time_of(newest_));
    } else if (high_water) {
      note("The log holds every synced write up to the high-water mark, at {}.", time_of(kept_));
    }
    if (!high_water) {
      note("The high-water file is lost, so whether any write followed the one at {} cannot be known.",
           time_of(newest_));
    }
  }

  // A record of one format hardly ever reads as one of the other.
  int find_format() {
    std::ptrdiff_t lead = 0;
    db_.each("", [&](auto key, auto value) {
      lead +=
          static_cast<int>(is_readable_as(data_format, key, value)) - static_cast<int>(is_readable_as(1, key, value));
    });
    const int format = lead < 0 ? 1 : data_format;
    findings_.insert(findings_.begin(),
                     fmt::format("The FORMAT file is lost. The records were read as format {}.", format));
    return format;
  }

  // Leaves them in the present format.
  void keep_what_is_readable(int format) {
    db_.each("", [&](auto key, auto value) {
      if (!is_readable_as(format, key, value)) {
        ++unreadable_;
        return erase(key);
      }
      if (format == data_format) return;
      const auto converted = format_1::convert(key, value);
      for (const Batch::Write& write : converted->writes) put(write.key, *write.value);
    });
  }

  // An id that outlived its commit would make a resend or a new reading a duplicate, and the commit would stay lost.
  void forget_ids_of_lost_commits() {
    std::map<TableName, Instant> last_received;
    each(Kind::log, [&](auto key, auto value) {
      last_received[keys::table_of(key)] = decode<LogHead>(value).record.received.instant;
    });
    const auto forget_if_later = [&](std::string_view key, Instant stored_at) {
      const auto last = last_received.find(keys::table_of(key));
      if (last == last_received.end() || stored_at > last->second) erase(key);
    };
    for (const Kind kind : {Kind::commit_id, Kind::notice}) {
      each(kind, [&](auto key, auto value) { forget_if_later(key, decode<StoredId>(value).stored_at); });
    }
    each(Kind::read, [&](auto key, auto value) { forget_if_later(key, decode<StoredRead>(value).stored_at); });
    each(Kind::log_file, [&](auto key, auto value) { forget_if_later(key, decode<StoredLogFile>(value).stored_at); });
  }

  // The indexes, and the record of a job that only its runs still name.
  void rebuild_from_runs() {
    for (const Kind index : {Kind::job_run, Kind::run_order, Kind::open_run}) {
      each(index, [&](auto key, auto) { erase(key); });
    }
    std::map<JobId, std::pair<Sequence, std::string>> newest_names;
    each(Kind::run, [&](auto, auto value) {
      const auto run = decode<Run>(value);
      put(keys::job_run(run.job_id, run.number), run.key.value);
      put(keys::run_order(run.number), run.key.value);
      if (!run.closed()) put(keys::open_run(run.number), run.key.value);
      auto& name = newest_names[run.job_id];
      name = std::max(name, {run.number, run.job});
    });
    for (const auto& [id, name] : newest_names) {
      if (!db_.has(keys::job(id)))
        put(keys::job(id), encode(JobRecord{.id = id, .name = name.second, .removed = true}));
    }
    // Its job starts afresh under a new id, and these cursors would hold back retention for ever.
    each(Kind::cursor, [&](auto key, auto) {
      if (!db_.has(keys::job(JobId{keys::first_number_of(key)}))) erase(key);
    });
  }

  void finish() {
    if (!db_.has(keys::secret())) put(keys::secret(), random_secret());
    // Should every mark be lost, the clock still outruns all sequences: no daemon averages one a microsecond.
    const auto now = std::chrono::floor<Duration>(std::chrono::system_clock::now()).time_since_epoch();
    const Sequence sequence{std::max<std::uint64_t>(newest_.sequence.value + sequence_margin, now.count())};
    rocksdb::WriteBatch batch;
    add_mark(batch, {1, sequence, newest_.moment});
    db_.write(batch);
    db_.flush();
  }

  void put(std::string_view key, std::string_view value) { db_.put(key, value); }
  void erase(std::string_view key) { db_.erase(key); }
  void each(Kind kind, const RecordVisitor& visit) { db_.each(keys::prefix(kind), visit); }

  template <class... Arguments>
  void note(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    findings_.push_back(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  const DataDirectory& original_;
  const DataDirectory& copy_;
  UnloggedDatabase db_{copy_.database(), copy_.path()};
  JournalMark kept_;    // The last write that the copy holds.
  JournalMark newest_;  // The last that is known to have been made.
  bool has_table_losses_{};
  bool has_holes_{};
  std::size_t unreadable_{};
  std::vector<std::string> findings_;
};

}  // namespace

std::optional<std::vector<std::string>> repair(const fs::path& data_dir, const fs::path& folder) {
  const DataDirectory original(data_dir, DataDirectory::Use::salvage);
  if (is_healthy(original)) return std::nullopt;
  std::vector<std::string> findings;
  make_copy(original, folder, [&](DataDirectory& copy) {
    findings = Salvage(original, copy).run();
    const fs::path output = original.path() / output_folder;
    try {
      if (fs::exists(output)) copy_folder_durably(output, copy.path() / output_folder);
    } catch (const fs::filesystem_error& error) {
      findings.push_back(fmt::format("Some output of runs could not be copied: {}.", error.what()));
    }
    seal_copy(copy, {}, "the data directory was repaired");
  });
  return findings;
}

}  // namespace tablecue
