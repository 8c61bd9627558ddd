#include "base/time.h"

#include <algorithm>

#include <cctz/time_zone.h>
#include <fmt/core.h>

#include "base/seams.h"

namespace tablecue {

Instant resume_timers(Moment stored, WallTime wall) {
  if (TC_PLANTED("timers-start-over")) return stored.instant;
  return stored.instant + std::max(wall - stored.wall, Duration::zero());
}

std::string format_time(WallTime time) {
  const auto shown = std::chrono::floor<std::chrono::milliseconds>(time);
  const bool is_whole = shown == std::chrono::floor<std::chrono::seconds>(time);
  return cctz::format(is_whole ? "%E4Y-%m-%dT%H:%M:%SZ" : "%E4Y-%m-%dT%H:%M:%E3SZ", shown, cctz::utc_time_zone());
}

std::string format_duration(Duration duration) {
  return fmt::format("{} s", std::chrono::duration<double>(duration).count());
}

}  // namespace tablecue
