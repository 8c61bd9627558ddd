#include "connectors/feeds/sender.h"

#include <algorithm>

#include "base/refusal.h"
#include "connectors/feeds/commits.h"
#include "connectors/feeds/values.h"

namespace tablecue {

std::string_view FeedRequest::header(std::string_view lower_name) const {
  const auto found = std::ranges::find(headers, lower_name, &HeaderList::value_type::first);
  return found == headers.end() ? std::string_view{} : std::string_view(found->second);
}

void Ignored::add(std::string reason) {
  ++count;
  if (reasons.size() < max_kept_reasons) reasons.push_back(std::move(reason));
}

void FeedResult::add(Notice notice) {
  for (const PartitionValues& partition : notice.commit.partitions) {
    partition_values += std::max<std::size_t>(partition.size(), 1);
  }
  if (notices.size() == max_notices_in_request || partition_values > max_partition_values_in_request) {
    throw Refusal(Refusal::Kind::too_large,
                  fmt::format("the body has more than {} commits or {} partition values. Send it in several requests.",
                              max_notices_in_request, max_partition_values_in_request));
  }
  notices.push_back(std::move(notice));
}

void FeedResult::add_hint(const TableSpec& table, std::string id) {
  add({.table = table.name, .commit = {.id = std::move(id)}, .is_hint = true});
}

void FeedResult::attempt(const std::function<void()>& read) {
  try {
    read();
  } catch (const Refusal& refusal) {
    if (refusal.kind() != Refusal::Kind::bad_input) throw;
    rejected.add(refusal.what());
  }
}

void FeedResult::for_each_event(std::string_view body, const Json::Visit& read) {
  attempt([&] {
    for_each_json(body, [&](Json event) {
      if (event.is_object()) {
        attempt([&] { read(event); });
      } else {
        rejected.add("an event is not a JSON object");
      }
    });
  });
}

void reject(const std::string& reason) { throw Refusal(Refusal::Kind::bad_input, reason); }

std::string_view required_text(Json event, std::string_view pointer) {
  const std::string_view text = event.text(pointer);
  if (text.empty()) reject(fmt::format("an event has no {}", pointer));
  return text;
}

std::optional<WallTime> event_time(std::string_view text) {
  if (text.empty()) return std::nullopt;
  try {
    return parse_timestamp(text);
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

}  // namespace tablecue
