#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tablecue {

std::string ascii_lower(std::string_view text);

// Without the ASCII white space at both ends.
std::string_view trimmed(std::string_view text);

bool has_control_character(std::string_view text);

// True for one or more ASCII letters, digits and `signs`.
bool is_word(std::string_view text, std::string_view signs);

// Nothing unless all of the text is a number that fits. An integer may be given a base.
template <class Number = std::int64_t>
std::optional<Number> to_number(std::string_view text, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

// A user's text inside a message: in double quotes, on one line, valid UTF-8, and cut short if it is long.
std::string quote(std::string_view text);

// With U+FFFD in place of every byte that is not part of valid UTF-8.
std::string valid_utf8(std::string_view text);

// With every byte but letters, digits, -._~ and `spared` as %XX, so that it is one segment or value of a URL.
std::string percent_encode(std::string_view text, const char* spared = "");

// The candidate that `word` is most likely a slip for, if any is near enough.
std::optional<std::string_view> nearest_spelling(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace tablecue
