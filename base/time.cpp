#include "base/time.h"

#include <algorithm>

#include <fmt/core.h>

namespace tablecue {

Instant resume_timers(Moment stored, WallTime wall) {
  return stored.instant + std::max(wall - stored.wall, Duration::zero());
}

std::string format_time(WallTime time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date{day};
  const std::chrono::hh_mm_ss clock{std::chrono::floor<std::chrono::milliseconds>(time - day)};
  const auto millis = clock.subseconds().count();
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(),
                     millis == 0 ? "" : fmt::format(".{:03}", millis));
}

std::string format_duration(Duration duration) {
  return fmt::format("{} s", std::chrono::duration<double>(duration).count());
}

}  // namespace tablecue
