#include "rules/table/reading.h"

#include <algorithm>

#include "base/text.h"
#include "rules/run/keys.h"

namespace tablecue {
namespace {

using History = LogState::History;
using Kind = ReadMemory::Kind;
using Status = Reading::Status;

std::string name_of_version(Version version) { return fmt::format("v{}", version); }

std::string name_of_commit(const Commit& commit) {
  return commit.version ? name_of_version(*commit.version) : name_of_id(commit.id);
}

bool has_commits(const Table& table) { return table.has_unnumbered || !table.seen.spans.empty(); }

// A read without a cursor shows the whole log again.
void begin_full_read(Table& table) {
  LogState& log = *table.log;
  log.cursor.clear();
  table.view.stated = {};
  const bool is_in_first_read = log.history == History::all;
  log.history = is_in_first_read || (!log.was_found && !has_commits(table)) ? History::all : History::older;
  log.history_until = table.view.commit_timestamp;
  // Only a table that has been read knows the files of that last instant by their ids.
  if (log.history_until && !log.was_found) *log.history_until += Duration(1);
}

// What readings and notices both do to a table.
class Change {
 protected:
  Change(Table& table, LogRecord& record, ReadArchive& archive) : table_(table), record_(record), archive_(archive) {}

  Life life() const { return table_.view.position.life; }
  LogState& log() { return *table_.log; }

  std::optional<Kind> kind_of(std::string_view name) const {
    const auto memory = archive_.read_memory(name);
    return memory && memory->life == life() ? std::optional(memory->kind) : std::nullopt;
  }

  void keep(Commit commit, Verdict verdict) { record_.commits.push_back({std::move(commit), life(), verdict}); }

  void move_to(const Commit& commit) {
    TableView& view = table_.view;
    if (commit.version) {
      view.position.version = *commit.version;
    } else {
      view.position.id = commit.id;
    }
    view.commit_timestamp = commit.timestamp.value_or(record_.received.wall);
    remember_files(commit.files, record_.sequence);
    mark_change();
  }

  void remember_files(const std::vector<DataFile>& files, Sequence sequence) {
    for (const DataFile& file : files) archive_.remember_file(life(), sequence, file);
  }

  void mark_change() {
    table_.view.position.sequence = record_.sequence;
    table_.view.changed_at = record_.received.instant;
    // History and a change in one record would read as history alone.
    if (table_.view.has_only_history()) table_.view.history.reset();
  }

  Table& table_;
  LogRecord& record_;
  ReadArchive& archive_;
};

class Prompts : Change {
 public:
  Prompts(Table& table, LogRecord& record, ReadArchive& archive) : Change(table, record, archive) {}

  void take(Notice notice, bool counts) {
    Commit& commit = notice.commit;
    const bool is_removal = notice.log_file && notice.log_file->removed;
    if (commit.event == Event::reset) {
      reset(std::move(commit));
    } else if (is_removal && (commit.version < table_.seen.highest() || table_.view.health == Health::dropped)) {
      ++result_.tally.ignored;  // A clean-up or a drop removes thousands.
    } else if (!commit.id.empty() && archive_.life_of_notice(name_of_id(commit.id))) {
      ++result_.tally.duplicates;
    } else {
      if (!commit.id.empty())
        archive_.remember_notice(name_of_id(commit.id), counts && !notice.is_hint ? life() : no_life);
      if (is_removal) commit.event = Event::drop;
      take_new(std::move(commit), notice.is_hint, counts);
    }
  }

  Prompted result() && { return std::move(result_); }

 private:
  // For a notice that is remembered, but names nothing.
  static constexpr Life no_life{~std::uint32_t{0}};

  void reset(Commit commit) {
    begin_life(table_, true, archive_);
    log() = {.identity = log().identity, .history = History::all, .was_found = log().was_found};
    ++result_.tally.accepted;
    keep(std::move(commit), Verdict::event);
  }

