#pragma once

// The body of POST /v1/commits.

#include <string_view>
#include <vector>

#include "rules/notice.h"

namespace tablecue {

// A request with more is refused as too large.
constexpr std::size_t max_items_in_request = 10'000;
constexpr std::size_t max_partition_values_in_request = 1'000'000;

// Reads one JSON object, an array of them, or several in a row (JSON Lines), in UTF-8 or UTF-16. It reads all of the
// body or throws a Refusal that names the item and the field. `idempotency_key` is that header's value, or empty: it
// is the id of a body of one bare object that has none. Safe on any thread.
std::vector<Notice> parse_commits(std::string_view body, std::string_view idempotency_key);

}  // namespace tablecue
