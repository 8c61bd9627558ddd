#pragma once

// The body of POST /v1/feeds/s3.

#include <string_view>
#include <vector>

#include "feeds/locations.h"
#include "rules/notice.h"

namespace tablecue {

struct FeedResult {
  std::vector<Notice> notices{};
  std::size_t ignored{};
};

// Reads the events of S3 and MinIO, bare or in an SNS or EventBridge envelope. The creation or removal of
// LOCATION/_delta_log/<20 digits>.json gives a notice with a version, an id and `log_file`. All else is logged and
// counted as ignored, never refused, since a refusal would block some senders' queues. Safe on any thread.
FeedResult parse_s3_events(std::string_view body, const Locations& locations);

}  // namespace tablecue
