#pragma once

// The targets of each topic, and what their checks share.

#include <algorithm>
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

  // A fuzzer learns the value from comparisons, and may then write it into the input in any spelling.
  static bool is_leaked(std::string_view message, std::string_view input) {
    const std::string secret = ascii_lower(value);
    const bool could_be_in_input = std::ranges::all_of(
        secret, [lower = ascii_lower(input)](char letter) { return lower.find(letter) != lower.npos; });
    return !could_be_in_input && ascii_lower(message).find(secret) != message.npos;
  }

 private:
  char** real_{environ};
  std::string assignment_{fmt::format("SECRET={}", value)};
  std::array<char*, 2> variables_{assignment_.data(), nullptr};
};

// Gives a URL on loopback that answers with these replies, a line each. A line may start with a status; without one it
// is a 200. The URL is new each time, since routes, credentials and rate limits are remembered by URL.
std::string serve_replies(std::string_view replies);

std::vector<FuzzTarget> command_line_targets();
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
