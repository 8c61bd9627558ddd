#include "rules/calendar/date_spelling.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/refusal.h"
#include "base/text.h"

namespace tablecue {
namespace {

constexpr std::size_t longest_date = 48;
// Outside these, four digits are more likely part of an id.
constexpr int first_year = 1900;
constexpr int last_year = 2999;

struct Token {
  int value{};
  std::size_t digits{};  // 0 for a month's name.

  bool is_year() const { return digits == 4 && value >= first_year && value <= last_year; }
  bool is_short() const { return digits <= 2; }
};

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
bool is_letter(char byte) { return byte >= 'a' && byte <= 'z'; }

int number_in(std::string_view digits) {
  int value = 0;
  for (const char digit : digits.substr(0, 9)) value = (value * 10) + (digit - '0');
  return value;
}

std::optional<int> month_named(std::string_view word) {
  constexpr std::array<std::string_view, 12> names{"january",   "february", "march",    "april",
                                                   "may",       "june",     "july",     "august",
                                                   "september", "october",  "november", "december"};
  const auto* const found = std::ranges::find_if(names, [&](auto name) { return name.starts_with(word); });
  return word.size() < 3 || found == names.end() ? std::nullopt
                                                 : std::optional(static_cast<int>(found - names.begin()) + 1);
}

// Removes "Z", " UTC" or an offset from the end of a time.
std::optional<int> take_offset(std::string_view& text) {
  for (const std::string_view suffix : {"z", "utc"}) {
    if (!text.ends_with(suffix)) continue;
    text = trimmed(text.substr(0, text.size() - suffix.size()));
    return 0;
  }
  const std::size_t sign = text.find_first_of("+-", text.find(':'));
  if (sign == std::string_view::npos) return std::nullopt;
  std::string digits(text.substr(sign + 1));
  std::erase(digits, ':');
  if ((digits.size() != 2 && digits.size() != 4) || !std::ranges::all_of(digits, is_digit)) return std::nullopt;
  const int minutes =
      ((number_in(digits.substr(0, 2)) * 60) + number_in(digits.substr(2))) * (text[sign] == '-' ? -1 : 1);
  text = trimmed(text.substr(0, sign));
  return minutes;
}

// 20260101 and 053000 become a token for each of their fields.
void add_digits(std::vector<Token>& tokens, std::string_view digits, std::optional<Period> expected) {
  const bool is_packed_date =
      tokens.empty() && (digits.size() == 8 || (digits.size() == 6 && expected == Period::month) ||
                         (digits.size() == 10 && expected == Period::hour));
  const bool is_packed_time = tokens.size() == 3 && (digits.size() == 4 || digits.size() == 6);
  for (std::size_t width = is_packed_date ? 4 : is_packed_time ? 2 : digits.size(); !digits.empty(); width = 2) {
    tokens.push_back({number_in(digits.substr(0, width)), width});
    digits.remove_prefix(width);
  }
}

// Empty if the text holds anything but numbers, months' names and what stands between them.
std::vector<Token> tokens_of(std::string_view text, std::optional<Period> expected) {
  std::vector<Token> tokens;
  if (text.starts_with('-')) return {};
  while (!text.empty()) {
    const auto kind = is_digit(text.front()) ? is_digit : is_letter;
    const std::string_view word(text.begin(), std::ranges::find_if_not(text, kind));
    if (word.empty()) {
      if (std::string_view("-/._ ,:").find(text.front()) == std::string_view::npos) return {};
    } else if (is_digit(word.front())) {
      add_digits(tokens, word, expected);
    } else if (const auto month = month_named(word)) {
      tokens.push_back({*month, 0});
    } else if (word != "t" || tokens.size() != 3) {
      return {};
    }
    text.remove_prefix(std::max<std::size_t>(word.size(), 1));
  }
  return tokens;
}

Refusal ambiguous(std::string_view text) {
  return {Refusal::Kind::bad_input, quote(text) + " can be read as more than one date. Write it as YYYY-MM-DD"};
}

// Puts a date that ends with its year into the order year, month, day.
void put_year_first(std::vector<Token>& tokens, std::string_view text) {
  if (tokens.size() == 2 && tokens[0].digits == 0 && tokens[1].is_year()) std::swap(tokens[0], tokens[1]);
  if (tokens.size() < 3 || !tokens[0].is_short() || !tokens[1].is_short()) return;
  const Token first = tokens[0];
  const Token second = tokens[1];
  if (!tokens[2].is_year()) {
    const bool has_short_year = tokens.size() == 3 && tokens[2].digits == 2;
    if (has_short_year && (first.digits + second.digits == 4 || text.find('/') != std::string_view::npos)) {
      throw ambiguous(text);
    }
    return;
  }
  const bool month_is_first = first.digits == 0 || second.value > 12;
  if (!month_is_first && second.digits != 0 && first.value <= 12 && first.value != second.value) throw ambiguous(text);
  tokens[0] = tokens[2];
  tokens[1] = month_is_first ? first : second;
  tokens[2] = month_is_first ? second : first;
}

}  // namespace

std::optional<SpeltDate> read_date(std::string_view text, std::optional<Period> expected) {
  if (text.size() > longest_date) return std::nullopt;
  const std::string lowered = ascii_lower(trimmed(text));
  std::string_view rest = lowered;
  const auto offset = take_offset(rest);
  std::vector<Token> tokens = tokens_of(rest, expected);
  put_year_first(tokens, text);
  constexpr std::size_t fields_to_the_second = 6;
  if (tokens.size() < 2 || tokens.size() > fields_to_the_second + 1 || !tokens[0].is_year()) return std::nullopt;
  tokens.resize(std::min(tokens.size(), fields_to_the_second));
  if (!std::all_of(tokens.begin() + 1, tokens.end(), [](Token token) { return token.is_short(); })) return std::nullopt;
  // 2026.10 is as likely a number or a release.
  if (tokens.size() == 2 && !expected && rest.find('.') != std::string_view::npos) return std::nullopt;

  SpeltDate date{.period = tokens.size() == 2   ? Period::month
                           : tokens.size() == 3 ? Period::day
                                                : Period::hour,
                 .year = tokens[0].value,
                 .month = tokens[1].value,
                 .offset_minutes = offset};
  if (tokens.size() > 2) date.day = tokens[2].value;
  if (tokens.size() > 3) date.hour = tokens[3].value;
  if (tokens.size() > 4) date.minute = tokens[4].value;
  if ((std::chrono::year(date.year) / date.month / date.day).ok() && date.hour < 24 && date.minute < 60) return date;
  if (!expected && (tokens.size() == 2 || std::ranges::all_of(rest, is_digit))) return std::nullopt;
  throw Refusal(Refusal::Kind::bad_input, quote(text) + " is not in the calendar");
}

std::optional<SpeltDate> read_long_period(std::string_view text, std::optional<Period> expected) {
  const std::string lowered = ascii_lower(trimmed(text));
  std::string_view rest = lowered;
  const auto year = to_number(rest.substr(0, 4));
  if (year < first_year || year > last_year) return std::nullopt;
  SpeltDate date{.period = Period::year, .year = static_cast<int>(*year), .month = 1};
  rest.remove_prefix(4);
  if (rest.empty()) return date;
  if (std::string_view("-/_ ").find(rest.front()) != std::string_view::npos) rest.remove_prefix(1);
  const bool has_letter = rest.starts_with('w') || rest.starts_with('q');
  const auto period = !has_letter ? expected : rest.front() == 'w' ? Period::week : Period::quarter;
  if (has_letter) rest.remove_prefix(1);
  const bool is_number = !rest.empty() && rest.size() <= 2 && std::ranges::all_of(rest, is_digit);
  if (!is_number || (period != Period::week && period != Period::quarter)) return std::nullopt;

  using namespace std::chrono;
  const int number = number_in(rest);
  // An ISO week belongs to the year of its Thursday.
  const sys_days thursday = sys_days(std::chrono::year(date.year) / January / Thursday[1]) + weeks(number - 1);
  const bool exists = period == Period::week ? static_cast<int>(year_month_day(thursday).year()) == date.year
                                             : number >= 1 && number <= 4;
  if (!exists) throw Refusal(Refusal::Kind::bad_input, quote(text) + " is not in the calendar");
  if (period == Period::quarter) return SpeltDate{.period = *period, .year = date.year, .month = (3 * number) - 2};
  const year_month_day monday(thursday - days(3));
  return SpeltDate{*period, static_cast<int>(monday.year()), static_cast<int>(static_cast<unsigned>(monday.month())),
                   static_cast<int>(static_cast<unsigned>(monday.day()))};
}

}  // namespace tablecue
