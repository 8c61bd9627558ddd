#pragma once

#include <string>
#include <vector>

#include "base/outbound.h"
#include "base/time.h"

namespace tablecue {

struct OutboundRequest {
  std::string method{"GET"};
  std::string url{};
  std::vector<std::pair<std::string, std::string>> headers{};
  std::string body{};
  Duration timeout{std::chrono::seconds(30)};
  std::size_t max_reply_bytes{std::size_t{256} << 20};  // What lies beyond is not read.
  Outbound outbound{};
  // It may then share a connection. libcurl silently sends it again if that turns out to be closed.
  bool is_repeatable{};
};

struct OutboundReply {
  unsigned status{};  // 0 if no answer came; `error` then says why.
  std::string body{};
  std::vector<std::pair<std::string, std::string>> headers{};  // Names in lower case.
  std::string error{};
  bool unsendable{};  // The URL or a header is malformed, so sending it again cannot help.
  bool unsent{};      // No connection was made, so the server cannot have acted on it.

  // Empty if it is absent.
  std::string_view header(std::string_view lower_name) const;
};

// Sends the request once, on a connection of its own, and waits. HTTP and HTTPS only; no redirects.
OutboundReply fetch(const OutboundRequest& request);

}  // namespace tablecue
