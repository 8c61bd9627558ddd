#pragma once

#include <string>

namespace tablecue {

// How a connection to another server is made. The files are PEM.
struct Outbound {
  std::string proxy{};
  std::string no_proxy{};  // Hosts, domains and networks, with commas between them.
  std::string ca_file{};   // Trusted in place of the system's certificates.
  std::string client_certificate{};
  std::string client_key{};

  bool operator==(const Outbound&) const = default;
};

}  // namespace tablecue
