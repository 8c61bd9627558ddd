#pragma once

#include <filesystem>

#include "app/config/reader.h"
#include "base/outbound.h"

namespace tablecue::config {

// proxy, ca_file, client_certificate and client_key. What they read takes the place of the defaults that
// `outbound` comes with. Its proxy holds references to secrets, as what is stored does.
std::vector<Key> outbound_keys(Outbound& outbound, const std::filesystem::path& folder);

// The map under the top-level `outbound`, which has no_proxy too.
Outbound read_outbound(Reader& reader, const Value& map, const std::filesystem::path& folder);

// With the values of its secrets.
Outbound with_environment(Outbound outbound);

// An address to which paths are added, with no slash at the end. No message shows it, since it may hold a password.
std::string as_address(const Value& value);

}  // namespace tablecue::config
