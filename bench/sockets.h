#pragma once

#include <optional>

#include "bench/system.h"

// Just enough TCP and HTTP/1.1 to cost less than what is measured. Every socket is non-blocking.
namespace tablecue::bench {

struct Endpoint {
  std::string host{};
  std::string port{};

  std::string authority() const;
  std::string url() const { return "http://" + authority(); }
};

// Takes http://HOST[:PORT], and throws on anything else.
Endpoint parse_url(std::string_view url);

Descriptor connect_to(const Endpoint& endpoint);
Descriptor listen_on_loopback(std::uint16_t port);
std::uint16_t port_of(const Descriptor& socket);

// Appends what has arrived. False once the other side has closed.
bool receive(const Descriptor& socket, std::string& buffer);

// A POST of JSON, up to the value of its Content-Length. `token` may be empty.
std::string post_head(const Endpoint& endpoint, std::string_view path, std::string_view token);

struct Message {
  std::string_view head{};
  std::string_view body{};

  // `name` is in lower case. Empty if it is absent.
  std::string_view header(std::string_view name) const;
  bool is_success() const { return head.size() > 9 && head[9] == '2'; }
};

// The request or reply in `buffer`, once it is whole. Throws if it is chunked.
std::optional<Message> whole_message(std::string_view buffer);

}  // namespace tablecue::bench
