#pragma once

// What the targets that are reached over HTTP have in common.

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "connectors/targets/launcher.h"

namespace tablecue {

constexpr Duration first_resend = std::chrono::milliseconds(500);
constexpr Duration longest_resend = std::chrono::seconds(30);
constexpr std::chrono::seconds longest_retry_after = std::chrono::minutes(5);  // One that asks for more gets this.
constexpr int max_logged_tries = 20;                                           // Later ones are only counted.

// No answer, 408, 429 or 5xx.
bool is_passing_failure(unsigned status);

// True if an earlier process, or an earlier attempt under the same key, may have sent a request.
bool has_past(const Attempt& attempt);

// Errors carry timings and request numbers, which are not worth a write each.
bool is_same_trouble(std::string one, std::string other);

// Spreads out the attempts that one outage failed together.
Duration with_jitter(Duration delay);

// For a target that echoes the request in its complaint.
void hide(std::string_view secret, std::string& text);

// Why no request may go to this URL or path, if a segment of the path is "." or "..": clients and servers take that
// for a step along the path, percent-encoded or not. With `only_encoded`, plain dots pass, as the author's own steps.
std::optional<std::string> route_problem(std::string_view url, bool only_encoded);

}  // namespace tablecue
