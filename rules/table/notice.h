#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/names.h"
#include "base/time.h"

namespace tablecue {

// Stored on disk: add at the end only.
enum class Event : std::uint8_t { commit, create, drop, access_lost, access_restored, reset };

// Column to value. Numbers and booleans stand as their JSON text.
using PartitionValues = std::map<std::string, std::optional<std::string>>;

// What a sender says happened to a table.
struct Commit {
  Event event{};
  std::optional<Version> version{};
  std::string id{};  // Empty if there is none, as are the other strings.
  bool data_change{true};
  std::string operation{};
  std::optional<WallTime> timestamp{};
  std::vector<PartitionValues> partitions{};
  std::string table_id{};  // In lower case.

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
