#pragma once

// Deduplication keys, and the tokens that come from them. Remote systems remember these, so they never change.

#include <string>
#include <string_view>

#include "rules/run/run.h"

namespace tablecue {

// Over the instance, and the run's job, partition, revision, tick, deadline and ranges.
RunKey triggered_key(std::string_view instance, const Run& run);

RunKey forced_key(std::string_view instance, std::string_view job, const std::optional<std::string>& partition,
                  std::string_view token);

// 32 hexadecimal digits that stand for the parts.
std::string digest_of(std::initializer_list<std::string_view> parts);

// KEY for the first attempt, then KEY-2 and so on.
std::string idempotency_key(const Run& run);

// Proves that a callback comes from the target of this attempt. `secret` belongs to the data directory.
std::string callback_token(std::string_view secret, const Run& run);
bool is_callback_token(std::string_view token, std::string_view secret, const Run& run);

}  // namespace tablecue
