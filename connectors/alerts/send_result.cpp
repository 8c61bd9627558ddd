#include "connectors/alerts/send_result.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/alerts/plain_text.h"

namespace tablecue {
namespace {

constexpr std::size_t max_reason_bytes = 300;
// Shorter ones would match ordinary words.
constexpr std::size_t min_secret_bytes = 3;
constexpr std::size_t min_secret_part_bytes = 6;

// A reply may escape the signs in a secret, but leaves the words between them as they are.
void add_with_parts(std::string_view secret, std::vector<std::string>& hidden) {
  if (secret.size() >= min_secret_bytes) hidden.emplace_back(secret);
  for (std::size_t start = 0, end = 0; end <= secret.size(); ++end) {
    if (end < secret.size() && is_word(secret.substr(end, 1), "-_")) continue;
    if (end - start >= min_secret_part_bytes) hidden.emplace_back(secret.substr(start, end - start));
    start = end + 1;
  }
}

}  // namespace

std::string reason_from(std::string_view reply, const std::vector<std::string>& secrets) {
  std::vector<std::string> hidden;
  for (const std::string& secret : secrets) {
    add_with_parts(secret, hidden);
    add_with_parts(percent_decoded(secret), hidden);
  }
  std::ranges::sort(hidden, std::greater{}, &std::string::size);
  std::string text(trimmed(reply));
  for (const std::string& secret : hidden) text = replaced(text, secret, "***");
  return cut_to(on_one_line(text), max_reason_bytes);
}

}  // namespace tablecue
