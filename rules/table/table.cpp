#include "rules/table/table.h"

#include <algorithm>
#include <array>

#include "base/seams.h"
#include "rules/calendar/calendar.h"
#include "rules/table/reading.h"

namespace tablecue {
namespace {

// Past this many spans the older half moves to the archive, so sparse versions cost no memory.
constexpr std::size_t max_spans = 32;
// The archive keeps versions in blocks of this many. Part of the stored format.
constexpr std::int64_t block_width = 4096;

// Reordering leaves gaps for a moment, and versions this near the position.
constexpr Duration gap_grace = std::chrono::seconds(10);
constexpr std::int64_t max_versions_behind = 100;
// How long a gap in a table's own log is shown.
constexpr Duration log_gap_shown = std::chrono::days(7);
// The clocks of one store's servers differ by less.
constexpr Duration store_clock_skew = std::chrono::minutes(1);

Version block_of(Version version) { return Version{version.value - (version.value % block_width)}; }

bool is_later(std::string_view order, std::string_view than) {
  return std::pair(order.size(), order) > std::pair(than.size(), than);
}

class Intake {
 public:
  Intake(Table& table, LogRecord& record, TableArchive& archive) : table_(table), record_(record), archive_(archive) {}

  void take(Notice notice, bool counts) {
    if (notice.is_hint || (notice.log_file && notice.log_file->removed && !counts)) {
      ++tally_.ignored;
    } else if (!counts) {
      accept(std::move(notice.commit), Verdict::other_source);
    } else if (notice.log_file) {
      take_log_file(std::move(notice.commit), *notice.log_file);
    } else {
      take_commit(std::move(notice.commit));
    }
  }

  const Tally& tally() const { return tally_; }

 private:
  Life life() const { return table_.view.position.life; }
  bool dropped() const { return table_.view.health == Health::dropped; }

  void take_commit(Commit commit) {
    if (const auto known = commit.id.empty() ? std::nullopt : archive_.life_of_id(commit.id)) {
      if (*known == life() && !commit.partitions.empty()) keep_new_partitions(commit);
      repeat(std::move(commit), *known == life());
      return;
    }
    const bool other_table = !commit.table_id.empty() && commit.table_id != table_.table_id;
    if (other_table && archive_.is_retired(commit.table_id)) {
      repeat(std::move(commit), false);
      return;
    }
    if ((other_table && !table_.table_id.empty()) || starts_over(commit)) {
      // After a reset, or a create under the same table_id, senders may well go on using it.
      begin_life(table_, commit.event == Event::reset || commit.table_id == table_.table_id, archive_);
    }
    const bool repeated = commit.carries_data() && commit.version && has_seen(*commit.version);
    // While the table is dropped, a known version may be the next life's, come early. Its resend must get through.
    if (!commit.id.empty() && !(repeated && dropped())) {
      archive_.remember_id(commit.id, life());
      if (!commit.partitions.empty()) keep_new_partitions(commit);
    }
    if (repeated && commit.event == Event::commit) {
      repeat(std::move(commit), true);
      return;
    }
    if (!commit.table_id.empty()) table_.table_id = commit.table_id;
    apply_event(commit.event);
    const Verdict verdict = commit.carries_data() && !repeated ? apply_data(commit) : Verdict::event;
    accept(std::move(commit), verdict);
  }

  // Without a version, only this memory tells a partition that a duplicate repeats from one that it adds.
  void keep_new_partitions(Commit& commit) {
    const std::vector<std::uint64_t> known = archive_.partitions_of_id(commit.id);
    std::vector<std::uint64_t> all = known;
    std::erase_if(commit.partitions, [&](const PartitionValues& partition) {
      const std::uint64_t fingerprint = fingerprint_of(partition);
      if (std::ranges::binary_search(known, fingerprint)) return true;
      all.push_back(fingerprint);
      return false;
    });
    if (all.size() == known.size()) return;
    std::ranges::sort(all);
    archive_.remember_partitions(commit.id, life(), std::move(all));
  }

  bool starts_over(const Commit& commit) const {
    if (commit.event == Event::reset) return true;
    if (!dropped()) return false;
    const bool from_dropped_table = !commit.table_id.empty() && commit.table_id == table_.table_id;
    return commit.event == Event::create ||
           (commit.event == Event::commit && commit.version == Version{0} && !from_dropped_table);
  }

