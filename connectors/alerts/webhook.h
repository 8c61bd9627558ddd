#pragma once

// An alert in the format of each kind of webhook, and what the answer means.

#include "connectors/alerts/wording.h"
#include "connectors/client/fetch.h"

namespace tablecue {

OutboundRequest webhook_for(const AlertMessage& message, const Recipient& recipient);

SendResult result_of(const OutboundReply& reply, const Recipient& recipient);

// What a message does in PagerDuty.
struct Incident {
  std::string key{};
  bool is_resolved{};
};

Incident incident_of(const AlertMessage& message);

}  // namespace tablecue
