#pragma once

// Signatures by the Standard Webhooks specification, of its symmetric kind "v1".

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "http/server/message.h"

namespace tablecue {

// A request whose webhook-timestamp is further than this from the clock, either way, is refused.
constexpr std::chrono::minutes max_signature_age{5};

// The key in a token that starts with "whsec_", whose form the configuration has checked; nothing for any other.
std::optional<std::string> signing_key_in(std::string_view token);

// Whether it has all three webhook- headers.
bool claims_signature(const Request& request);

bool has_fresh_timestamp(const Request& request, std::chrono::system_clock::time_point now);

// The body must be as it was sent. One match among the request's signatures is enough.
bool is_signed_with(const Request& request, std::string_view key);

}  // namespace tablecue
