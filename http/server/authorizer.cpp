#include "http/server/authorizer.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include "base/text.h"

namespace tablecue {
namespace {

std::string_view without_port(std::string_view host) {
  const std::size_t last = host.find_last_not_of("0123456789");
  return last != std::string_view::npos && host[last] == ':' ? host.substr(0, last) : host;
}

bool is_loopback(std::string_view name) {
  if (name == "127.0.0.1") return true;
  if (name.starts_with('[') && name.ends_with(']')) {
    in6_addr address{};
    return inet_pton(AF_INET6, std::string(name.substr(1, name.size() - 2)).c_str(), &address) == 1 &&
           IN6_IS_ADDR_LOOPBACK(&address);
  }
  const std::string lower = ascii_lower(name);
  in_addr address{};
  return lower == "localhost" || lower == "localhost." ||
         (lower.starts_with("127.") && inet_pton(AF_INET, lower.c_str(), &address) == 1);
}

}  // namespace

BodyPolicy admit_local_caller(const Request& request) {
  const char* const scheme = request.over_tls ? "https://" : "http://";
  for (const auto& [name, value] : request.headers) {
    if (name == "host" && !is_loopback(without_port(value))) {
      throw Refusal(Refusal::Kind::forbidden,
                    fmt::format("the Host {} is not loopback. Use localhost, 127.0.0.1 or [::1].", quote(value)));
    }
    if (name == "origin" && ascii_lower(value) != scheme + ascii_lower(request.header("host"))) {
      throw Refusal(Refusal::Kind::forbidden,
                    fmt::format("the Origin {} is not this server's own, so its pages may not call it", quote(value)));
    }
  }
  return {};
}

}  // namespace tablecue