  void take_new(Commit commit, bool is_hint, bool counts) {
    const bool names_commit = !is_hint && commit.carries_data();
    const std::string name = name_of_commit(commit);
    const auto kind = names_commit ? kind_of(name) : std::nullopt;
    const bool is_read = commit.version ? table_.seen.contains(*commit.version) : kind.has_value();
    const bool is_repeat = names_commit && commit.version && archive_.life_of_notice(name) == life();
    ++(names_commit && (is_read || is_repeat) ? result_.tally.duplicates : result_.tally.accepted);
    if (names_commit && counts && commit.version && !is_read) archive_.remember_notice(name, life());

    if (!names_commit || !commit.version) {
      if (!is_read || !names_commit) result_.expected.id = names_commit ? commit.id : "";
    } else if (!is_read) {
      result_.expected.version = std::max(result_.expected.version, commit.version);
    }
    const Verdict verdict = kind && counts ? claim(commit, name, *kind) : Verdict::notice;
    if (kind == Kind::history && counts) claim_partitions(commit, name);
    keep(std::move(commit), verdict);
  }

  // A later run of the whole table holds all its history, but a run of one partition does not.
  void claim_partitions(const Commit& commit, const std::string& name) {
    std::vector<PartitionValues> partitions = archive_.read_memory(name)->partitions;
    if (partitions.empty()) return;
    archive_.remember_read(name, {life(), Kind::history});
    keep({.version = commit.version, .id = commit.id, .partitions = std::move(partitions)}, Verdict::more_partitions);
  }

  // The notice names a commit that has been read.
  Verdict claim(const Commit& commit, const std::string& name, Kind kind) {
    if (kind == Kind::passed_over) {
      archive_.remember_read(name, {life(), Kind::counted});
      move_to(commit);
      return Verdict::change;
    }
    // After any change, the next range holds the history anyway.
    if (kind != Kind::history || !table_.view.has_only_history()) return Verdict::notice;
    if (log().history == History::all) {
      if (!log().named || commit.version < log().named->version)
        log().named = Commit{.version = commit.version, .id = commit.id};
      return Verdict::notice;
    }
    mark_change();
    return Verdict::named;
  }

  Prompted result_;
};

class Application : Change {
 public:
  Application(Table& table, const TableSpec& spec, LogRecord& record, ReadArchive& archive)
      : Change(table, record, archive), spec_(spec) {}

  // Returns whether anything has changed.
  bool apply(Reading reading, bool has_lasted) {
    // A cursor alone is not worth a write: after a restart, the stored one leads to the same place.
    const auto state = [&] {
      return std::tuple(log().history, log().was_found, table_.view.health, table_.view.cause, life(), table_.table_id);
    };
    const auto before = state();
    const bool is_whole = reading.status == Status::ok && !reading.has_more;
    if (!reading.real_table_id.empty()) table_.table_id = reading.real_table_id;
    if (log().cursor.empty() && !reading.commits.empty()) recognise_log(reading, is_whole);
    if (reading.status == Status::ok || !reading.commits.empty()) log().was_found = true;
    is_gap_told_ = !reading.gap.empty();
    for (Commit& commit : reading.commits) commit.is_rest ? take_rest(std::move(commit)) : take(std::move(commit));
    if (is_gap_told_ && log().history != History::all) note_gap(reading.gap);
    remember_contents(reading);
    if (reading.loadable || same_rows_) remember_loadable(std::move(reading.loadable));
    // A first cursor is stored, since without it the log would have to be recognised again.
    const bool is_first_cursor = log().cursor.empty() && !reading.cursor.empty();
    if (reading.status == Status::ok || !reading.cursor.empty()) log().cursor = std::move(reading.cursor);

    if (is_whole || (reading.status == Status::missing && log().history == History::all)) end_full_read();
    if (!reading.state_problem.empty()) note_gap(reading.state_problem);
    if (is_whole || reading.status == Status::missing) log().is_prompted = false;
    // A table that is back stays marked until it has caught up, so that what gathered makes one run.
    if (reading.status != Status::ok || is_whole) set_health(reading.status, reading.cause, has_lasted);
    return is_first_cursor || has_remembered_ || !record_.commits.empty() || state() != before;
  }

