#include "app/client/terminal.h"

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <boost/locale/utf.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/text.h"

namespace tablecue::client {
namespace {

namespace json = boost::json;

// C0, DEL and C1, and the marks that reorder a line.
bool steers_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string with_escapes(std::string_view text, std::string (*escape)(std::uint32_t code)) {
  const std::string valid = valid_utf8(text);
  std::string result;
  for (const char* at = valid.data(); at != valid.data() + valid.size();) {
    const char* const start = at;
    const char32_t code = boost::locale::utf::utf_traits<char>::decode_valid(at);
    result += steers_terminal(code) ? escape(code) : std::string(start, at);
  }
  return result;
}

std::string json_escape(std::uint32_t code) { return fmt::format("\\u{:04x}", code); }
std::string text_escape(std::uint32_t code) { return code < 0x80 ? fmt::format("\\x{:02x}", code) : json_escape(code); }

std::string styled(std::string_view text, int style) {
  if (!is_interactive() || !environment_variable("NO_COLOR").value_or("").empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", style, text);
}

// fmt knows which characters take two columns, but tells only by how it pads.
std::size_t columns_of(std::string_view text) {
  const std::size_t wide = 2 * text.size();
  return wide + text.size() - fmt::formatted_size("{:<{}}", text, wide);
}

}  // namespace

std::string printable(std::string_view text) { return with_escapes(text, text_escape); }

std::string printable_lines(std::string_view text) {
  return with_escapes(text, [](std::uint32_t code) { return code == '\n' ? std::string("\n") : text_escape(code); });
}

bool is_interactive() {
  static const bool interactive = isatty(STDOUT_FILENO) == 1 && environment_variable("TERM") != "dumb";
  return interactive;
}

std::string coloured(std::string_view state) {
  constexpr int red = 31;
  constexpr int green = 32;
  constexpr int yellow = 33;
  constexpr int cyan = 36;
  const auto is_any = [&](std::initializer_list<std::string_view> states) {
    return std::ranges::find(states, state) != states.end();
  };
  if (is_any({"failed", "unknown", "error", "blocked", "dropped", "unreachable"})) return styled(state, red);
  if (is_any({"succeeded", "ok", "idle"})) return styled(state, green);
  if (is_any({"paused", "cancelled", "not_run"})) return styled(state, yellow);
  if (is_any({"running", "queued", "waiting"})) return styled(state, cyan);
  return std::string(state);
}

const json::value& field(const json::value& object, std::string_view name) {
  static const json::value absent;
  const json::value* const found = object.is_object() ? object.get_object().if_contains(name) : nullptr;
  return found != nullptr ? *found : absent;
}

std::string cell(const json::value& value) {
  if (value.is_null()) return "-";
  if (const auto* const items = value.if_array()) {
    Row parts;
    for (const json::value& item : *items) parts.push_back(cell(item));
    return fmt::format("{}", fmt::join(parts, " "));
  }
  return value.is_string() ? printable(value.get_string()) : json_line(value);
}

std::string cell(const json::value& object, std::string_view name) { return cell(field(object, name)); }

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void print_table(const std::vector<Row>& rows) {
  constexpr int bold = 1;
  const Row& heading = rows.front();
  std::vector<std::size_t> widths(heading.size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], columns_of(row[column]));
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += heading[column] == "STATE" ? coloured(row[column]) : row[column];
      line.append(widths[column] - columns_of(row[column]) + 2, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", &row == &heading ? styled(line, bold) : line);
  }
}

std::string json_line(const json::value& value) { return with_escapes(json::serialize(value), json_escape); }

void print_json(const json::value& value) { fmt::print("{}\n", json_line(value)); }

}  // namespace tablecue::client
