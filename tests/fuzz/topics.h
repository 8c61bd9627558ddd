#pragma once

// The targets of each topic, and what their checks share.

#include <stdexcept>

#include "base/text.h"
#include "tests/fuzz/targets.h"

#define INVARIANT(condition) ((condition) ? void() : throw std::logic_error("does not hold: " #condition))

namespace tablecue::testing {

inline bool is_one_clean_line(std::string_view text) {
  return !text.empty() && valid_utf8(text) == text && !has_control_character(text);
}

std::vector<FuzzTarget> configuration_targets();
std::vector<FuzzTarget> feed_targets();
std::vector<FuzzTarget> parquet_targets();
std::vector<FuzzTarget> record_targets();
std::vector<FuzzTarget> table_log_targets();

}  // namespace tablecue::testing
