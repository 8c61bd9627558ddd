#include "connectors/feeds/mapped.h"

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/feeds/commits.h"
#include "connectors/feeds/ids.h"

namespace tablecue {
namespace {

std::string json_of_constant(std::string_view field, const std::string& value) {
  return field == "data_change" ? value : json_string(value);
}

TextMap fields_of(const FeedSpec& feed, Json event) {
  TextMap fields;
  for (const auto& [field, value] : feed.constants) fields[field] = json_of_constant(field, value);
  std::string columns;
  for (const auto& [field, pointer] : feed.fields) {
    const Json value = event.at(pointer);
    if (!value.exists()) continue;
    if (field.starts_with(partition_column_prefix)) {
      columns += fmt::format("{}{}:{}", columns.empty() ? "" : ",",
                             json_string(field.substr(partition_column_prefix.size())), value.json());
    } else {
      fields[field] = field == "partitions" && value.is_object() ? "[" + value.json() + "]" : value.json();
    }
  }
  if (!columns.empty()) fields["partitions"] = "[{" + columns + "}]";
  return fields;
}

// Names the request, and is the same when it is sent again.
std::string_view delivery_id(const FeedRequest& request) {
  const std::string_view id = trimmed(request.header("webhook-id"));
  return id.empty() ? trimmed(request.header("idempotency-key")) : id;
}

}  // namespace

bool is_json_pointer(std::string_view text) {
  for (std::size_t at = text.find('~'); at != std::string_view::npos; at = text.find('~', at + 1)) {
    if (text.substr(at, 2) != "~0" && text.substr(at, 2) != "~1") return false;
  }
  return text.empty() || text.starts_with('/');
}

void check_constant(const std::string& field, const std::string& value) {
  TextMap fields{{"table", R"("any")"}, {"id", R"("any")"}};
  fields[field] = json_of_constant(field, value);
  parse_commit_fields(fields);
}

void read_mapped_feed(const FeedSpec& feed, const FeedRequest& request, const Locations& locations,
                      FeedResult& result) {
  std::size_t number = 0;
  const auto read_event = [&](Json event) {
    ++number;
    for (const auto& [pointer, wanted] : feed.only_when) {
      if (const std::string_view found = event.text(pointer);
          ascii_lower(trimmed(found)) != ascii_lower(trimmed(wanted))) {
        result.unrelated.add(fmt::format("an event has {} at {}, which only_when leaves out", quote(found), pointer));
        return;
      }
    }
    TextMap fields = fields_of(feed, event);
    if (const std::string_view delivery = delivery_id(request); !delivery.empty() && !fields.contains("id")) {
      fields["id"] = json_string(event_id("delivery", {delivery, std::to_string(number)}));
    }
    Notice notice = parse_commit_fields(fields);
    notice.table = locations.resolve_alias(std::move(notice.table));
    result.add(std::move(notice));
  };
  result.for_each_event(request.body, [&](Json message) {
    const Json events = message.at(feed.items);
    if (!events.exists()) reject(fmt::format("the body has no events at {}", feed.items));
    events.for_each([&](Json event) { result.attempt([&] { read_event(event); }); });
  });
}

}  // namespace tablecue
