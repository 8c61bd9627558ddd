// Azure Blob Storage and Data Lake Storage, through Event Grid, in its own schema or that of CloudEvents.

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/feeds/object_events.h"
#include "connectors/feeds/senders/stores.h"

namespace tablecue::senders {
namespace {

using AddNotices = bool(const ObjectEvent&, const Locations&, FeedResult&);

// The two schemas differ only in some names.
std::string_view either(Json event, std::string_view own_pointer, std::string_view cloud_events_pointer) {
  const std::string_view text = event.text(own_pointer);
  return text.empty() ? event.text(cloud_events_pointer) : text;
}

ObjectEvent object_at(Json event, std::string_view url_pointer, bool removed) {
  std::optional<std::string> path = normal_azure_url(required_text(event, url_pointer));
  if (!path) reject(fmt::format("an event's {} is no address in Azure Storage", url_pointer));
  return {.store = "azure",
          .path = std::move(*path),
          .removed = removed,
          .sequencer = event.text("/data/sequencer"),
          .etag = event.text("/data/eTag"),
          .size = event.text("/data/contentLength"),
          .request_id = event.text("/id"),
          .time = either(event, "/eventTime", "/time")};
}

void read_event(Json event, const Locations& locations, FeedResult& result) {
  const std::string_view type = either(event, "/eventType", "/type");
  const std::string_view api = event.text("/data/api");
  const auto read_change = [&](AddNotices* add, bool removed) {
    const ObjectEvent object = object_at(event, "/data/url", removed);
    if (!add(object, locations, result)) ignore_object(object.path, result);
  };
  const auto read_rename = [&](AddNotices* add) {
    const ObjectEvent destination = object_at(event, "/data/destinationUrl", false);
    const bool left =
        !event.text("/data/sourceUrl").empty() && add(object_at(event, "/data/sourceUrl", true), locations, result);
    if (!add(destination, locations, result) && !left) ignore_object(destination.path, result);
  };

  if (type.empty()) reject("the JSON is no event of Event Grid: it has neither eventType nor type");
  if (type == "Microsoft.EventGrid.SubscriptionValidationEvent") {
    const std::string code = json_string(required_text(event, "/data/validationCode"));
    result.handshake = Handshake{.body = fmt::format(R"({{"validationResponse":{}}})", code)};
  } else if (type == "Microsoft.Storage.BlobCreated" && (api == "CreateFile" || api == "SftpCreate")) {
    // The file is still empty, but a client that flushes it without closing it causes no further event.
    read_change(add_object_hints, false);
  } else if (type == "Microsoft.Storage.BlobCreated") {
    read_change(add_object_notices, false);
  } else if (type == "Microsoft.Storage.BlobDeleted") {
    read_change(add_object_notices, true);
  } else if (type == "Microsoft.Storage.BlobRenamed") {
    read_rename(add_object_notices);
  } else if (type == "Microsoft.Storage.DirectoryDeleted") {
    read_change(add_folder_notices, true);
  } else if (type == "Microsoft.Storage.DirectoryRenamed") {
    read_rename(add_folder_notices);
  } else {
    result.unrelated.add(fmt::format("an event of type {} changes no table", quote(type)));
  }
}

}  // namespace

bool read_azure_cloud_event(const CloudEvent& event, const Locations& locations, FeedResult& result) {
  if (!event.envelope.text("/type").starts_with("Microsoft.Storage.")) return false;
  read_event(event.envelope, locations, result);
  return true;
}

void azure(const FeedRequest& request, const Locations& locations, FeedResult& result) {
  result.for_each_event(request.body, [&](Json event) { read_event(event, locations, result); });
}

}  // namespace tablecue::senders
