#include "tests/simulation/simulated_log.h"

#include <algorithm>

#include "base/seams.h"

namespace tablecue::simulation {
namespace {

std::vector<std::string> all_parts(const SnapshotParts& parts) {
  std::vector<std::string> all;
  while (auto part = parts()) all.push_back(*std::move(part));
  return all;
}

}  // namespace

RowId LogTables::last_up_to(std::uint64_t index) const {
  const auto after = rows.upper_bound(index);
  return after == rows.begin() ? RowId{} : std::prev(after)->second.id;
}

void LogServer::land_a_late_statement() try {
  if (late.empty()) return;
  std::swap(late[dice.below(late.size())], late.back());
  const auto statement = std::move(late.back());
  late.pop_back();
  report.count(Fault::statement_landed_late);
  statement();
} catch (const LogError&) {
  return;  // Nobody waits for it.
}

template <class Statement>
auto SimulatedLog::call(const Statement& statement) {
  meanwhile_();
  if (server_.now < server_.away_until) throw LogError("away");
  shaky_calls_ -= shaky_calls_ > 0 ? 1 : 0;
  switch (server_.drops_calls ? server_.dice.below(shaky_calls_ > 0 ? 8 : 120) : SIZE_MAX) {
    case 0: throw LogError("lost");
    case 1: server_.late.emplace_back(statement); throw LogError("late");
    case 2:
      statement();
      server_.report.count(Fault::reply_lost);
      throw LogError("reply lost");
    default: break;
  }
  auto result = statement();
  meanwhile_();
  return result;
}

bool SimulatedLog::write_if(const std::function<bool()>& condition, const std::function<bool()>& write) {
  if (server_.dice.one_in(2)) return call([condition, write] { return condition() && write(); });
  return call(condition) && call(write);
}

LogStatus SimulatedLog::status(std::uint64_t index) {
  return call([this, index] {
    return LogStatus{.cluster = tables_.snapshot.cluster,
                     .last = tables_.last(),
                     .term_at_index = tables_.last_up_to(index).term,
                     .lease = tables_.lease,
                     .holder = tables_.holder,
                     .is_expired = server_.is_expired(),
                     .is_released = !tables_.expires_at,
                     .restore_note = tables_.restore_note};
  });
}

bool SimulatedLog::take_lease(const std::string& node, const Term& term) {
  // A takeover must stand several errors in a row.
  if (server_.dice.one_in(2)) shaky_calls_ = 12;
  return call([this, node, term] {
    if (tables_.holder != node && !server_.is_expired()) return false;
    tables_.holder = node;
    tables_.lease = term;
    tables_.expires_at = server_.now + lease_length;
    return true;
  });
}

std::optional<std::string> SimulatedLog::renew_lease(const Term& term, const RowId& last) {
  return call([this, term, last]() -> std::optional<std::string> {
    const auto is_of_term = [&](const auto& row) { return row.second.id.term == last.term; };
    const bool has_last =
        last.index == 0 || std::any_of(tables_.rows.lower_bound(last.index), tables_.rows.end(), is_of_term);
    if (tables_.lease != term || !tables_.expires_at || !has_last) return std::nullopt;
    tables_.expires_at = server_.now + lease_length;
    return tables_.restore_note;
  });
}

void SimulatedLog::release_lease(const Term& term) {
  call([this, term] {
    if (tables_.lease == term) tables_.expires_at.reset();
    return true;
  });
}

bool SimulatedLog::holds(const RowId& last) {
  return call([this, last] { return tables_.lease == last.term && tables_.has(last); });
}

bool SimulatedLog::append(const RowId& previous, const Row& row) {
  return write_if([this, previous, term = row.id.term] { return tables_.lease == term && tables_.has(previous); },
                  [this, row] {
                    const Row& stored = tables_.rows.emplace(row.id.index, row).first->second;
                    // This is a second guard against that fault, which alone would show nothing.
                    return stored.id == row.id && (stored.data == row.data || TC_PLANTED("term-opened-twice"));
                  });
}

std::vector<Row> SimulatedLog::rows_after(const RowId& last) {
  return call([this, last, limit = server_.dice.pick<std::size_t>({1, 5, 1000})] {
    std::vector<Row> rows;
    if (tables_.last_up_to(last.index).term != last.term) return rows;
    for (auto at = tables_.rows.upper_bound(last.index); at != tables_.rows.end() && rows.size() < limit; ++at)
      rows.push_back(at->second);
    return rows;
  });
}

void SimulatedLog::replace_snapshot(const SnapshotHead& head, const std::vector<std::string>& parts) {
  if (tables_.snapshot.row.index > head.row.index) throw LogError("a newer snapshot has that part");
  tables_.snapshot = head;
  tables_.parts = parts;
}

void SimulatedLog::write_snapshot(const SnapshotHead& head, const SnapshotParts& parts) {
  write_if([this, head] { return tables_.lease == head.row.term && tables_.has(head.row); },
           [this, head, all = all_parts(parts)] {
             const std::uint64_t kept = tables_.snapshot.row.index;
             replace_snapshot(head, all);
             const auto is_old = [&](const auto& row) { return row.first < kept && !row.second.data.empty(); };
             if (std::erase_if(tables_.rows, is_old) > 0) server_.report.count(Fault::rows_pruned);
             return true;
           });
}

// Its transaction locks the lease, so unlike an append it cannot land after a takeover.
bool SimulatedLog::seed(const SnapshotHead& head, const SnapshotParts& parts, const std::vector<RowId>& rows) {
  return call([this, head, rows, all = all_parts(parts)] {
    if (tables_.lease != head.row.term) return false;
    if (std::ranges::any_of(rows, [&](const RowId& row) { return tables_.rows.contains(row.index); }))
      throw LogError("another row has that index");
    replace_snapshot(head, all);
    for (const RowId& row : rows) tables_.rows[row.index] = {row};
    return true;
  });
}

SnapshotHead SimulatedLog::read_snapshot(const std::function<void(std::string_view)>& take) {
  const auto [head, parts] = call([this] { return std::pair(tables_.snapshot, tables_.parts); });
  if (head.cluster.empty()) throw LogError("there is no snapshot");
  for (const std::string& part : parts) take(part);
  call([] { return true; });  // The COMMIT.
  server_.report.count(Fault::replica_rebuilt);
  return head;
}

bool SimulatedLog::is_snapshot_due() {
  constexpr std::uint64_t rows_between_snapshots = 25;
  return call([this] { return tables_.last().index > tables_.snapshot.row.index + rows_between_snapshots; });
}

void SimulatedLog::set_restore_note(const std::string& note) {
  call([this, note] { return tables_.restore_note = note; });
}

void SimulatedLog::clear_restore_note(const Term& term, const std::string& note) {
  call([this, term, note] {
    if (tables_.lease == term && tables_.restore_note == note) tables_.restore_note.clear();
    return true;
  });
}

void SimulatedLog::report(const Term& term, const std::string& data) {
  call([this, report = std::pair(term, data)] {
    if (std::ranges::count(tables_.reports, report) == 0) tables_.reports.push_back(report);
    return true;
  });
}

std::vector<std::string> SimulatedLog::take_reports(const Term& term) {
  return call([this, term] {
    std::vector<std::string> reports;
    for (auto& [to, data] : std::exchange(tables_.reports, {})) {
      if (to == term) reports.push_back(std::move(data));
    }
    return reports;
  });
}

}  // namespace tablecue::simulation
