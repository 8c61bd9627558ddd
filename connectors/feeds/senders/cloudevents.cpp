// Any CloudEvents producer: `data` holds a commit's fields, and the attributes fill in its table, id and time.

#include "base/encoding.h"
#include "connectors/feeds/cloud_event.h"
#include "connectors/feeds/commits.h"
#include "connectors/feeds/ids.h"

namespace tablecue::senders {
namespace {

std::string table_of(const CloudEvent& event) {
  const auto in_query = event.request.query.find("table");
  if (in_query != event.request.query.end() && event.attribute("subject").empty()) return in_query->second;
  return event.required("subject");
}

std::string id_of(const CloudEvent& event) {
  const std::string source = event.required("source");
  const std::string id = event.required("id");
  return event.part == 0 ? event_id("ce", {source, id}) : event_id("ce", {source, id, std::to_string(event.part)});
}

Notice notice_of(const CloudEvent& event) {
  if (event.data.exists() && !event.data.is_object()) {
    reject(R"(an event's data is not an object, such as {"version": 7})");
  }
  TextMap fields;
  for (const std::string_view name : commit_fields) {
    if (const Json value = event.data.at(fmt::format("/{}", name)); value.exists()) {
      fields.emplace(name, value.json());
    }
  }
  if (!fields.contains("table")) fields["table"] = json_string(table_of(event));
  if (event.data.text("/id").empty()) fields["id"] = json_string(id_of(event));
  Notice notice = parse_commit_fields(fields);
  if (!notice.commit.timestamp) notice.commit.timestamp = event_time(event.attribute("time"));
  return notice;
}

}  // namespace

void cloudevents(const FeedRequest& request, const Locations& locations, FeedResult& result) {
  for_each_cloud_event(request, result, [&](const CloudEvent& event) {
    Notice notice = notice_of(event);
    notice.table = locations.resolve_alias(std::move(notice.table));
    result.add(std::move(notice));
  });
}

}  // namespace tablecue::senders
