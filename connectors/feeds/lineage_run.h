#pragma once

// What the events of one OpenLineage run add up to.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rules/table/notice.h"

namespace tablecue {

// Of the changes and partitions that are kept for one run.
constexpr std::size_t max_lineage_entries = 1000;

// One thing that a run does to a table.
struct LineageChange {
  TableName table{};
  Event event{};  // A commit, a create or a drop. The rest is for a commit.
  std::optional<Version> version{};
  bool data_change{true};
  std::string operation{};
  std::set<std::string> folders{};  // The `key=value` folders of each partition that it writes.
};

struct LineageRun {
  bool is_complete{};
  std::vector<LineageChange> changes{};

  // Adds the changes of one more event. They take the place of earlier ones that say the same less exactly.
  void add(std::vector<LineageChange> news);

  // Forgets the newest changes and partitions past max_lineage_entries. False if there were none.
  bool cut_to_limit();

  std::string encoded() const;
  static LineageRun decoded(std::string_view text);
};

}  // namespace tablecue
