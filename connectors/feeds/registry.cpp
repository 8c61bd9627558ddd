#include "connectors/feeds/registry.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/refusal.h"
#include "base/text.h"
#include "connectors/feeds/mapped.h"

// One line for each file of senders/, which defines a Sender of the same name.
#define TABLECUE_SENDERS(SENDER) \
  SENDER(azure)                  \
  SENDER(cloudevents)            \
  SENDER(gcs)                    \
  SENDER(glue)                   \
  SENDER(lakekeeper)             \
  SENDER(openlineage)            \
  SENDER(s3)

namespace tablecue {

namespace senders {
#define TABLECUE_DECLARE(name) Sender name;
TABLECUE_SENDERS(TABLECUE_DECLARE)
}  // namespace senders

namespace {

struct BuiltIn {
  std::string_view name{};
  Sender* read{};
};

#define TABLECUE_LIST(name) BuiltIn{#name, senders::name},
constexpr std::array built_ins{TABLECUE_SENDERS(TABLECUE_LIST)};

[[noreturn]] void refuse_unknown(std::string_view name, const Locations& locations) {
  const std::vector<std::string_view> names = feed_names(locations);
  const std::optional<std::string_view> nearest = nearest_spelling(name, names);
  const std::string advice =
      nearest ? fmt::format("Did you mean {}?", quote(*nearest)) : fmt::format("There are {}.", fmt::join(names, ", "));
  throw not_found("there is no feed {}. {}", quote(name), advice);
}

// CloudEvents webhooks ask for consent with OPTIONS. Older MinIO releases probe with HEAD, and take any answer.
Handshake handshake_for(const FeedRequest& request) {
  Handshake handshake{.body = "{}", .headers = {{"Allow", "POST, OPTIONS, GET, HEAD"}}};
  if (const std::string_view origin = request.header("webhook-request-origin"); !origin.empty()) {
    handshake.headers.emplace_back("WebHook-Allowed-Origin", origin);
    handshake.headers.emplace_back("WebHook-Allowed-Rate", "*");
  }
  return handshake;
}

}  // namespace

std::vector<std::string_view> built_in_feeds() {
  std::vector<std::string_view> names(built_ins.size());
  std::ranges::transform(built_ins, names.begin(), &BuiltIn::name);
  return names;
}

std::vector<std::string_view> feed_names(const Locations& locations) {
  std::vector<std::string_view> names = built_in_feeds();
  for (const FeedSpec& feed : locations.feeds()) names.emplace_back(feed.name);
  return names;
}

FeedResult read_feed(std::string_view name, const FeedRequest& request, const Locations& locations) {
  const auto* const built_in = std::ranges::find(built_ins, name, &BuiltIn::name);
  const std::span<const FeedSpec> feeds = locations.feeds();
  const auto mapped = std::ranges::find(feeds, name, &FeedSpec::name);
  if (built_in == built_ins.end() && mapped == feeds.end()) refuse_unknown(name, locations);

  FeedResult result;
  if (request.method != "POST") {
    result.handshake = handshake_for(request);
  } else if (built_in != built_ins.end()) {
    result.attempt([&] { built_in->read(request, locations, result); });
  } else {
    read_mapped_feed(*mapped, request, locations, result);
  }
  return result;
}

}  // namespace tablecue
