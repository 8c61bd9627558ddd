#include "bench/sockets.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>

#include <fcntl.h>
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include "base/text.h"

namespace tablecue::bench {
namespace {

int lower_letter(unsigned char letter) { return std::tolower(letter); }

void turn_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  checked(setsockopt(socket.get(), level, option, &on, sizeof on), "setsockopt");
}

}  // namespace

std::string Endpoint::authority() const { return (host.find(':') == host.npos ? host : "[" + host + "]") + ":" + port; }

Endpoint parse_url(std::string_view url) {
  constexpr std::string_view scheme = "http://";
  std::string_view rest = url.substr(std::min(url.size(), scheme.size()));
  if (rest.ends_with('/')) rest.remove_suffix(1);
  if (!ascii_lower(url).starts_with(scheme) || rest.empty() || rest.find_first_of("/@?# ") != rest.npos) {
    throw std::runtime_error("the URL must have the form http://HOST:PORT; the load generator does not speak TLS");
  }
  std::string_view port = "80";
  if (const auto colon = rest.rfind(':'); colon != rest.npos && !rest.ends_with(']')) {
    port = rest.substr(colon + 1);
    rest = rest.substr(0, colon);
  }
  if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);
  return {std::string(rest), std::string(port)};
}

Descriptor connect_to(const Endpoint& endpoint) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(endpoint.host.c_str(), endpoint.port.c_str(), &hints, &found); error != 0) {
    throw std::runtime_error(fmt::format("cannot find {}: {}", endpoint.authority(), gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  int error = 0;
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    Descriptor connection(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connection.get() >= 0 && connect(connection.get(), address->ai_addr, address->ai_addrlen) == 0) {
      turn_on(connection, IPPROTO_TCP, TCP_NODELAY);
      checked(fcntl(connection.get(), F_SETFL, O_NONBLOCK), "fcntl");
      return connection;
    }
    error = errno;
  }
  throw std::system_error(error, std::generic_category(), "cannot connect to " + endpoint.authority());
}

Descriptor listen_on_loopback(std::uint16_t port) {
  Descriptor listener(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
  turn_on(listener, SOL_SOCKET, SO_REUSEADDR);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const std::string what = fmt::format("cannot listen on 127.0.0.1:{}", port);
  checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), what);
  checked(listen(listener.get(), SOMAXCONN), what);
  return listener;
}

std::uint16_t port_of(const Descriptor& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  checked(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

bool receive(const Descriptor& socket, std::string& buffer) {
  std::array<char, 16384> bytes;
  const ssize_t count = recv(socket.get(), bytes.data(), bytes.size(), 0);
  if (count > 0) buffer.append(bytes.data(), count);
  return count > 0 || (count < 0 && errno == EAGAIN);
}

std::string post_head(const Endpoint& endpoint, std::string_view path, std::string_view token) {
  return fmt::format("POST {} HTTP/1.1\r\nHost: {}\r\nContent-Type: application/json\r\n{}Content-Length: ", path,
                     endpoint.authority(), token.empty() ? "" : fmt::format("Authorization: Bearer {}\r\n", token));
}

std::string_view Message::header(std::string_view name) const {
  for (auto end = head.find('\n'); end != head.npos; end = head.find('\n', end + 1)) {
    const std::string_view line = head.substr(end + 1);
    if (line.size() > name.size() && line[name.size()] == ':' &&
        std::ranges::equal(line.substr(0, name.size()), name, {}, lower_letter)) {
      return trimmed(line.substr(0, line.find('\r')).substr(name.size() + 1));
    }
  }
  return {};
}

std::optional<Message> whole_message(std::string_view buffer) {
  constexpr std::string_view blank_line = "\r\n\r\n";
  const auto head_end = buffer.find(blank_line);
  if (head_end == buffer.npos) return std::nullopt;
  const Message message{buffer.substr(0, head_end), buffer.substr(head_end + blank_line.size())};
  std::size_t length = 0;
  if (const std::string_view text = message.header("content-length"); !text.empty()) {
    std::from_chars(text.data(), text.data() + text.size(), length);
  } else if (!message.header("transfer-encoding").empty()) {
    throw std::runtime_error("got a chunked message, which the harness does not read. Connect without a proxy.");
  }
  if (message.body.size() < length) return std::nullopt;
  return message;
}

}  // namespace tablecue::bench
