#pragma once

// What a table makes of the notices that it gets: duplicates, changes, drops and new lives.

#include <optional>
#include <string>
#include <vector>

#include "base/boxed.h"
#include "rules/run/run.h"
#include "rules/table/notice.h"
#include "rules/table/version_set.h"

namespace tablecue {

// Stored on disk: add at the end only.
enum class Health : std::uint8_t { ok, dropped, unreachable };
enum class Verdict : std::uint8_t {
  change,           // It moved the position.
  no_data,          // Maintenance.
  late,             // It changed data, but a higher version came first.
  event,            // Not a commit.
  other_source,     // The table listens to another sender.
  more_partitions,  // A duplicate, kept for the partitions that it names.
  notice,           // To a readable table: it prompted a reading.
  history,          // The first read at the log found it.
  named             // A notice that named a commit of the history, which made that a change.
};

std::string_view name_of(Health health);
std::string_view name_of(Event event);

// The changes in a row that one backfill has announced: those after one record, up to another.
struct BackfillChanges {
  Origin origin{};
  Sequence after{};
  Sequence last{};
};

// All that a trigger needs to know of a table.
struct TableView {
  Sequence record{};  // The newest record of the table's log.
  Health health{};
  Position position{};
  Instant changed_at{};
  std::optional<WallTime> commit_timestamp{};
  std::string cause{};        // Why a reading left it dropped or out of reach.
  Boxed<Position> history{};  // Where the first read at its log left it, in this life.
  Sequence stated{};          // The record since which its present partitions are known, if they are.
  bool tells_loadable{};      // Its reader has said which commits can be loaded.
  // How many lives before this one were in the same log: the table was replaced, not dropped.
  std::uint32_t replaced_lives{};
  Boxed<BackfillChanges> backfill_changes{};  // The newest.

  // Whether a partition's change in that life is still work to do.
  bool continues(Life life) const {
    return life <= position.life && position.life.value - life.value <= replaced_lives;
  }
  bool has_only_history() const { return history && history->sequence == position.sequence; }
  // The record of the newest change that may start a job.
  Sequence last_change() const { return has_only_history() ? Sequence{} : position.sequence; }
};

// How far a table has come in reading its own log.
struct LogState {
  // Which commits of a read that began without a cursor start nothing. Stored on disk: add at the end only.
  enum class History : std::uint8_t {
    none,
    all,
    older  // Those from before `history_until`: the table had a position already.
  };

  std::string identity{};  // See log_identity. Empty once the table has stopped being readable.
  std::string cursor{};
  History history{};
  std::optional<WallTime> history_until{};
  std::optional<Commit> named{};  // The first commit of the history that a notice has named, until the first read ends.
  bool was_found{};
  bool is_prompted{};  // A notice came, and no reading has succeeded since.
  bool is_failing{};   // The view's cause is that of failing readings.
  std::string gap{};
  Instant gap_found{};
  UnknownFields unknown{};
};

struct Table {
  TableView view{};
  std::string table_id{};
  VersionSet seen{};          // In this life, from `archived_below` up.
  Version archived_below{0};  // Lower versions are looked up in the archive, which keeps `seen` small.
  bool has_unnumbered{};
  std::optional<Instant> gap_since{};
  std::optional<Version> far_behind{};
  Boxed<LogState> log{};  // Null unless it is readable, or once was.
  UnknownFields unknown{};
};

struct LoggedCommit {
  Commit commit{};
  Life life{};
  Verdict verdict{};
};

// What one request brought to one table.
struct LogRecord {
  Sequence sequence{};
  Moment received{};
  std::string source{};
  std::vector<LoggedCommit> commits{};

  // The lowest version in `life` that changed data, late ones included.
  std::optional<Version> lowest_data_version(Life life) const;
};

// The last event that a store reported for one file of a Delta log.
struct LogFileMemory {
  std::string order{};
  Life life{};  // In which the file was written.
};

// What a table remembers outside memory. A read sees every earlier write.
class TableArchive {
 public:
  virtual ~TableArchive() = default;

  virtual std::optional<Life> life_of_id(std::string_view id) const = 0;
  virtual void remember_id(std::string_view id, Life life) = 0;

  // Fingerprints of the partitions that came with a remembered id, sorted.
  virtual std::vector<std::uint64_t> partitions_of_id(std::string_view id) const = 0;
  virtual void remember_partitions(std::string_view id, Life life, std::vector<std::uint64_t> partitions) = 0;

  virtual bool is_retired(std::string_view table_id) const = 0;
  virtual void retire(std::string_view table_id) = 0;

  virtual VersionSet old_versions(Life life, Version block) const = 0;
  virtual void save_old_versions(Life life, Version block, const VersionSet& versions) = 0;

  // Sequence 0 puts it before every commit.
  virtual void remember_file(Life life, Sequence sequence, const DataFile& file) = 0;

  virtual std::optional<LogFileMemory> log_file(Version version) const = 0;
  virtual void remember_log_file(Version version, const LogFileMemory& memory) = 0;
};

struct Tally {
  std::size_t accepted{};
  std::size_t duplicates{};
  std::size_t ignored{};
  std::size_t unwatched{};

  Tally& operator+=(const Tally& other);
};

// Takes one request's notices, in order. `record` comes with all but its commits; if it has any afterwards, the caller
// stores it together with `table` and the archive's writes. `only_source` is TableSpec::source.
Tally take_notices(Table& table, std::vector<Notice> notices, std::string_view only_source, LogRecord& record,
                   TableArchive& archive);

// Versions start over. A table_id that is not kept is retired.
void begin_life(Table& table, bool keep_table_id, TableArchive& archive);

// A sentence about a table that is dropped or out of reach.
std::string describe_fault(const TableName& table, Health health, const std::string& cause);
std::vector<std::string> warnings_of(const Table& table, Instant now);

}  // namespace tablecue