 private:
  // With no cursor, the reader cannot tell whether this is the log that the table knows. If another were taken for it,
  // its commits would pass for duplicates.
  void recognise_log(const Reading& reading, bool is_whole) {
    const std::string& found = reading.commits.front().table_id;
    const std::string& known = table_.table_id;
    const auto is_own = [](const std::string& id) { return !id.empty() && !id.starts_with(derived_id_prefix); };
    const bool ids_tell = is_own(found) && is_own(known);
    const auto& newest = reading.commits.back().version;
    const bool is_shorter = is_whole && newest && *newest < table_.seen.highest();
    const bool follows_drop =
        table_.view.health == Health::dropped && known.empty() && !found.empty() && has_commits(table_);
    if ((ids_tell && found != known) || is_shorter || follows_drop) start_life();
    if (!found.empty()) table_.table_id = found;
  }

  void start_life() {
    // Health is the reading's to decide, once it is whole.
    const Health health = table_.view.health;
    std::string cause = table_.view.cause;
    begin_life(table_, false, archive_);
    table_.view.health = health;
    table_.view.cause = std::move(cause);
    if (log().history == History::older) log().history = History::none;
  }

  void take(Commit commit) {
    if (!commit.table_id.empty() && commit.table_id != table_.table_id) {
      const bool is_replaced = !table_.seen.spans.empty() && commit.version > table_.seen.highest();
      const std::uint32_t replaced_lives = is_replaced ? table_.view.replaced_lives + 1 : 0;
      if (!table_.table_id.empty()) {
        commit.is_replacement = is_replaced && !commit.data_change && table_.view.position.has_data();
        commit.data_change = commit.data_change || commit.is_replacement;
        start_life();
        table_.view.replaced_lives = replaced_lives;
      }
      table_.table_id = commit.table_id;
    }
    if (!(commit.version ? is_new_version(commit) : is_new_id(commit))) return;
    if (!commit.carries_data()) {
      remember(commit, Kind::counted);
      keep(std::move(commit), Verdict::event);
    } else if (log().history == History::all) {
      take_history(std::move(commit));
    } else if (is_older(commit)) {
      remember(commit, spec_.is_unordered() ? Kind::passed_over : Kind::counted);
      remember_files(commit.files, Sequence{});
      note_seen(commit);
    } else {
      if (commit.version && !table_.seen.spans.empty()) check_for_gap(commit);
      if (!commit.version) remember(commit, Kind::counted);
      note_seen(commit);
      commit.data_change ? move_to(commit) : note_same_rows(commit);
      const Verdict verdict = commit.data_change ? Verdict::change : Verdict::no_data;
      keep(std::move(commit), verdict);
    }
  }

  // It shares the fate of the commit that it belongs to.
  void take_rest(Commit commit) {
    const std::string name = name_of_commit(commit);
    const Position& position = table_.view.position;
    if (kind_of(name) == Kind::history && !was_noticed(commit)) {
      ReadMemory memory = *archive_.read_memory(name);
      std::ranges::move(commit.partitions, std::back_inserter(memory.partitions));
      archive_.remember_read(name, std::move(memory));
      has_remembered_ = true;
    } else if (commit.version ? commit.version == position.version : commit.id == position.id) {
      keep(std::move(commit), Verdict::more_partitions);
    }
  }

  void remember_contents(const Reading& reading) {
    for (const auto& [key, partition] : reading.partitions) archive_.remember_partition(key, partition);
    for (const std::string& id : reading.file_ids) archive_.remember_read(name_of_id(id), {life(), Kind::counted});
    remember_files(reading.old_files, Sequence{});
    if (reading.states_partitions) table_.view.stated = record_.sequence;
    has_remembered_ = has_remembered_ || !reading.partitions.empty() || !reading.file_ids.empty() ||
                      !reading.old_files.empty() || reading.states_partitions;
  }

  void note_same_rows(const Commit& commit) {
    same_rows_ = {table_.view.position, {.version = commit.version.value_or(no_version), .id = commit.id}};
  }

