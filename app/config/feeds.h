#pragma once

#include <vector>

#include "app/config/reader.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// The map under `feeds`. A feed with a mistake is still listed, so that naming it is no second mistake.
std::vector<FeedSpec> read_feeds(Reader& reader, const Value& map);

}  // namespace tablecue::config
