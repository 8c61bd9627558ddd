#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <fnmatch.h>

namespace tablecue {

// For names, in which a * matches dots and slashes too.
inline bool matches_any_glob(const std::vector<std::string>& globs, const std::string& name) {
  return std::ranges::any_of(
      globs, [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), FNM_NOESCAPE) == 0; });
}

}  // namespace tablecue
