#pragma once

// One entry for each parser of ours. Both the seeded suite and scripts/fuzz take their work from this table.

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tablecue::testing {

struct FuzzTarget {
  std::string name{};
  // Returns whether the parser took the input. Throws, or ends the process, if an invariant breaks.
  std::function<bool(std::string_view input)> check{};
  // Inputs that the parser takes.
  std::vector<std::string> corpus{};
  // In the seeded suite. Fewer for a slow check, such as one that goes through a file or a socket.
  unsigned mutations{3000};
};

std::span<const FuzzTarget> fuzz_targets();

}  // namespace tablecue::testing
