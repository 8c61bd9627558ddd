// S3 and MinIO: their own records, bare or through SNS, and S3's events on EventBridge.

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/feeds/aws_envelopes.h"
#include "connectors/feeds/object_events.h"

namespace tablecue::senders {
namespace {

enum class Change { other, created, removed };

// What both shapes of event say.
struct S3Event {
  Change change{};
  std::string_view bucket{};
  std::string_view key{};  // Form-encoded.
  bool key_may_be_raw{};
  ObjectEvent object{};
};

bool is_version_id(std::string_view text) { return !text.empty() && text != "null"; }

Change change_of_record(std::string_view name, bool names_version) {
  if (name.starts_with("s3:")) name.remove_prefix(3);
  if (name.starts_with("ObjectCreated:")) {
    // MinIO files these under ObjectCreated. Taken for a new version 0, one would begin a new life.
    const bool only_metadata = name.ends_with("Tagging") || name.ends_with("Retention") || name.ends_with("LegalHold");
    return only_metadata ? Change::other : Change::created;
  }
  // An expiry that names a version clears away a copy that had been replaced or removed before.
  if (name == "LifecycleExpiration:Delete") return names_version ? Change::other : Change::removed;
  const bool removed = name.starts_with("ObjectRemoved:Delete") || name == "LifecycleExpiration:DeleteMarkerCreated";
  return removed ? Change::removed : Change::other;
}

S3Event from_record(Json record) {
  return {.change = change_of_record(record.text("/eventName"), is_version_id(record.text("/s3/object/versionId"))),
          .bucket = required_text(record, "/s3/bucket/name"),
          .key = required_text(record, "/s3/object/key"),
          .object = {.sequencer = record.text("/s3/object/sequencer"),
                     .etag = record.text("/s3/object/eTag"),
                     .size = record.text("/s3/object/size"),
                     .request_id = record.text("/responseElements/x-amz-request-id"),
                     .time = record.text("/eventTime")}};
}

Change change_of_eventbridge(Json event) {
  const std::string_view type = event.text("/detail-type");
  if (type == "Object Created") return Change::created;
  const bool old_copy_expired = event.text("/detail/reason") == "Lifecycle Expiration" &&
                                event.text("/detail/deletion-type") == "Permanently Deleted" &&
                                is_version_id(event.text("/detail/object/version-id"));
  return type == "Object Deleted" && !old_copy_expired ? Change::removed : Change::other;
}

S3Event from_eventbridge(Json event) {
  const std::string_view request_id = event.text("/detail/request-id");
  return {.change = change_of_eventbridge(event),
          .bucket = required_text(event, "/detail/bucket/name"),
          .key = required_text(event, "/detail/object/key"),
          .key_may_be_raw = true,  // AWS does not say whether EventBridge encodes it.
          .object = {.sequencer = event.text("/detail/object/sequencer"),
                     .etag = event.text("/detail/object/etag"),
                     .size = event.text("/detail/object/size"),
                     .request_id = request_id.empty() ? event.text("/id") : request_id,
                     .time = event.text("/time")}};
}

void read_object_event(S3Event event, const Locations& locations, FeedResult& result) {
  ObjectEvent& object = event.object;
  object.store = s3_source;
  object.removed = event.change == Change::removed;
  const auto add_as = [&](std::string_view key) {
    object.path = fmt::format("s3://{}/{}", ascii_lower(event.bucket), key);
    return event.change != Change::other && add_object_notices(object, locations, result);
  };
  if (add_as(form_decoded(event.key)) || (event.key_may_be_raw && add_as(event.key))) return;
  ignore_object(object.path, result);
}

}  // namespace

void s3(const FeedRequest& request, const Locations& locations, FeedResult& result) {
  for_each_aws_event(request.body, result, [&](Json event) {
    if (!event.text("/eventName").empty()) {
      read_object_event(from_record(event), locations, result);
    } else if (!event.text("/detail-type").empty()) {
      read_object_event(from_eventbridge(event), locations, result);
    } else if (event.text("/Event") == "s3:TestEvent") {
      result.unrelated.add(fmt::format("the bucket {} sent its test event", quote(event.text("/Bucket"))));
    } else {
      reject("the JSON is no event of S3, MinIO, SNS or EventBridge");
    }
  });
}

}  // namespace tablecue::senders