  void remember_loadable(std::optional<Loadable> found) {
    const Loadable stored = table_.view.tells_loadable ? archive_.loadable() : Loadable{};
    Loadable loadable = found ? *std::move(found) : stored;
    loadable.life = life();
    loadable.same_rows = same_rows_ && same_rows_->change.life == life() ? same_rows_ : stored.same_rows;
    // Until something is cleaned up, every version can be loaded.
    const bool says_nothing = !spec_.has_snapshots() && loadable.oldest == Version{0} && !loadable.same_rows;
    if (table_.view.tells_loadable ? loadable == stored : says_nothing) return;
    archive_.remember_loadable(loadable);
    table_.view.tells_loadable = has_remembered_ = true;
  }

  bool is_new_version(const Commit& commit) {
    if (*commit.version > table_.view.position.version && !table_.seen.contains(*commit.version)) return true;
    note_seen(commit);
    return false;
  }

  bool is_new_id(const Commit& commit) {
    if (kind_of(name_of_id(commit.id))) return false;
    // A notice may have brought it before the table was readable.
    const bool was_taken = log().history == History::older && archive_.life_of_id(commit.id) == life();
    if (was_taken) remember(commit, Kind::counted);
    return !was_taken;
  }

  // Versions say what is new. Without them only the time can.
  bool is_older(const Commit& commit) {
    const auto& until = log().history_until;
    if (log().history != History::older || !until || !commit.timestamp) return false;
    if (commit.version && table_.view.position.version != no_version) return false;
    if (spec_.is_unordered()) return *commit.timestamp < *until && !was_noticed(commit);
    return *commit.timestamp <= *until;
  }

  void take_history(Commit commit) {
    // Only a table that has data is compacted, and the commits that wrote it may be gone from the log.
    const bool implies_data = spec_.has_snapshots() && !table_.view.position.has_data();
    const bool has_data = commit.data_change || implies_data;
    if (has_data || !commit.version) remember(commit, commit.data_change ? Kind::history : Kind::counted);
    note_seen(commit);
    if (has_data) {
      move_to(commit);
      table_.view.history = table_.view.position;
    } else {
      note_same_rows(commit);
    }
    const bool is_named = commit.data_change && was_noticed(commit);
    if (is_named && !log().named) log().named = Commit{.version = commit.version, .id = commit.id};
    if (is_named && !commit.partitions.empty()) {
      keep(commit, Verdict::more_partitions);
    } else if (commit.data_change && !commit.partitions.empty()) {
      archive_.remember_read(name_of_commit(commit), {life(), Kind::history, commit.partitions});
    }
    keep(std::move(commit), Verdict::history);
  }

  // What a notice has named waits until here, so that its run covers the whole history.
  void end_full_read() {
    log().history = History::none;
    log().history_until.reset();
    if (auto named = std::exchange(log().named, std::nullopt)) {
      mark_change();
      keep(*std::move(named), Verdict::named);
    }
  }

  void check_for_gap(Commit& commit) {
    const std::int64_t last_seen = table_.seen.highest().value;
    if (commit.version->value - 1 <= last_seen || is_gap_told_) return;
    commit.data_change = true;
    note_gap(
        fmt::format("The log has no versions between {} and {}. They count as a change.", last_seen, *commit.version));
  }

  void note_gap(const std::string& sentence) {
    has_remembered_ = true;
    log().gap = valid_utf8(sentence);
    log().gap_found = record_.received.instant;
  }

  // A log is in order, so a version proves all before it.
  void note_seen(const Commit& commit) {
    if (!commit.version) {
      table_.has_unnumbered = true;
      return;
    }
    table_.seen.insert({Version{0}, *commit.version});
    table_.archived_below = Version{0};
    table_.gap_since.reset();
    table_.far_behind.reset();
  }

  // Every name by which a notice may call the commit.
  std::vector<std::string> names_of(const Commit& commit) const {
    if (commit.version) return {name_of_version(*commit.version)};
    std::vector<std::string> names{name_of_id(commit.id)};
    const std::string snapshot = spec_.has_snapshots() ? snapshot_of(commit.id) : "";
    if (!snapshot.empty()) names.push_back(name_of_id(snapshot));
    // A marker's id ends in "-" and its time, which no event knows.
    if (!spec_.marker.empty()) names.push_back(name_of_id(commit.id.substr(0, commit.id.rfind('-'))));
    return names;
  }

