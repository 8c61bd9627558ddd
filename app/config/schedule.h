#pragma once

// All that goes by the clock: schedules, deadlines, and pools with their closed hours.

#include "app/config/reader.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

std::string as_time_zone(const Value& value);

// `catch_up` gets the value of that key, if it is there.
Schedule read_schedule(Reader& reader, const Value& map, std::optional<Value>& catch_up);
Schedule read_periodic(Reader& reader, const Value& map, std::optional<Value>& catch_up);
Deadline read_deadline(Reader& reader, const Value& map);
Pools read_pools(Reader& reader, const Value& map);

}  // namespace tablecue::config
