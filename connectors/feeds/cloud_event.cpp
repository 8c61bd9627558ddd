#include "connectors/feeds/cloud_event.h"

#include "base/encoding.h"
#include "base/text.h"

namespace tablecue {
namespace {

std::string unquoted(std::string_view value) {
  if (value.size() < 2 || !value.starts_with('"') || !value.ends_with('"')) return std::string(value);
  std::string text;
  for (std::size_t at = 1; at + 1 < value.size(); ++at) {
    if (value[at] == '\\' && at + 2 < value.size()) ++at;
    text += value[at];
  }
  return text;
}

// HTTP and NATS encode a header's value. Kafka and AMQP, whose headers a bridge may pass on, do not.
std::string attribute_in_header(const FeedRequest& request, std::string_view name) {
  for (const std::string_view prefix : {"ce-", "ce_", "cloudevents_"}) {
    const std::string_view value = trimmed(request.header(fmt::format("{}{}", prefix, name)));
    if (!value.empty()) return prefix == "ce-" ? percent_decoded(unquoted(value)) : std::string(value);
  }
  return {};
}

// Without such headers the attributes can only be in the body, whatever its content type.
bool is_binary_mode(const FeedRequest& request) {
  if (ascii_lower(trimmed(request.header("content-type"))).starts_with("application/cloudevents")) return false;
  const std::string id = attribute_in_header(request, "id");
  if (id.empty()) return !attribute_in_header(request, "specversion").empty();
  // A structured message may have the headers too, and a bridge may replace its content type.
  if (request.body.find(R"("specversion")") == std::string_view::npos) return true;
  JsonParser parser;
  const Json body = parser.parse(request.body).value_or(Json{});
  return !body["specversion"].exists() || body["id"].string() != id;
}

}  // namespace

std::string CloudEvent::attribute(std::string_view name) const {
  if (envelope.exists()) return std::string(envelope.text(fmt::format("/{}", name)));
  return attribute_in_header(request, name);
}

std::string CloudEvent::required(std::string_view name) const {
  std::string value = attribute(name);
  if (value.empty()) reject(fmt::format(R"(an event has no attribute "{}")", name));
  // Each member of the data repeats the work on the attributes.
  if (value.size() > max_name_bytes) reject(fmt::format(R"("{}" is longer than {} bytes)", name, max_name_bytes));
  return value;
}

void for_each_cloud_event(const FeedRequest& request, FeedResult& result,
                          const std::function<void(const CloudEvent&)>& read) {
  const auto read_event = [&](Json envelope, std::string_view encoded_data) {
    std::size_t parts = 0;
    const Json::Visit read_part = [&](Json data) { result.attempt([&] { read({request, envelope, data, parts++}); }); };
    if (!trimmed(encoded_data).empty()) {
      for_each_json(encoded_data, read_part);
    } else if (const Json data = envelope.at("/data"); data.exists()) {
      data.for_each(read_part);
    } else {
      read_part({});
    }
    if (parts == 0) result.unrelated.add("an event's data is an empty array");
  };
  if (is_binary_mode(request)) {
    read_event({}, request.body);
    return;
  }
  result.for_each_event(request.body, [&](Json envelope) {
    const std::optional<std::string> data = base64_decoded(envelope.text("/data_base64"));
    if (!data) reject("an event's data_base64 is not base64");
    read_event(envelope, *data);
  });
}

void for_each_whole_cloud_event(const FeedRequest& request, FeedResult& result,
                                const std::function<void(const CloudEvent&)>& read) {
  if (is_binary_mode(request)) {
    JsonParser parser;
    result.attempt([&] { read({request, {}, parser.parse(request.body).value_or(Json{})}); });
  } else {
    result.for_each_event(request.body, [&](Json envelope) { read({request, envelope, envelope["data"]}); });
  }
}

}  // namespace tablecue
