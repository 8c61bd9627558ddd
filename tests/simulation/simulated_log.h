#pragma once

// PostgreSQL as storage/postgres/postgres_log.cpp uses it, statement for statement, behind a bad network.

#include <map>

#include "base/time.h"
#include "storage/replica/shared_log.h"
#include "tests/simulation/faults.h"

namespace tablecue::simulation {

constexpr Duration lease_length = std::chrono::seconds(5);

struct LogTables {
  std::string holder{};
  Term lease{};
  std::optional<Duration> expires_at{};
  std::string restore_note{};
  std::map<std::uint64_t, Row> rows{};
  SnapshotHead snapshot{};
  std::vector<std::string> parts{};
  std::vector<std::pair<Term, std::string>> reports{};

  RowId last_up_to(std::uint64_t index) const;
  RowId last() const { return last_up_to(UINT64_MAX); }
  bool has(const RowId& row) const { return last_up_to(row.index) == row; }
};

struct LogServer {
  const Duration& now;
  Dice& dice;
  Report& report;
  LogTables tables{};
  Duration away_until{};
  bool drops_calls{true};
  std::vector<std::function<void()>> late{};  // Statements that their callers have given up on.

  bool is_expired() const { return !tables.expires_at || *tables.expires_at < now; }
  void land_a_late_statement();
};

// One node's connection. `meanwhile` is called wherever the node waits for the server.
class SimulatedLog final : public SharedLog {
 public:
  SimulatedLog(LogServer& server, std::function<void()> meanwhile)
      : server_(server), tables_(server.tables), meanwhile_(std::move(meanwhile)) {}

  LogStatus status(std::uint64_t index) override;
  bool take_lease(const std::string& node, const Term& term) override;
  std::optional<std::string> renew_lease(const Term& term, const RowId& last) override;
  void release_lease(const Term& term) override;
  bool holds(const RowId& last) override;
  bool append(const RowId& previous, const Row& row) override;
  std::vector<Row> rows_after(const RowId& last) override;
  void write_snapshot(const SnapshotHead& head, const SnapshotParts& parts) override;
  bool seed(const SnapshotHead& head, const SnapshotParts& parts, const std::vector<RowId>& rows) override;
  SnapshotHead read_snapshot(const std::function<void(std::string_view part)>& take) override;
  bool is_snapshot_due() override;
  void set_restore_note(const std::string& note) override;
  void clear_restore_note(const Term& term, const std::string& note) override;
  void report(const Term& term, const std::string& data) override;
  std::vector<std::string> take_reports(const Term& term) override;

 private:
  // It may be lost, lose its reply, or land late, so it must own what it uses.
  template <class Statement>
  auto call(const Statement& statement);
  // The condition takes no lock, so it may no longer hold when the write commits.
  bool write_if(const std::function<bool()>& condition, const std::function<bool()>& write);
  void replace_snapshot(const SnapshotHead& head, const std::vector<std::string>& parts);

  LogServer& server_;
  LogTables& tables_;
  std::function<void()> meanwhile_;
  int shaky_calls_{};
};

}  // namespace tablecue::simulation
