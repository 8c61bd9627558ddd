#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/core.h>

namespace tablecue {

// "a, b, c", with a count in place of all past the fifth, and of `unnamed` others.
template <class Item>
std::string list_of(const std::vector<Item>& items, std::size_t unnamed = 0) {
  constexpr std::size_t max_shown = 5;
  const std::size_t shown = std::min(items.size(), max_shown);
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) text += fmt::format("{}{}", i > 0 ? ", " : "", items[i]);
  const std::size_t more = items.size() - shown + unnamed;
  return more > 0 ? fmt::format("{} and {} more", text, more) : text;
}

// As one word of a shell command that the reader may paste.
inline std::string shell_word(std::string_view text) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/=";
  if (text.find_first_not_of(plain) == std::string_view::npos) return std::string(text);
  std::string word = "'";
  for (const char& byte : text) word += byte == '\'' ? std::string_view(R"('\'')") : std::string_view(&byte, 1);
  return word + "'";
}

}  // namespace tablecue
