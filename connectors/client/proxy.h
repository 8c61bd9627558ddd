#pragma once

// What a failure says when a proxy lies on the way.

#include <string>
#include <string_view>

#include "connectors/client/fetch.h"

namespace tablecue {

// For plain HTTP a proxy answers in the server's place. Gives the reason if the reply shows that the proxy did not
// pass the request on; else empty.
std::string proxy_refusal(const OutboundReply& reply, std::string_view status_line);

// One of libcurl's errors, without the proxy's address, which may be a secret.
std::string without_proxy_address(std::string error, const std::string& proxy);

}  // namespace tablecue
