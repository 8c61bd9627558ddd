#pragma once

#include "app/config/reader.h"
#include "app/config/surroundings.h"

namespace tablecue::config {

// The list under `discover`.
std::vector<DiscoverySpec> read_patterns(Reader& reader, const Value& list, const Surroundings& around);

// One glob over tables' names, or a list of them; in lower case.
std::vector<std::string> read_table_globs(Reader& reader, const Value& value);

// A value of poll_seconds.
Duration as_poll(const Value& value);

}  // namespace tablecue::config
