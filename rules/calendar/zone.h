#pragma once

// Time zones, by their names in the tz database.

#include <optional>
#include <string>

#include "base/time.h"

namespace cctz {
class time_zone;
}

namespace tablecue {

bool is_time_zone(const std::string& name);

// These need a name that is_time_zone has accepted.
cctz::time_zone zone_named(const std::string& name);
// What to add to UTC for the local time.
Duration offset_at(WallTime time, const std::string& zone);

// Null unless it is a time of RFC 3339, with its seconds and its offset.
std::optional<WallTime> read_time(const std::string& text);

}  // namespace tablecue
