#pragma once

// What the nodes of one scheduler share: a lease, the journal's groups as numbered rows, and a snapshot that lets old
// rows go. PostgreSQL stands behind it, and alone decides who leads.

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace tablecue {

// One unbroken holding of the lease. It is random, so a database that has lost writes cannot give one out twice.
struct Term {
  std::string value{};
  bool operator==(const Term&) const = default;
};

// Rows count from 1. A term writes each index once, so the two name a row and all that came before it.
struct RowId {
  std::uint64_t index{};
  Term term{};
  bool operator==(const RowId&) const = default;
};

// Each term opens with a row that has no data. Those are kept for ever, to tell which term wrote any index.
struct Row {
  RowId id{};
  std::string data{};
};

struct LogStatus {
  std::string cluster{};  // Given by whoever seeded it. Empty if nobody has.
  RowId last{};
  Term term_at_index{};  // Of the last row up to the index that was asked about.
  Term lease{};
  std::string holder{};
  bool is_expired{true};
  bool is_released{true};
  std::string restore_note{};  // Set if writes were lost, until a leader has paused the jobs.
};

struct SnapshotHead {
  std::string cluster{};
  RowId row{};
};

// Gives the next part, or nothing after the last.
using SnapshotParts = std::function<std::optional<std::string>()>;

// The call may or may not have had its effect.
class LogError : public std::runtime_error {
 public:
  explicit LogError(const std::string& message, bool is_mistake = false)
      : std::runtime_error(message), is_mistake_(is_mistake) {}

  // Whether the set-up is wrong, so that waiting will not help.
  bool is_mistake() const { return is_mistake_; }

 private:
  bool is_mistake_;
};

// For one thread at a time. Every call waits, and may throw a LogError; each is safe to make again.
class SharedLog {
 public:
  virtual ~SharedLog() = default;

  virtual LogStatus status(std::uint64_t index) = 0;

  // Succeeds if the lease has expired, was released, or is this node's.
  virtual bool take_lease(const std::string& node, const Term& term) = 0;
  // Nothing if the lease has another term, or the log has lost `last` (index 0 names none). Otherwise the restore note.
  virtual std::optional<std::string> renew_lease(const Term& term, const RowId& last) = 0;
  virtual void release_lease(const Term& term) = 0;
  // Whether the lease has this row's term, and the row is there.
  virtual bool holds(const RowId& last) = 0;

  // True once the row is committed. False if the lease has another term, `previous` is not in the log, or another
  // term has written the index.
  virtual bool append(const RowId& previous, const Row& row) = 0;
  // Some of those that are kept, in order. None if another term has written the index of `last`.
  virtual std::vector<Row> rows_after(const RowId& last) = 0;

  // Both replace the snapshot, whole or not at all. The first also drops the rows with data before the old one's.
  virtual void write_snapshot(const SnapshotHead& head, const SnapshotParts& parts) = 0;
  // This one adds rows without data, of which the last is the head's. False as for `append`.
  virtual bool seed(const SnapshotHead& head, const SnapshotParts& parts, const std::vector<RowId>& rows) = 0;
  virtual SnapshotHead read_snapshot(const std::function<void(std::string_view part)>& take) = 0;
  virtual bool is_snapshot_due() = 0;

  virtual void set_restore_note(const std::string& note) = 0;
  // Only if it still is that one.
  virtual void clear_restore_note(const Term& term, const std::string& note) = 0;

  // Word from a follower to the leader of one term. It may be lost, so its sender repeats it.
  virtual void report(const Term& term, const std::string& data) = 0;
  virtual std::vector<std::string> take_reports(const Term& term) = 0;
};

}  // namespace tablecue
