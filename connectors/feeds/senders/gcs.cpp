// Google Cloud Storage, through a Pub/Sub push subscription or Eventarc.

#include "base/text.h"
#include "connectors/feeds/object_events.h"
#include "connectors/feeds/senders/stores.h"

namespace tablecue::senders {
namespace {

using Attribute = std::function<std::string_view(std::string_view name)>;

// An object's creation and its removal carry the same generation, so one more digit puts the removal later.
std::string sequencer_of(std::string_view generation, bool removed) {
  const auto number = to_number<std::uint64_t>(generation);
  if (!number) reject(fmt::format("objectGeneration is {}, not a number", quote(generation)));
  return fmt::format("{:X}{:d}", *number, removed);
}

// A message's attributes say all that is needed.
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

void read_push(Json push, const Locations& locations, FeedResult& result) {
  const Json attributes = push.at("/message/attributes");
  read_message([&](std::string_view name) { return attributes.text(fmt::format("/{}", name)); }, locations, result);
}

// Eventarc sends the object itself. It is read as Pub/Sub's message, so that both give an event the same id.
void read_object(std::string_view change, const CloudEvent& event, const Locations& locations, FeedResult& result) {
  const Json generation = event.data["generation"];
  const TextMap attributes{
      {"eventType", change == "finalized"                         ? "OBJECT_FINALIZE"
                    : change == "deleted" || change == "archived" ? "OBJECT_DELETE"
                                                                  : "OBJECT_METADATA_UPDATE"},
      {"bucketId", std::string(required_text(event.data, "/bucket"))},
      {"objectId", std::string(required_text(event.data, "/name"))},
      {"objectGeneration", generation.is_string() ? std::string(generation.string()) : generation.json()},
      {"eventTime", event.attribute("time")}};
  const auto attribute = [&](std::string_view name) {
    const auto found = attributes.find(std::string(name));
    return found == attributes.end() ? std::string_view{} : std::string_view(found->second);
  };
  read_message(attribute, locations, result);
}

}  // namespace

bool read_gcs_cloud_event(const CloudEvent& event, const Locations& locations, FeedResult& result) {
  constexpr std::string_view object_prefix = "google.cloud.storage.object.v1.";
  const std::string type = event.attribute("type");
  if (type.starts_with(object_prefix)) {
    read_object(std::string_view(type).substr(object_prefix.size()), event, locations, result);
    return true;
  }
  // A message has no subject, so the address may name its table.
  if (!event.data.at("/message/attributes/bucketId").exists() || event.request.query.contains("table")) return false;
  read_push(event.data, locations, result);
  return true;
}

void gcs(const FeedRequest& request, const Locations& locations, FeedResult& result) {
  // A subscription that unwraps its payload writes the attributes as headers.
  if (!request.header("bucketid").empty()) {
    read_message([&](std::string_view name) { return request.header(ascii_lower(name)); }, locations, result);
    return;
  }
  for_each_cloud_event(request, result, [&](const CloudEvent& event) {
    if (!read_gcs_cloud_event(event, locations, result)) {
      read_push(event.data["message"].exists() ? event.data : event.envelope, locations, result);
    }
  });
}

}  // namespace tablecue::senders
