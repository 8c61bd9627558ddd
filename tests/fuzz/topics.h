#pragma once

// The targets of each topic, and what their checks share.

#include <array>
#include <stdexcept>

#include <fmt/core.h>
#include <unistd.h>

#include "base/refusal.h"
#include "base/text.h"
#include "tests/fuzz/targets.h"

#define INVARIANT(condition) ((condition) ? void() : throw std::logic_error("does not hold: " #condition))

namespace tablecue::testing {

inline bool is_one_clean_line(std::string_view text) {
  return !text.empty() && valid_utf8(text) == text && !has_control_character(text);
}

// Removes and returns the first line.
inline std::string take_line(std::string_view& text) {
  std::string line(text.substr(0, text.find('\n')));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

// False at a Refusal, which is all that `parse` may throw.
bool is_accepted(const auto& parse) try {
  parse();
  return true;
} catch (const Refusal& refusal) {
  INVARIANT(refusal.kind() == Refusal::Kind::bad_input || refusal.kind() == Refusal::Kind::too_large);
  INVARIANT(is_one_clean_line(refusal.what()));
  return false;
}

// Stands in for the environment, for as long as it lives.
class OneSecret {
 public:
  static constexpr std::string_view value = "Zq8Xw3Jv5Kp1";

  OneSecret() { environ = variables_.data(); }
  ~OneSecret() { environ = real_; }

 private:
  char** real_{environ};
  std::string assignment_{fmt::format("SECRET={}", value)};
  std::array<char*, 2> variables_{assignment_.data(), nullptr};
};

std::vector<FuzzTarget> configuration_targets();
std::vector<FuzzTarget> expression_targets();
std::vector<FuzzTarget> feed_targets();
std::vector<FuzzTarget> file_targets();
std::vector<FuzzTarget> parquet_targets();
std::vector<FuzzTarget> record_targets();
std::vector<FuzzTarget> reply_targets();
std::vector<FuzzTarget> request_targets();
std::vector<FuzzTarget> table_log_targets();

}  // namespace tablecue::testing
