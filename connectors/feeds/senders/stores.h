#pragma once

// The object stores whose events are CloudEvents, and so may come to that feed too. Each function is false, and has
// read nothing, unless the event is its store's.

#include "connectors/feeds/cloud_event.h"

namespace tablecue::senders {

bool read_azure_cloud_event(const CloudEvent& event, const Locations& locations, FeedResult& result);
bool read_gcs_cloud_event(const CloudEvent& event, const Locations& locations, FeedResult& result);

}  // namespace tablecue::senders
