#pragma once

// Which of a readable table's commits its own library can still load. A run names no others.

#include <optional>
#include <vector>

#include "rules/run/run.h"

namespace tablecue {

// A change, and the newest commit after it that left its rows as they were.
struct SameRows {
  Position change{};
  Position later{};

  bool operator==(const SameRows&) const = default;
};

struct Loadable {
  // Of a table with versions. Those before a vacuum may have lost their files.
  Version oldest{0};
  Version vacuumed{0};
  // Of a table with snapshots: the newest one, its parent, and so on until one has expired.
  std::vector<std::int64_t> ancestors{};
  // The table adds these two to what its reader says.
  Life life{};
  std::optional<SameRows> same_rows{};

  bool operator==(const Loadable&) const = default;
};

// An end that is gone becomes a commit with the same rows. A start from which the end cannot be reached becomes the
// table's beginning, so that the run covers the whole table.
Range loadable_range(Range range, const Loadable& loadable);

}  // namespace tablecue
