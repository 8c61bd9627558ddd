// Google Cloud Storage, through a Pub/Sub push subscription. A message's attributes say all that is needed.

#include "base/text.h"
#include "connectors/feeds/object_events.h"

namespace tablecue::senders {
namespace {

using Attribute = std::function<std::string_view(std::string_view name)>;

// An object's creation and its removal carry the same generation, so one more digit puts the removal later.
std::string sequencer_of(std::string_view generation, bool removed) {
  const auto number = to_number<std::uint64_t>(generation);
  if (!number) reject(fmt::format("objectGeneration is {}, not a number", quote(generation)));
  return fmt::format("{:X}{:d}", *number, removed);
}

void read_message(const Attribute& attribute, const Locations& locations, FeedResult& result) {
  for (const std::string_view name : {"eventType", "bucketId", "objectId"}) {
    if (attribute(name).empty()) {
      reject(fmt::format("a message has no attribute {}, so it is not Cloud Storage's", name));
    }
  }
  const std::string_view type = attribute("eventType");
  const std::string path = fmt::format("gs://{}/{}", attribute("bucketId"), attribute("objectId"));
  // The end of a generation that was replaced is no removal: the object is still there.
  const bool removed =
      (type == "OBJECT_DELETE" || type == "OBJECT_ARCHIVE") && attribute("overwrittenByGeneration").empty();
  if (removed || type == "OBJECT_FINALIZE") {
    const std::string sequencer = sequencer_of(attribute("objectGeneration"), removed);
    const ObjectEvent event{
        .store = "gcs", .path = path, .removed = removed, .sequencer = sequencer, .time = attribute("eventTime")};
    if (add_object_notices(event, locations, result)) return;
  }
  ignore_object(path, result);
}

}  // namespace

void gcs(const FeedRequest& request, const Locations& locations, FeedResult& result) {
  // A subscription that unwraps its payload writes the attributes as headers.
  if (!request.header("bucketid").empty()) {
    read_message([&](std::string_view name) { return request.header(ascii_lower(name)); }, locations, result);
    return;
  }
  result.for_each_event(request.body, [&](Json push) {
    const Json attributes = push.at("/message/attributes");
    read_message([&](std::string_view name) { return attributes.text(fmt::format("/{}", name)); }, locations, result);
  });
}

}  // namespace tablecue::senders
