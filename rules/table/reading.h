#pragma once

// A readable table: its own log is the only truth, and a notice is a reason to read it.

#include <any>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rules/table/loadable.h"
#include "rules/table/table.h"

namespace tablecue {

// One of a readable table's present partitions.
struct KnownPartition {
  // The sum of its files' hashes, by which two states are compared. Zero once it has no files.
  std::uint64_t digest{};
  PartitionValues values{};
};

// By keys that the reader makes.
using KnownPartitions = std::map<std::string, KnownPartition>;

// What one read of a table's log gave.
struct Reading {
  enum class Status {
    ok,
    missing,     // The store or catalog answered, and the table is not there.
    forbidden,   // It answered that we may not look.
    failing,     // No answer, or one that may well be different in a moment.
    damaged,     // A file or a reply makes no sense.
    unsupported  // The table needs a feature of its format that is not read.
  };

  Status status{};
  std::string cause{};  // A phrase for the operator, unless ok. It holds no secret.

  // What came after the cursor, oldest first. A reading that stops at a fault still gives what lay before it.
  // Delta commits have a version; Iceberg's and files' have an id, the same whenever they are read. Each has the
  // table_id if the format has one, so a table that was made again is told by that.
  std::vector<Commit> commits{};
  std::string cursor{};  // Small. To be stored together with the commits.
  bool has_more{};       // The reading was cut short at its size limit: read again at once.
  // What is known to be missing from `commits`, as a sentence; or empty. A gap comes with a commit that changes data.
  std::string gap{};
  std::string state_problem{};  // Why the table's present partitions are not known, as a sentence; or empty.
  bool read_again{};            // It is whole, but has left what came while it ran to the next one.

  // To be remembered with the commits, for later readings to ask.
  KnownPartitions partitions{};         // Those that have changed.
  bool states_partitions{};             // With this reading, all that are present have been given.
  std::vector<std::string> file_ids{};  // Of files that are no commits, such as those under a marker.
  std::vector<DataFile> old_files{};    // Files that were read before their paths were kept.
  std::optional<Loadable> loadable{};
  // The table's own id, which takes the place of a made-up one and begins no life. It comes before any commit.
  std::string real_table_id{};

  std::optional<std::vector<std::string>> columns{};  // From a check: what a job can partition by, if that is known.
  std::any carried{};  // With has_more: spares the next reading a listing or a parse. It is not stored.
};

// What a table remembers of earlier readings. Safe from any thread.
class KnownTable {
 public:
  virtual ~KnownTable() = default;

  // Whether this life has had a commit or a file with the id. Plain files need it, as a listing has no order in time.
  virtual bool has_id(std::string_view id) const = 0;
  virtual std::uint64_t digest_of(const std::string& partition) const = 0;
  // The next few in order; none at the end.
  virtual KnownPartitions partitions_after(const std::string& partition) const = 0;
};

// Where a reading begins.
struct ReadStart {
  std::shared_ptr<const TableSpec> table{};
  std::string cursor{};                       // From the last reading that was stored; empty for a first read.
  std::shared_ptr<const KnownTable> known{};  // A check needs none.
  bool is_history{};                          // What a first read finds is no news, unless the table was missing.
  bool only_check{};                          // Find out the status and the columns, and give no commits.
  std::any carried{};
};

// Starts a table_id that a reader has made up, because the log does not show its own or has shown it before.
constexpr std::string_view derived_id_prefix = "derived-";

// What a table remembers of a commit that it has read.
struct ReadMemory {
  // Stored on disk: add at the end only.
  enum class Kind : std::uint8_t {
    counted,
    history,     // It is part of the position, but has started nothing.
    passed_over  // A file that was older than the table's last change when it was found. It lies in no range.
  };

  Life life{};
  Kind kind{};
  std::vector<PartitionValues> partitions{};  // Of history, until a notice has named it.
};

// A `name` is that of an id or of a version.
class ReadArchive : public TableArchive {
 public:
  // Kept for ever.
  virtual std::optional<ReadMemory> read_memory(std::string_view name) const = 0;
  virtual void remember_read(std::string_view name, ReadMemory memory) = 0;
  virtual void remember_partition(const std::string& key, const KnownPartition& partition) = 0;
  virtual Loadable loadable() const = 0;
  virtual void remember_loadable(const Loadable& loadable) = 0;

  // Kept for the retention time.
  virtual std::optional<Life> life_of_notice(std::string_view name) const = 0;
  virtual void remember_notice(std::string_view name, Life life) = 0;
};

std::string name_of_id(std::string_view id);

// Names the log that a table's definition points to. A cursor is good for one log only.
std::string log_identity(const TableSpec& spec);

// Makes the table follow the log with this identity, or none if it is empty. A table that `is_new` has no
// history. Returns whether the table must be stored.
bool follow_log(Table& table, const std::string& identity, bool is_new = false);

inline bool is_readable(const Table& table) { return table.log && !table.log->identity.empty(); }

// What a notice leads us to expect of the log.
struct Expectation {
  std::optional<Version> version{};
  std::optional<std::string> id{};  // An empty one is never found.

  bool empty() const { return !version && !id; }
};

struct Prompted {
  Tally tally{};
  Expectation expected{};
};

// As take_notices, for a readable table. The caller then has it read.
Prompted take_prompts(Table& table, std::vector<Notice> notices, std::string_view only_source, LogRecord& record,
                      ReadArchive& archive);

// What is left of the expectation, now that the table has been read.
Expectation still_expected(Expectation expected, const Table& table, const ReadArchive& archive);

// Applies a reading that began at the table's present cursor. `has_lasted` says that readings have been failing for
// too long. If `table.view.record` is this record's afterwards, the caller stores both with the archive's writes.
void take_reading(Table& table, const TableSpec& spec, Reading reading, bool has_lasted, LogRecord& record,
                  ReadArchive& archive);

}  // namespace tablecue
