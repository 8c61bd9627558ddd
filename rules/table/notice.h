#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/boxed.h"
#include "base/names.h"
#include "base/time.h"
#include "rules/run/origin.h"

namespace tablecue {

// Stored on disk: add at the end only.
enum class Event : std::uint8_t { commit, create, drop, access_lost, access_restored, reset };

// Column to value. Numbers and booleans stand as their JSON text.
using PartitionValues = std::map<std::string, std::optional<std::string>>;

// How Hive and Spark write a null in a folder's name.
constexpr std::string_view hive_null = "__HIVE_DEFAULT_PARTITION__";

// Starts the name of a column that stands for another: the source of an Iceberg partition field, or a field that
// another spec has made of that source. A job may go by it, and the API does not show it.
constexpr char alias_mark = '\x1f';

struct DataFile {
  std::string path{};  // Relative to its table's location.
  std::optional<std::uint64_t> size{};
};

// What a sender says happened to a table.
struct Commit {
  Event event{};
  std::optional<Version> version{};
  std::string id{};  // Empty if there is none, as are the other strings.
  bool data_change{true};
  std::string operation{};
  std::optional<WallTime> timestamp{};
  std::vector<PartitionValues> partitions{};
  std::string table_id{};         // In lower case.
  std::vector<DataFile> files{};  // Of a files table.

  Boxed<Origin> origin{};  // Of an announcement, if a backfill is behind it.

  // Only a reader sets these.
  std::string partition_problem{};  // Why it may change partitions that it does not name, as a clause.
  bool is_rest{};                   // It only names more partitions of the commit before it.
  bool is_replacement{};            // It moves no row, but stands for the changes of the life that it ends.
  bool precedes_state{};            // It is history, and the table's state will tell which partitions are left.

  // A create with a version is the table's first commit too.
  bool carries_data() const { return event == Event::commit || (event == Event::create && version); }
};

// An object store's word on the file _delta_log/N.json, where N is the commit's version.
struct LogFileEvent {
  bool removed{};
  // Orders the events of one file: upper-case hexadecimal without leading zeros. Empty if the store gave no order.
  std::string order{};
};

struct Notice {
  TableName table{};
  Commit commit{};
  std::optional<LogFileEvent> log_file{};
  // It says only that something may have happened: a readable table reads its log, and any other ignores it.
  bool is_hint{};
};

}  // namespace tablecue
