#pragma once

#include "connectors/feeds/sender.h"

namespace tablecue {

// Reads each event of a body that may be wrapped in Records, SNS and SQS messages, in an attempt of its own. SNS's
// own messages go into `result`.
void for_each_aws_event(std::string_view body, FeedResult& result, const Json::Visit& read);

}  // namespace tablecue