  void take_log_file(Commit commit, const LogFileEvent& event) {
    const Version version = *commit.version;
    const auto known = event.order.empty() ? std::nullopt : archive_.log_file(version);
    if (known && !is_later(event.order, known->order)) {
      ++(event.removed && event.order != known->order ? tally_.ignored : tally_.duplicates);
      return;
    }
    if (event.removed) {
      const Life written_in = known ? known->life : life();
      remember_log_file(version, event, written_in);
      // Clean-up removes older files, and never the newest.
      if (dropped() || written_in != life() || version != table_.seen.highest()) {
        ++tally_.ignored;
        return;
      }
      commit.event = Event::drop;
      apply_event(commit.event);
      accept(std::move(commit), Verdict::event);
      return;
    }
    if (is_new_log(commit, known)) begin_life(table_, false, archive_);
    if (has_seen(version)) {
      if (!known) remember_log_file(version, event, life());
      repeat(std::move(commit), true);
      return;
    }
    remember_log_file(version, event, life());
    const Verdict verdict = apply_data(commit);
    accept(std::move(commit), verdict);
  }

  // Whether a file that was written after all we know of it belongs to a table that was made again.
  bool is_new_log(const Commit& commit, const std::optional<LogFileMemory>& known) const {
    const bool first = commit.version == Version{0};
    if (dropped()) return first || known;  // Any rewritten file will do: its event may overtake version 0's.
    if (!first) return false;
    if (known && known->life == life()) return true;
    // This life's version 0 was never reported, so only the time tells a latecomer from a new start.
    const auto& newest = table_.view.commit_timestamp;
    return commit.timestamp && newest && table_.seen.highest() > Version{0} &&
           *commit.timestamp > *newest + store_clock_skew;
  }

  void remember_log_file(Version version, const LogFileEvent& event, Life written_in) {
    if (!event.order.empty()) archive_.remember_log_file(version, {event.order, written_in});
  }

  void apply_event(Event event) {
    Health& health = table_.view.health;
    if (event == Event::drop) health = Health::dropped;
    if (event == Event::access_lost && health == Health::ok) health = Health::unreachable;
    if (event == Event::access_restored) health = Health::ok;
    if (health == Health::ok) table_.view.cause.clear();
  }

  Verdict apply_data(const Commit& commit) {
    Position& position = table_.view.position;
    if (commit.version) {
      note_seen(*commit.version);
      if (position.version.value - max_versions_behind > commit.version->value) table_.far_behind = commit.version;
    } else {
      table_.has_unnumbered = true;
    }
    if (!commit.data_change) return Verdict::no_data;
    if (!commit.version) {
      position.id = commit.id;
    } else if (*commit.version > position.version) {
      position.version = *commit.version;
      table_.far_behind.reset();
    } else {
      return Verdict::late;
    }
    if (commit.origin) note_backfill_change(*commit.origin);
    position.sequence = record_.sequence;
    for (const DataFile& file : commit.files) archive_.remember_file(life(), record_.sequence, file);
    table_.view.changed_at = record_.received.instant;
    table_.view.commit_timestamp = commit.timestamp.value_or(record_.received.wall);
    return Verdict::change;
  }

  void note_backfill_change(const Origin& origin) {
    Boxed<BackfillChanges>& changes = table_.view.backfill_changes;
    const Sequence before = table_.view.position.sequence;
    const bool goes_on = changes && changes->last == before && changes->origin == origin;
    changes = BackfillChanges{origin, goes_on ? changes->after : before, record_.sequence};
  }

  bool has_seen(Version version) const {
    if (version >= table_.archived_below) return table_.seen.contains(version);
    return archive_.old_versions(life(), block_of(version)).contains(version);
  }

  void note_seen(Version version) {
    if (version < table_.archived_below) {
      archive({version, version});
      return;
    }
    auto& spans = table_.seen.spans;
    table_.seen.insert({version, version});
    if (spans.size() > max_spans) {
      const auto kept = spans.end() - (max_spans / 2);
      std::for_each(spans.begin(), kept, [&](VersionSet::Span span) { archive(span); });
      table_.archived_below = kept->first;
      spans.erase(spans.begin(), kept);
    }
    if (spans.size() == 1) {
      table_.gap_since.reset();
    } else if (!table_.gap_since) {
      table_.gap_since = record_.received.instant;
    }
  }

  void archive(VersionSet::Span span) {
    while (true) {
      const Version block = block_of(span.first);
      const Version last = std::min(span.last, Version{block.value + (block_width - 1)});
      VersionSet versions = archive_.old_versions(life(), block);
      versions.insert({span.first, last});
      if (!TC_PLANTED("old-versions-forgotten")) archive_.save_old_versions(life(), block, versions);
      if (last == span.last) return;
      span.first = Version{last.value + 1};
    }
  }

