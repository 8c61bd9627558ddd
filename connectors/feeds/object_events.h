#pragma once

// What an object store's event means for the tables around the object, by each table's format.

#include <string>

#include "connectors/feeds/sender.h"

namespace tablecue {

struct ObjectEvent {
  std::string_view store{};  // Starts the ids.
  std::string path{};        // A normal location.
  bool removed{};
  std::string_view sequencer{};  // Hexadecimal, and higher for a later event of the same object; or empty.
  std::string_view etag{};
  std::string_view size{};        // In bytes, if the event says.
  std::string_view request_id{};  // With `time` and `etag`, tells events apart where there is no sequencer.
  std::string_view time{};
};

// Adds a notice for each table to which the event means something. False if there is none.
bool add_object_notices(const ObjectEvent& event, const Locations& locations, FeedResult& result);

// The same for an object that is not whole yet: it only prompts a readable table.
bool add_object_hints(const ObjectEvent& event, const Locations& locations, FeedResult& result);

// The same for a folder that went or came with all that is in it, about which no further events are sent.
bool add_folder_notices(const ObjectEvent& event, const Locations& locations, FeedResult& result);

// Counts an event on `path` that gave no notice.
void ignore_object(std::string_view path, FeedResult& result);

}  // namespace tablecue
