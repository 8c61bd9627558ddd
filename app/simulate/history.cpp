#include "app/simulate/history.h"

#include <algorithm>
#include <map>

#include "base/refusal.h"
#include "rules/table/reading.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

// Turns one table's stored records back into notices that have the same effect on a table that is not readable.
class Rewinder {
 public:
  Rewinder(TableName table, History& history) : table_(std::move(table)), history_(history) {}

  // For the last record before the replay.
  void begin_after(const Table& table) {
    const Position& position = table.view.position;
    life_ = position.life;
    if (position.has_data()) {
      Commit commit{.id = position.id, .table_id = table.table_id};
      if (position.version != no_version) commit.version = position.version;
      history_.before.push_back({table_, std::move(commit)});
    }
    follow_health(table.view.health, history_.before);
  }

  Arrival take(LogEntry entry) {
    LogRecord& record = entry.record;
    const bool is_read = is_readable(entry.table);
    if (is_read) history_.read_tables.insert(table_);
    Arrival arrival{record.received.wall, is_read ? "" : record.source};
    for (LoggedCommit& logged : record.commits) {
      const bool is_new_life = std::exchange(life_, logged.life).value_or(logged.life) != logged.life;
      if (is_new_life) add_event(Event::reset, arrival.notices);
      if (record.source == job_source || logged.verdict == Verdict::notice || logged.commit.event == Event::reset)
        continue;
      if (is_read) make_plain(logged);
      if (logged.verdict == Verdict::history && !has_begun_) {
        history_.before.push_back({table_, std::move(logged.commit)});
        continue;
      }
      if (logged.verdict == Verdict::history) logged.commit.data_change = false;
      if (logged.verdict != Verdict::more_partitions) ++history_.commits;
      has_begun_ = has_begun_ || !names_history(logged);
      arrival.notices.push_back({table_, std::move(logged.commit)});
    }
    // Only a reading changes a table's health without an event.
    if (!is_read && !arrival.notices.empty()) is_ok_ = entry.table.view.health == Health::ok;
    follow_health(entry.table.view.health, arrival.notices);
    return arrival;
  }

 private:
  static bool names_history(const LoggedCommit& logged) {
    return logged.verdict == Verdict::named || logged.verdict == Verdict::more_partitions;
  }

  // The reading has told lives apart already, and a file may come again under its old id in a new one.
  static void make_plain(LoggedCommit& logged) {
    Commit& commit = logged.commit;
    commit.table_id.clear();
    if (names_history(logged)) {
      // That made a change of a commit which the table has already, so it needs a name of its own.
      const std::string name = commit.version ? std::to_string(commit.version->value) : commit.id;
      const bool is_whole = logged.verdict == Verdict::named;
      commit = {.id = fmt::format("{} of the history{}", name, is_whole ? "" : ", by partition"),
                .partitions = is_whole ? std::vector<PartitionValues>() : std::move(commit.partitions)};
    }
    if (!commit.id.empty() && logged.life != Life{}) commit.id += fmt::format(" (life {})", logged.life);
  }

  void add_event(Event event, std::vector<Notice>& notices) {
    notices.push_back({table_, {.event = event}});
    is_ok_ = event != Event::access_lost;
    has_begun_ = has_begun_ || event == Event::reset;
  }

  void follow_health(Health health, std::vector<Notice>& notices) {
    if (is_ok_ != (health == Health::ok)) add_event(is_ok_ ? Event::access_lost : Event::access_restored, notices);
  }

  TableName table_;
  History& history_;
  std::optional<Life> life_;
  bool is_ok_{true};
  bool has_begun_{};  // History that is found after this cannot be moved before the replay.
};

std::size_t items_in(const LogRecord& record) {
  std::size_t items = 0;
  for (const LoggedCommit& logged : record.commits) items += std::max<std::size_t>(logged.commit.partitions.size(), 1);
  return std::max<std::size_t>(items, 1);
}

Refusal too_much_history(std::size_t max_items) {
  return {Refusal::Kind::too_large,
          fmt::format("there are more than {} commits and partitions to replay. Give a later `since`.", max_items)};
}

}  // namespace

void History::end_at(WallTime time) {
  for (; !arrivals.empty() && arrivals.back().at > time; arrivals.pop_back())
    commits -= std::min(commits, arrivals.back().notices.size());
}

History stored_history(const Reader& reader, const Config& config, WallTime since, std::size_t max_items) {
  History history;
  std::map<Sequence, Arrival> arrivals;
  std::size_t items = 0;
  for (const TableSpec& table : config.tables) {
    Rewinder rewinder(table.name, history);
    std::vector<LogEntry> newest_first;
    scan_log(reader, table.name, newest_sequence, Direction::older, [&](LogEntry entry) {
      if (entry.record.received.wall < since) {
        rewinder.begin_after(entry.table);
        return false;
      }
      if ((items += items_in(entry.record)) > max_items) throw too_much_history(max_items);
      newest_first.push_back(std::move(entry));
      return true;
    });
    for (; !newest_first.empty(); newest_first.pop_back()) {
      const Sequence sequence = newest_first.back().record.sequence;
      Arrival arrival = rewinder.take(std::move(newest_first.back()));
      if (!arrival.notices.empty()) arrivals.emplace(sequence, std::move(arrival));
    }
  }
  for (auto& [sequence, arrival] : arrivals) {
    // The wall clock may have been set back.
    if (!history.arrivals.empty()) arrival.at = std::max(arrival.at, history.arrivals.back().at);
    history.arrivals.push_back(std::move(arrival));
  }
  return history;
}

History history_of(std::vector<Notice> notices, const Config& config, WallTime since) {
  std::set<TableName> declared;
  for (const TableSpec& table : config.tables) declared.insert(table.name);
  std::set<TableName> announced;
  for (const auto& job : config.jobs) {
    for (const WrittenTable& table : job->writes) {
      if (job->announce_writes) announced.insert(table.name);
    }
  }
  std::ranges::stable_sort(notices, {}, [](const Notice& notice) { return notice.commit.timestamp; });
  History history;
  for (Notice& notice : notices) {
    // An announcement has its run's key for an id.
    const bool is_announcement = announced.contains(notice.table) && notice.commit.id.starts_with("tc-");
    if (is_announcement || !declared.contains(notice.table)) continue;
    if (const WallTime at = *notice.commit.timestamp; at < since) {
      history.before.push_back(std::move(notice));
    } else {
      history.arrivals.emplace_back(Arrival{at}).notices.push_back(std::move(notice));
      ++history.commits;
    }
  }
  return history;
}

}  // namespace tablecue
