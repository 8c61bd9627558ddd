#pragma once

// What a replay is fed.

#include <set>

#include "rules/definition/spec.h"
#include "rules/table/notice.h"
#include "storage/records/journal.h"

namespace tablecue {

// What one request, or one reading of its log, brought to one table.
struct Arrival {
  WallTime at{};
  std::string source{};  // Empty if it counts whatever sender the table listens to.
  std::vector<Notice> notices{};
};

struct History {
  std::vector<Notice> before{};       // How the tables stood at first. It starts nothing.
  std::vector<Arrival> arrivals{};    // Oldest first.
  std::set<TableName> read_tables{};  // Their commits were read from their own logs.
  std::size_t commits{};              // Among the arrivals.

  // Leaves out the later arrivals.
  void end_at(WallTime time);
};

// What the tables of `config` have received from `since` on. Commits that jobs announced are left out, since the
// replayed jobs announce their own. Throws a Refusal past `max_items` commits and partitions.
History stored_history(const Reader& reader, const Config& config, WallTime since, std::size_t max_items);

// The same of commits that all have a timestamp, in any order.
History history_of(std::vector<Notice> notices, const Config& config, WallTime since);

}  // namespace tablecue
