// Any CloudEvents producer: `data` holds a commit's fields, and the attributes fill in its table, id and time.

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/feeds/cloud_event.h"
#include "connectors/feeds/commits.h"
#include "connectors/feeds/ids.h"
#include "connectors/feeds/senders/stores.h"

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
    reject(R"(an event's data is not an object, such as {"version": 7}. If it is the sender's own, add ?data=ignore )"
           "to the feed's address");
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

// A store's subject is an object, which stands for a table only if one is declared under that very name.
bool read_store_event(const CloudEvent& event, const Locations& locations, FeedResult& result) {
  if (!locations.tables_named(event.attribute("subject")).empty()) return false;
  return read_gcs_cloud_event(event, locations, result) || read_azure_cloud_event(event, locations, result);
}

bool ignores_data(const FeedRequest& request) {
  const auto found = request.query.find("data");
  if (found == request.query.end()) return false;
  if (ascii_lower(found->second) != "ignore") {
    reject(fmt::format("the feed's address has data={}. Write data=ignore, or leave it out", quote(found->second)));
  }
  return true;
}

}  // namespace

void cloudevents(const FeedRequest& request, const Locations& locations, FeedResult& result) {
  const bool is_foreign = ignores_data(request);
  (is_foreign ? for_each_whole_cloud_event : for_each_cloud_event)(request, result, [&](const CloudEvent& event) {
    if (read_store_event(event, locations, result)) return;
    Notice notice = notice_of(is_foreign ? CloudEvent{request, event.envelope} : event);
    notice.table = locations.resolve_alias(std::move(notice.table));
    result.add(std::move(notice));
  });
}

}  // namespace tablecue::senders