  bool was_noticed(const Commit& commit) const {
    return std::ranges::any_of(names_of(commit),
                               [&](const std::string& name) { return archive_.life_of_notice(name) == life(); });
  }

  void remember(const Commit& commit, Kind kind) {
    auto names = names_of(commit);
    if (kind == Kind::passed_over) names.resize(1);  // Another name may come to mean a later commit.
    for (const std::string& name : names) archive_.remember_read(name, {life(), kind});
    has_remembered_ = true;
  }

  void set_health(Status status, const std::string& cause, bool has_lasted) {
    TableView& view = table_.view;
    const bool is_failing = status == Status::failing;
    // The words of a failure differ from one try to the next, which is not worth a write.
    if (is_failing && (!has_lasted || (log().is_failing && view.health == Health::unreachable))) return;
    log().is_failing = is_failing;
    const bool is_awaited = spec_.allow_missing && !log().was_found && !has_commits(table_);
    if (status == Status::ok || (status == Status::missing && is_awaited)) {
      view.health = Health::ok;
      view.cause.clear();
    } else {
      view.health = status == Status::missing ? Health::dropped : Health::unreachable;
      view.cause = valid_utf8(cause);
    }
  }

  const TableSpec& spec_;
  bool has_remembered_{};
  bool is_gap_told_{};
  std::optional<SameRows> same_rows_;
};

}  // namespace

std::string name_of_id(std::string_view id) { return fmt::format("i{}", id); }

std::string log_identity(const TableSpec& spec) {
  const CatalogSpec none;
  const CatalogSpec& catalog = spec.catalog ? *spec.catalog : none;
  return digest_of({std::to_string(static_cast<int>(spec.format)), spec.location, spec.marker, catalog.url,
                    catalog.warehouse, spec.catalog_name});
}

bool follow_log(Table& table, const std::string& identity, bool is_new) {
  const bool awaits_history = table.log && !table.log->was_found && table.log->history == History::all;
  if (identity == (table.log ? table.log->identity : "") && !(is_new && awaits_history)) return false;
  if (!table.log) table.log.emplace();
  LogState& log = *table.log;
  log.identity = identity;
  table.view.tells_loadable = false;
  if (!identity.empty()) {
    begin_full_read(table);
    if (is_new && !log.was_found) {
      log.history = History::none;
      log.history_until.reset();
      // What senders told of it before it was found has started nothing, so it is read as news too.
      table.seen = {};
      table.view.position = {.life = table.view.position.life};
    }
    return true;
  }
  // No reading will lift the mark. Only a table that was there and has gone stays dropped.
  const bool was_dropped = table.view.health == Health::dropped && log.was_found;
  if (!table.view.cause.empty() && !was_dropped) {
    table.view.health = Health::ok;
    table.view.cause.clear();
  }
  table.view.stated = {};
  log = {.was_found = log.was_found};
  return true;
}

Prompted take_prompts(Table& table, std::vector<Notice> notices, std::string_view only_source, LogRecord& record,
                      ReadArchive& archive) {
  Prompts prompts(table, record, archive);
  const bool counts = only_source.empty() || only_source == record.source;
  for (Notice& notice : notices) prompts.take(std::move(notice), counts);
  if (!record.commits.empty()) {
    table.view.record = record.sequence;
    table.log->is_prompted = true;
  }
  return std::move(prompts).result();
}

Expectation still_expected(Expectation expected, const Table& table, const ReadArchive& archive) {
  if (expected.version && table.seen.contains(*expected.version)) expected.version.reset();
  if (expected.id && archive.read_memory(name_of_id(*expected.id))) expected.id.reset();
  return expected;
}

void take_reading(Table& table, const TableSpec& spec, Reading reading, bool has_lasted, LogRecord& record,
                  ReadArchive& archive) {
  const Sequence newest = table.view.record;
  const bool has_changed = Application(table, spec, record, archive).apply(std::move(reading), has_lasted);
  table.view.record = has_changed ? record.sequence : newest;
}

}  // namespace tablecue
