#pragma once

#include <functional>
#include <memory>
#include <string>

#include "connectors/client/event_loop.h"
#include "connectors/client/fetch.h"

namespace tablecue {

// Sends many requests at once, each as `fetch` would, on the loop's thread.
class HttpClient {
 public:
  // At that many connections an idle one is closed to make room, or else the request waits. Zero is no limit.
  explicit HttpClient(EventLoop& loop, std::size_t max_connections = 0);
  ~HttpClient();

  // Calls back once, and never from within this call. Dropping the result closes the connection.
  [[nodiscard]] Pending send(OutboundRequest request, std::function<void(OutboundReply)> on_reply);

  // Whether the request of what `send` gave may have gone out. It has not while the connection is being made.
  static bool is_connected(const Pending& exchange);

 private:
  class Multi;
  std::unique_ptr<Multi> multi_;
};

// "https://host:443": safe to log. Empty for a malformed URL.
std::string origin_of(const std::string& url);

// The wait that a Retry-After header asks for, in seconds or as a date, up to a day. Zero if there is none.
std::chrono::seconds retry_after(const OutboundReply& reply);

}  // namespace tablecue
