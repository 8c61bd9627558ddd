#pragma once

// What every sender takes and gives. A sender is a pure function, safe on any thread: it never opens a connection.

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/feeds/json.h"
#include "connectors/feeds/locations.h"
#include "rules/table/notice.h"

namespace tablecue {

// A request that gives more is refused as too large.
constexpr std::size_t max_notices_in_request = 100'000;
// Of each kind. Events past these are only counted.
constexpr std::size_t max_kept_reasons = 5;

using HeaderList = std::vector<std::pair<std::string, std::string>>;

// What a sender keeps from one event for a later one, across restarts, until it is as old as the retention time. It is
// durable before the request is answered.
class SenderMemory {
 public:
  virtual ~SenderMemory() = default;

  // Empty if there is none.
  virtual std::string recall(std::string_view id) const = 0;
  virtual void remember(std::string_view id, std::string text) = 0;
};

struct FeedRequest {
  std::string_view method{"POST"};
  std::span<const HeaderList::value_type> headers{};  // Names in lower case.
  std::map<std::string, std::string> query{};
  std::string_view body{};
  SenderMemory* memory{};  // May be null.

  // Empty if it is absent.
  std::string_view header(std::string_view lower_name) const;
};

// The 200 that a sender wants to see before it sends events.
struct Handshake {
  std::string body{};
  HeaderList headers{};
};

// An SNS topic that waits for someone to open `url`.
struct Subscription {
  std::string topic{};
  std::string url{};
};

// The events that were ignored for one kind of cause.
struct Ignored {
  std::size_t count{};
  std::vector<std::string> reasons{};  // The first few.

  void add(std::string reason);
};

struct FeedResult {
  std::vector<Notice> notices{};
  Ignored unrelated{};  // Sound events that commit nothing, such as a data file's.
  Ignored rejected{};   // Events that make no sense or may not be sent: someone should look.
  std::optional<Handshake> handshake{};
  std::optional<Subscription> subscription{};
  std::string confirmed_topic{};  // An SNS topic that is seen to deliver.
  std::size_t partition_values{};

  std::size_t ignored() const { return unrelated.count + rejected.count; }

  // Throws a Refusal past the limits of one request.
  void add(Notice notice);
  void add_hint(const TableSpec& table, std::string id);

  // If `read` throws a Refusal for bad input, that is one rejected event, and its neighbours are spared.
  void attempt(const std::function<void()>& read);

  // Reads each object of a JSON body in an attempt of its own.
  void for_each_event(std::string_view body, const Json::Visit& read);
};

using Sender = void(const FeedRequest& request, const Locations& locations, FeedResult& result);

// Gives up on the event that is being read.
[[noreturn]] void reject(const std::string& reason);

// The text at `pointer`. Without any, the event is rejected.
std::string_view required_text(Json event, std::string_view pointer);

// Nothing if it cannot be read: an event's time is only for the record, and not worth losing the commit.
std::optional<WallTime> event_time(std::string_view text);

}  // namespace tablecue
