#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace tablecue {

struct PatternStatus {
  std::string source{};
  std::vector<std::string> globs{};
  std::size_t tables{};                 // In the last whole listing,
  std::optional<WallTime> listed_at{};  // since the daemon started.
  std::string error{};                  // Of the last listing.
  std::vector<std::string> warnings{};
};

struct DiscoveryStatus {
  std::vector<PatternStatus> patterns{};
  std::vector<std::string> warnings{};  // Of templates.
};

}  // namespace tablecue
