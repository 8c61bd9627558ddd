#include "connectors/alerts/plain_text.h"

#include <algorithm>

#include "base/text.h"

namespace tablecue {

std::string on_one_line(std::string_view text) {
  constexpr std::size_t max_shown_bytes = 2000;
  std::string line = valid_utf8(text.substr(0, max_shown_bytes));
  std::ranges::replace_if(line, [](const char& byte) { return has_control_character({&byte, 1}); }, ' ');
  // Some mail readers break a line at these too.
  for (const std::string_view separator : {"\u0085", "\u2028", "\u2029"}) line = replaced(line, separator, " ");
  return text.size() > max_shown_bytes ? line + "..." : line;
}

std::string cut_to(std::string text, std::size_t max_bytes) {
  constexpr std::string_view ellipsis = "...";
  if (text.size() <= max_bytes) return text;
  std::size_t end = max_bytes - ellipsis.size();
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return text.erase(end).append(ellipsis);
}

std::string replaced(std::string_view text, std::string_view part, std::string_view with) {
  std::string result;
  for (auto at = text.find(part); at != text.npos; at = text.find(part)) {
    result.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + part.size());
  }
  return result.append(text);
}

// Slack reads &, < and > as markup. Others also read @name and [text](link), which a zero-width space undoes.
std::string for_chat(std::string_view text) {
  std::string safe;
  for (const char byte : text) {
    switch (byte) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '@': safe += "@\u200b"; break;
      case ']': safe += "]\u200b"; break;
      default: safe += byte;
    }
  }
  return safe;
}

std::string without_links(std::string_view text) {
  return replaced(replaced(text, "://", ":\u200b//"), "www.", "www\u200b.");
}

}  // namespace tablecue
