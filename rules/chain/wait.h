#pragma once

#include <map>
#include <optional>

#include "base/names.h"
#include "base/time.h"
#include "rules/definition/spec.h"

namespace tablecue {

// One job's wait for those upstream of it to drain.
struct Wait {
  JobId job{};
  std::uint64_t serial{};
  std::string partition{};  // Empty for all.
  std::optional<Window> window{};
  Duration grace{};
  std::string series{};  // Empty for all.
  bool is_for_all{};     // Whatever the partition, since it reads a whole table.
  std::uint64_t via{};   // The waiter of the job that passes it on, if one does.
  auto operator<=>(const Wait&) const = default;
};

// A request to drain, or the answer.
struct WaitMessage {
  JobId to{};
  Wait wait{};
};

// A job with partitions that writes a table, and leaves it to others to tell of that.
struct Writer {
  JobId job{};
  Shared<PartitionSpec> partition_by{};
  bool operator==(const Writer&) const = default;
};

// A job's place among the others.
struct Neighbours {
  std::map<JobId, std::string> upstream{};
  std::multimap<JobId, TableName> required_from{};  // What each of them writes of the tables under `requires`.
  std::multimap<TableName, Writer> silent_writers{};
  Duration longest_grace{};              // Of the jobs downstream, however far.
  std::map<std::string, JobId> gates{};  // Those that it names under `passed`.
  bool is_gate{};                        // Another names it there.
  bool operator==(const Neighbours&) const = default;
};

}  // namespace tablecue