  void accept(Commit commit, Verdict verdict) {
    ++tally_.accepted;
    record_.commits.push_back({std::move(commit), life(), verdict});
  }

  void repeat(Commit commit, bool from_this_life) {
    ++tally_.duplicates;
    if (from_this_life && !commit.partitions.empty()) {
      record_.commits.push_back({std::move(commit), life(), Verdict::more_partitions});
    }
  }

  Table& table_;
  LogRecord& record_;
  TableArchive& archive_;
  Tally tally_;
};

std::string describe_gaps(const VersionSet& seen) {
  constexpr std::size_t max_shown = 5;
  std::string text;
  for (std::size_t next = 1; next < seen.spans.size(); ++next) {
    if (next > max_shown) return text + " and more";
    const std::int64_t first = seen.spans[next - 1].last.value + 1;
    const std::int64_t last = seen.spans[next].first.value - 1;
    text += fmt::format("{}{}{}", next > 1 ? ", " : "", first, first == last ? "" : fmt::format(" to {}", last));
  }
  return text;
}

}  // namespace

std::string_view name_of(Health health) {
  constexpr std::array names{"ok", "dropped", "unreachable"};
  return names.at(static_cast<std::size_t>(health));
}

std::string_view name_of(Event event) {
  constexpr std::array names{"commit", "create", "drop", "access_lost", "access_restored", "reset"};
  return names.at(static_cast<std::size_t>(event));
}

std::optional<Version> LogRecord::lowest_data_version(Life life) const {
  std::optional<Version> lowest;
  for (const auto& [commit, commit_life, verdict] : commits) {
    const bool counts = verdict == Verdict::change || verdict == Verdict::late || verdict == Verdict::named;
    if (commit_life != life || !commit.version || !counts) continue;
    lowest = std::min(*commit.version, lowest.value_or(*commit.version));
  }
  return lowest;
}

Tally& Tally::operator+=(const Tally& other) {
  accepted += other.accepted;
  duplicates += other.duplicates;
  ignored += other.ignored;
  unwatched += other.unwatched;
  return *this;
}

Tally take_notices(Table& table, std::vector<Notice> notices, std::string_view only_source, LogRecord& record,
                   TableArchive& archive) {
  Intake intake(table, record, archive);
  record.commits.reserve(notices.size());
  const bool counts = only_source.empty() || only_source == record.source;
  for (Notice& notice : notices) {
    const bool by_operator = notice.commit.event == Event::reset;
    intake.take(std::move(notice), counts || by_operator);
  }
  if (!record.commits.empty()) table.view.record = record.sequence;
  return intake.tally();
}

void begin_life(Table& table, bool keep_table_id, TableArchive& archive) {
  Table next{.view = {.position = {.life = Life{table.view.position.life.value + 1}}}, .log = std::move(table.log)};
  if (keep_table_id) {
    next.table_id = table.table_id;
  } else if (!table.table_id.empty()) {
    archive.retire(table.table_id);
  }
  if (next.log) {
    next.log->gap.clear();
    next.log->named.reset();
  }
  table = std::move(next);
}

std::string describe_fault(const TableName& table, Health health, const std::string& cause) {
  return fmt::format("Table {} is {}{}{}.", table, health == Health::dropped ? "dropped" : "out of reach",
                     cause.empty() ? "" : ": ", cause);
}

std::vector<std::string> warnings_of(const Table& table, Instant now) {
  std::vector<std::string> warnings;
  if (is_readable(table)) {  // What senders lose or repeat does it no harm.
    if (!table.log->gap.empty() && now - table.log->gap_found < log_gap_shown) warnings.push_back(table.log->gap);
    return warnings;
  }
  if (table.gap_since && now - *table.gap_since >= gap_grace) {
    warnings.push_back(fmt::format("Missing versions: {}. Runs cover them all the same, but the sender loses notices.",
                                   describe_gaps(table.seen)));
  }
  if (table.far_behind) {
    warnings.push_back(
        fmt::format("Version {} arrived far below the table's position, {}, and started nothing. If the table was made "
                    "again, reset it.",
                    *table.far_behind, table.view.position.version));
  }
  if (table.has_unnumbered && !table.seen.spans.empty()) {
    warnings.emplace_back(
        "Commits come both with and without a version, so one write may count twice. Name the one sender that counts "
        "with `source`.");
  }
  return warnings;
}

}  // namespace tablecue
