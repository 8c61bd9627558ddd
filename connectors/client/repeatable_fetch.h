#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "connectors/client/fetch.h"

namespace tablecue {

// For AWS Signature Version 4.
struct AwsSigner {
  std::string region{};
  std::string access_key{};
  std::string secret_key{};
  std::string session_token{};
  std::string service{"s3"};
};

// As `fetch`, for a request that may safely arrive twice: it reuses the calling thread's connections. A stop ends it
// at once, with no answer. The path and query of a signed request are already encoded, and the query sorted by name:
// libcurl signs them as they stand.
OutboundReply fetch_repeatable(OutboundRequest request, const std::stop_token& stop,
                               const std::optional<AwsSigner>& signer = std::nullopt);

}  // namespace tablecue
