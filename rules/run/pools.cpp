#include "rules/run/pools.h"

#include "base/text.h"

namespace tablecue {

Opening opening_at(const PoolSpec& pool, WallTime time) {
  constexpr int max_joined_closures = 1000;
  WallTime opens = time;
  for (int joined = 0; joined < max_joined_closures; ++joined) {
    const WallTime at = opens;
    for (const auto& [schedule, length] : pool.closed) {
      if (const auto tick = latest_tick(schedule, at)) opens = std::max(opens, *tick + length);
    }
    if (opens == at) break;
  }
  if (opens > time) return {false, opens};
  Opening opening{true};
  for (const auto& [schedule, length] : pool.closed) {
    if (const auto tick = next_tick(schedule, time)) opening.until = std::min(*tick, opening.until.value_or(*tick));
  }
  return opening;
}

Limit limit_of_pool(const std::string& name) { return {"the pool " + quote(name), SIZE_MAX}; }

}  // namespace tablecue
