#pragma once

#include "connectors/feeds/sender.h"

namespace tablecue::testing {

// Tables of every format in every store, and the mapped feed "loader".
const Locations& example_locations();

// For a fuzz target. The first byte picks the feed from feed_names(example_locations()). The rest is the body, after
// any header lines ("name: value") that a line of "--" ends. Stops the process if a notice could not be stored.
FeedResult run_any_sender(std::string_view bytes);

}  // namespace tablecue::testing
