#pragma once

// Every feed, by name.

#include "connectors/feeds/sender.h"

namespace tablecue {

std::vector<std::string_view> built_in_feeds();

// The built-in feeds, then those of the configuration.
std::vector<std::string_view> feed_names(const Locations& locations);

// Throws a Refusal only for an unknown name and for a request past the limits: what makes no sense is counted in
// the result. Any method but POST is taken for a handshake. Safe on any thread.
FeedResult read_feed(std::string_view name, const FeedRequest& request, const Locations& locations);

}  // namespace tablecue
