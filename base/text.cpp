#include "base/text.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include <boost/locale/utf.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/grammar/alnum_chars.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/core.h>

namespace tablecue {
namespace {

bool is_control(char byte) { return static_cast<unsigned char>(byte) < 0x20 || byte == 0x7f; }

// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> older(right.size() + 1);
  std::vector<std::size_t> last(right.size() + 1);
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= left.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= right.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (left[i - 1] == right[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
    std::swap(older, last);
    std::swap(last, row);
  }
  return last.back();
}

}  // namespace

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n\f\v";
  const auto first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

bool has_control_character(std::string_view text) { return std::ranges::any_of(text, is_control); }

bool is_word(std::string_view text, std::string_view signs) {
  return !text.empty() && std::ranges::all_of(text, [&](char byte) {
    return boost::urls::grammar::alnum_chars(byte) || signs.find(byte) != std::string_view::npos;
  });
}

std::string quote(std::string_view text) {
  constexpr std::size_t max_shown_bytes = 200;
  std::string result = "\"";
  for (const char byte : valid_utf8(text.substr(0, max_shown_bytes))) {
    if (is_control(byte)) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    } else {
      result += byte;
    }
  }
  return result + (text.size() > max_shown_bytes ? "...\"" : "\"");
}

std::string valid_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  std::string valid;
  const char* copied = text.begin();
  const auto is_wide = [](char byte) { return static_cast<unsigned char>(byte) >= 0x80; };
  for (const char* at = copied; (at = std::find_if(at, text.end(), is_wide)) != text.end();) {
    const char* const start = at;
    if (utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, text.end()))) continue;
    valid.append(copied, start).append("\uFFFD");
    copied = at = start + 1;
  }
  valid.append(copied, text.end());
  return valid;
}

// Boost.URL asserts that % is not among the spared.
std::string percent_encode(std::string_view text, const char* spared) {
  return boost::urls::encode(text, boost::urls::unreserved_chars + boost::urls::grammar::lut_chars(spared));
}

std::optional<std::string_view> nearest_spelling(std::string_view word, std::span<const std::string_view> candidates) {
  const std::string lower = ascii_lower(word);
  std::optional<std::string_view> nearest;
  std::size_t to_beat = std::max<std::size_t>(2, lower.size() / 3) + 1;
  for (const std::string_view candidate : candidates) {
    if (std::max(candidate.size(), lower.size()) - std::min(candidate.size(), lower.size()) >= to_beat) continue;
    const std::size_t distance = edit_distance(lower, ascii_lower(candidate));
    if (distance < to_beat) {
      nearest = candidate;
      to_beat = distance;
    }
  }
  return nearest;
}

}  // namespace tablecue
