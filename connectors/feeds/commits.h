#pragma once

// The body of POST /v1/commits.

#include <array>
#include <string_view>
#include <vector>

#include "rules/definition/spec.h"
#include "rules/table/notice.h"

namespace tablecue {

// A request with more is refused as too large.
constexpr std::size_t max_items_in_request = 10'000;
constexpr std::size_t max_partition_values_in_request = 1'000'000;

constexpr auto commit_fields = std::to_array<std::string_view>(
    {"table", "version", "id", "event", "data_change", "operation", "timestamp", "partitions", "table_id"});

// Reads one JSON object, an array of them, or several in a row (JSON Lines), in UTF-8 or UTF-16. It reads all of the
// body or throws a Refusal that names the item and the field. `idempotency_key` is that header's value, or empty: it
// is the id of a body of one bare object that has none. Safe on any thread.
std::vector<Notice> parse_commits(std::string_view body, std::string_view idempotency_key);

// One item of such a body, from the JSON text of each of its fields. Throws a Refusal that names the field.
Notice parse_commit_fields(const TextMap& fields);

}  // namespace tablecue
