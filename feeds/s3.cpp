#include "feeds/s3.h"

#include <algorithm>
#include <charconv>

#include <boost/url/pct_string_view.hpp>
#include <spdlog/spdlog.h>

#include "feeds/json_items.h"
#include "feeds/values.h"
#include "rules/refusal.h"
#include "rules/text.h"

namespace tablecue {
namespace {

// An SNS message in an SQS message makes two. What lies deeper is ignored.
constexpr int max_envelopes = 3;
// Further ones in the same request are logged at debug level.
constexpr std::size_t max_warnings_in_request = 5;
// A longer sequencer gives no order, and the parts of an id are cut to this length.
constexpr std::size_t max_mark_bytes = 128;
constexpr std::size_t max_subscribe_url_bytes = 4096;

enum class Change { other, created, removed };

// What both shapes of event say.
struct ObjectEvent {
  Change change{};
  std::string_view bucket{};
  std::string_view key{};  // Form-encoded.
  bool key_may_be_raw{};
  std::string_view time{};
  std::string_view sequencer{};
  std::string_view request_id{};
  std::string_view etag{};
};

struct LogFile {
  std::span<const TableName> tables{};
  Version version{};
};

// Empty unless the JSON pointer leads to a string.
std::string_view text_at(Json value, std::string_view pointer) {
  std::string_view text;
  return value.at_pointer(pointer).get(text) == simdjson::SUCCESS ? text : std::string_view{};
}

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

bool is_version_id(std::string_view text) { return !text.empty() && text != "null"; }

ObjectEvent from_record(Json record) {
  const bool names_version = is_version_id(text_at(record, "/s3/object/versionId"));
  return {.change = change_of_record(text_at(record, "/eventName"), names_version),
          .bucket = text_at(record, "/s3/bucket/name"),
          .key = text_at(record, "/s3/object/key"),
          .time = text_at(record, "/eventTime"),
          .sequencer = text_at(record, "/s3/object/sequencer"),
          .request_id = text_at(record, "/responseElements/x-amz-request-id"),
          .etag = text_at(record, "/s3/object/eTag")};
}

Change change_of_eventbridge(Json event) {
  const std::string_view type = text_at(event, "/detail-type");
  if (type == "Object Created") return Change::created;
  const bool old_copy_expired = text_at(event, "/detail/reason") == "Lifecycle Expiration" &&
                                text_at(event, "/detail/deletion-type") == "Permanently Deleted" &&
                                is_version_id(text_at(event, "/detail/object/version-id"));
  return type == "Object Deleted" && !old_copy_expired ? Change::removed : Change::other;
}

ObjectEvent from_eventbridge(Json event) {
  const std::string_view request_id = text_at(event, "/detail/request-id");
  return {.change = change_of_eventbridge(event),
          .bucket = text_at(event, "/detail/bucket/name"),
          .key = text_at(event, "/detail/object/key"),
          .key_may_be_raw = true,  // AWS does not say whether EventBridge encodes it.
          .time = text_at(event, "/time"),
          .sequencer = text_at(event, "/detail/object/sequencer"),
          .request_id = request_id.empty() ? text_at(event, "/id") : request_id,
          .etag = text_at(event, "/detail/object/etag")};
}

// A key with a stray % cannot have been encoded, and stays as it is.
std::string form_decoded(std::string_view key) {
  const auto encoded = boost::urls::make_pct_string_view(key);
  boost::urls::encoding_opts options;
  options.space_as_plus = true;
  return encoded ? encoded->decode(options) : std::string(key);
}

std::optional<LogFile> find_log_file(const Locations& locations, std::string_view bucket, std::string_view key) {
  constexpr std::string_view folder = "/_delta_log/";
  constexpr std::string_view extension = ".json";
  constexpr std::size_t digit_count = 20;
  constexpr std::size_t tail_size = folder.size() + digit_count + extension.size();

  std::string path = fmt::format("s3://{}/{}", bucket, key);
  if (path.size() < tail_size) return std::nullopt;
  const std::string_view tail = std::string_view(path).substr(path.size() - tail_size);
  if (!tail.starts_with(folder) || !tail.ends_with(extension)) return std::nullopt;
  const std::string_view digits = tail.substr(folder.size(), digit_count);
  if (digits.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  Version version;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), version.value).ec != std::errc{}) {
    return std::nullopt;
  }
  path.resize(path.size() - tail_size);
  const std::span<const TableName> tables = locations.tables_at(path);
  if (tables.empty()) return std::nullopt;
  return LogFile{tables, version};
}

// Sequencers compare as hexadecimal numbers: the shorter is padded with zeros on the left.
std::string order_of(std::string_view sequencer) {
  if (sequencer.empty() || sequencer.size() > max_mark_bytes) return {};
  if (sequencer.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) return {};
  std::string order(sequencer.substr(std::min(sequencer.find_first_not_of('0'), sequencer.size() - 1)));
  for (char& digit : order) {
    if (digit >= 'a') digit = static_cast<char>(digit - 'a' + 'A');
  }
  return order;
}

