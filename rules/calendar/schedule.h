#pragma once

// When a schedule ticks.

#include <string>

#include "base/time.h"
#include "rules/calendar/cron.h"

namespace tablecue {

struct Schedule {
  std::string text{};  // As messages show it, with its zone. Another text is another schedule.
  Duration every{};    // Unless it is zero, the ticks are its multiples since 1970, and `cron` is unused.
  Cron cron{};
  std::string time_zone{"UTC"};
  std::set<std::chrono::sys_days> except{};  // Local dates.

  bool operator==(const Schedule&) const = default;
};

// The first after `time`; null if none is left. A local time that the clocks skip ticks when the gap ends. One that
// they repeat ticks the first time only, unless every hour ticks.
std::optional<WallTime> next_tick(const Schedule& schedule, WallTime time);

// The last that is not after `time`; null if there is none since 1970.
std::optional<WallTime> latest_tick(const Schedule& schedule, WallTime time);

}  // namespace tablecue
