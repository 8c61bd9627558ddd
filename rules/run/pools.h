#pragma once

#include "rules/definition/spec.h"
#include "rules/run/permits.h"

namespace tablecue {

// Whether a pool is open at some time, and for how long that holds.
struct Opening {
  bool is_open{};
  std::optional<WallTime> until{};  // Closures that overlap count as one, up to a thousand of them.

  bool operator==(const Opening&) const = default;
};

Opening opening_at(const PoolSpec& pool, WallTime time);

// With no bound: PermitQueue::resize gives it that.
Limit limit_of_pool(const std::string& name);

struct PoolStatus {
  std::string name{};
  std::size_t slots{};
  std::size_t running{};
  std::size_t waiting{};
  Opening opening{};
};

}  // namespace tablecue
