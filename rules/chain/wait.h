#pragma once

#include <map>
#include <optional>

#include "base/names.h"
#include "base/time.h"

namespace tablecue {

// One job's wait for those upstream of it to drain.
struct Wait {
  JobId job{};
  std::uint64_t serial{};
  std::string partition{};  // Empty for all.
  std::optional<Window> window{};
  Duration grace{};
  auto operator<=>(const Wait&) const = default;
};

// A request to drain, or the answer.
struct WaitMessage {
  JobId to{};
  Wait wait{};
};

// A job's place among the others.
struct Neighbours {
  std::map<JobId, std::string> upstream{};
  Duration longest_grace{};              // Of the jobs downstream, however far.
  std::map<std::string, JobId> gates{};  // Those that it names under `passed`.
  bool is_gate{};                        // Another names it there.
  bool operator==(const Neighbours&) const = default;
};

}  // namespace tablecue
