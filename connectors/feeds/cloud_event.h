#pragma once

// CloudEvents over HTTP, in the structured, batch and binary modes, and as a bridge passes them on from Kafka or NATS.

#include "connectors/feeds/sender.h"

namespace tablecue {

struct CloudEvent {
  const FeedRequest& request;
  Json envelope{};  // Absent in binary mode, where the attributes are headers.
  Json data{};
  std::size_t part{};  // Data that is an array is read member by member. Counts from 0.

  // Empty if it is absent.
  std::string attribute(std::string_view name) const;

  // Rejects the event if it is absent.
  std::string required(std::string_view name) const;
};

// Reads each event in an attempt of its own.
void for_each_cloud_event(const FeedRequest& request, FeedResult& result,
                          const std::function<void(const CloudEvent&)>& read);

// The same, once for each event, whatever its data is. `data` is absent unless it is plain JSON.
void for_each_whole_cloud_event(const FeedRequest& request, FeedResult& result,
                                const std::function<void(const CloudEvent&)>& read);

}  // namespace tablecue