// The same for every delivery of an event and, given a sequencer, for every envelope.
std::string id_of(const ObjectEvent& event, Version version, const LogFileEvent& log_file) {
  const std::string_view change = log_file.removed ? "removed" : "created";
  if (!log_file.order.empty()) return fmt::format("s3:{}:{}:{}", change, version, log_file.order);
  const auto cut = [](std::string_view mark) { return valid_utf8(mark.substr(0, max_mark_bytes)); };
  return fmt::format("s3:{}:{}:{}/{}/{}/{}", change, version, cut(event.sequencer), cut(event.request_id),
                     cut(event.time), cut(event.etag));
}

std::optional<WallTime> time_of(const ObjectEvent& event) {
  if (event.time.empty()) return std::nullopt;
  try {
    return parse_timestamp(event.time);
  } catch (const Refusal&) {
    return std::nullopt;  // The time is only for the record, and not worth losing the commit.
  }
}

class EventReader {
 public:
  explicit EventReader(const Locations& locations) : locations_(locations) {}

  void read_body(std::string_view body, int envelopes) {
    if (envelopes > max_envelopes) return ignore_nonsense("an event in too many envelopes");
    try {
      JsonItems items(body);
      while (const std::optional<Json> item = items.next()) read_message(*item, envelopes);
    } catch (const Refusal& refusal) {
      ignore_nonsense(fmt::format("what cannot be read: {}", refusal.what()));
    }
  }

  FeedResult take_result() { return std::move(result_); }

 private:
  void read_message(Json message, int envelopes) {
    simdjson::dom::array records;
    if (message["Records"].get(records) != simdjson::SUCCESS) return read_event(message, envelopes);
    for (const Json record : records) read_event(record, envelopes);
  }

  void read_event(Json event, int envelopes) {
    if (!text_at(event, "/eventName").empty()) return read_object_event(from_record(event));
    if (!text_at(event, "/detail-type").empty()) return read_object_event(from_eventbridge(event));
    // As SNS posts it, and as a forwarder gets it from SNS and from SQS.
    const std::string_view type = text_at(event, "/Type");
    if (type == "Notification") return read_body(text_at(event, "/Message"), envelopes + 1);
    for (const std::string_view pointer : {"/Sns/Message", "/body"}) {
      if (const std::string_view inner = text_at(event, pointer); !inner.empty()) {
        return read_body(inner, envelopes + 1);
      }
    }
    if (type == "SubscriptionConfirmation") return show_subscription(event);
    if (type == "UnsubscribeConfirmation") {
      return ignore_nonsense(fmt::format("SNS's word that {} sends no more", quote(text_at(event, "/TopicArn"))));
    }
    if (text_at(event, "/Event") == "s3:TestEvent") {
      ++result_.ignored;
      return spdlog::log(level_within_limit(spdlog::level::info), "s3 feed: got the test event of bucket {}",
                         quote(text_at(event, "/Bucket")));
    }
    ignore_nonsense("JSON that is no event of S3, MinIO, SNS or EventBridge");
  }

  void read_object_event(const ObjectEvent& event) {
    if (event.bucket.empty() || event.key.empty()) return ignore_nonsense("an event that names no bucket or no key");
    const std::string key = form_decoded(event.key);
    std::optional<LogFile> file = find_log_file(locations_, event.bucket, key);
    if (!file && event.key_may_be_raw) file = find_log_file(locations_, event.bucket, event.key);
    if (!file || event.change == Change::other) {
      ++result_.ignored;
      return spdlog::debug("s3 feed: ignored an event on {} in bucket {}: it is no commit of a declared table",
                           quote(key), quote(event.bucket));
    }
    const LogFileEvent log_file{.removed = event.change == Change::removed, .order = order_of(event.sequencer)};
    const Commit commit{
        .version = file->version, .id = id_of(event, file->version, log_file), .timestamp = time_of(event)};
    for (const TableName& table : file->tables) result_.notices.push_back({table, commit, log_file});
  }

  // The address is the sender's input, so it is never fetched. It is shown whole, where quote() would cut it.
  void show_subscription(Json message) {
    const std::string_view url = text_at(message, "/SubscribeURL");
    if (url.empty() || url.size() > max_subscribe_url_bytes || has_control_character(url)) {
      return ignore_nonsense("an SNS subscription without a usable SubscribeURL");
    }
    ++result_.ignored;
    spdlog::log(level_within_limit(spdlog::level::warn),
                "s3 feed: SNS topic {} asks to subscribe. If you expect that, confirm it by opening {}",
                quote(text_at(message, "/TopicArn")), url);
  }

  void ignore_nonsense(std::string_view what) {
    ++result_.ignored;
    spdlog::log(level_within_limit(spdlog::level::warn), "s3 feed: ignored {}", what);
  }

  spdlog::level::level_enum level_within_limit(spdlog::level::level_enum level) {
    return ++warnings_ <= max_warnings_in_request ? level : spdlog::level::debug;
  }

  const Locations& locations_;
  FeedResult result_;
  std::size_t warnings_{};
};

}  // namespace

FeedResult parse_s3_events(std::string_view body, const Locations& locations) {
  EventReader reader(locations);
  reader.read_body(body, 0);
  return reader.take_result();
}

}  // namespace tablecue
