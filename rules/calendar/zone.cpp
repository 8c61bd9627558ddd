#include "rules/calendar/zone.h"

#include <cctz/time_zone.h>

#include "base/check.h"

namespace tablecue {

bool is_time_zone(const std::string& name) {
  cctz::time_zone zone;
  // cctz would open any path, and "localtime" differs from machine to machine.
  const bool is_name =
      !name.empty() && name.front() >= 'A' && name.front() <= 'Z' && name.find('.') == std::string::npos;
  return is_name && cctz::load_time_zone(name, &zone);
}

// Loading the configuration has read the zone's file, and cctz keeps what it has read.
cctz::time_zone zone_named(const std::string& name) {
  cctz::time_zone zone;
  TC_CHECK(cctz::load_time_zone(name, &zone));
  return zone;
}

Duration offset_at(WallTime time, const std::string& zone) {
  return std::chrono::seconds(zone_named(zone).lookup(std::chrono::floor<std::chrono::seconds>(time)).offset);
}

std::optional<WallTime> read_time(const std::string& text) {
  WallTime time;
  return cctz::parse("%E4Y-%m-%dT%H:%M:%E*S%Ez", text, cctz::utc_time_zone(), &time) ? std::optional(time)
                                                                                     : std::nullopt;
}

}  // namespace tablecue
