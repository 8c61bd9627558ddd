#include "connectors/feeds/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/refusal.h"
#include "base/text.h"

namespace tablecue {
namespace {

namespace chrono = std::chrono;

// Delta's names. Changes of schema are left out, since they change what a query returns; so is FSCK, which drops
// rows, and Iceberg's "replace", which is too like Delta's REPLACE TABLE.
constexpr auto maintenance_operations = std::to_array<std::string_view>(
    {"optimize", "reorg", "vacuum", "vacuum start", "vacuum end", "set tblproperties", "unset tblproperties",
     "add constraint", "drop constraint", "upgrade protocol", "compute stats", "cluster by", "row tracking backfill"});

constexpr chrono::sys_days first_day = chrono::year(0) / 1 / 1;
constexpr chrono::sys_days day_after_last = chrono::year(10000) / 1 / 1;

[[noreturn]] void refuse(const char* expected) { throw Refusal(Refusal::Kind::bad_input, expected); }

[[noreturn]] void refuse_version() { refuse("Write a whole number from 0 to 9223372036854775807."); }

[[noreturn]] void refuse_timestamp() {
  refuse("Write a real time of the years 0 to 9999, as RFC 3339 (2026-01-01T09:00:00Z) or milliseconds since 1970.");
}

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// Takes text apart from the left.
struct Cursor {
  std::string_view rest{};

  bool take_one_of(std::string_view bytes) {
    if (rest.empty() || bytes.find(rest.front()) == std::string_view::npos) return false;
    rest.remove_prefix(1);
    return true;
  }

  std::string_view take_digits(std::size_t at_most = std::string_view::npos) {
    std::size_t count = 0;
    while (count < std::min(at_most, rest.size()) && rest[count] >= '0' && rest[count] <= '9') ++count;
    const std::string_view digits = rest.substr(0, count);
    rest.remove_prefix(count);
    return digits;
  }
};

// Decided on the digits, since a double would round 7.00000000000000000001 to 7.
std::int64_t parse_whole_float(std::string_view text) {
  Cursor cursor{text};
  std::string digits(cursor.take_digits());
  if (digits.empty()) refuse_version();
  auto point = std::ssize(digits);
  if (cursor.take_one_of(".")) digits += cursor.take_digits();
  if (cursor.take_one_of("eE")) {
    cursor.take_one_of("+");
    const auto exponent = to_number<std::int16_t>(cursor.rest);
    if (!exponent) refuse_version();
    point += *exponent;
  }
  const auto value = to_number<double>(text);
  const bool whole = digits.find_first_not_of('0', std::max<std::ptrdiff_t>(point, 0)) == std::string::npos;
  if (!value || !whole) refuse_version();
  if (*value >= 0x1p53) {
    refuse("A float this large may have been rounded. Write plain digits, up to 9223372036854775807.");
  }
  return static_cast<std::int64_t>(*value);
}

int take_field(Cursor& cursor, std::size_t width, int most) {
  const std::string_view digits = cursor.take_digits(width);
  const auto value = to_number<int>(digits);
  if (digits.size() != width || !value || *value > most) refuse_timestamp();
  return *value;
}

void take_separator(Cursor& cursor, std::string_view any_of) {
  if (!cursor.take_one_of(any_of)) refuse_timestamp();
}

Duration take_fraction(Cursor& cursor) {
  if (!cursor.take_one_of(".,")) return {};
  constexpr std::size_t microsecond_digits = 6;
  std::string digits(cursor.take_digits().substr(0, microsecond_digits));
  if (digits.empty()) refuse_timestamp();
  digits.resize(microsecond_digits, '0');
  return Duration(*to_number<int>(digits));
}

chrono::minutes parse_offset(std::string_view text) {
  if (text.empty()) refuse("It names no time zone. End it with Z or an offset, as in 2026-01-01T09:00:00+01:00.");
  if (text == "Z" || text == "z" || text == "UTC") return {};
  Cursor cursor{text};
  take_separator(cursor, "+-");
  chrono::minutes offset = chrono::hours(take_field(cursor, 2, 23));
  if (cursor.take_one_of(":") || !cursor.rest.empty()) offset += chrono::minutes(take_field(cursor, 2, 59));
  if (!cursor.rest.empty()) refuse_timestamp();
  return text.starts_with('-') ? -offset : offset;
}

WallTime parse_rfc3339(std::string_view text) {
  Cursor cursor{text};
  const chrono::year year(take_field(cursor, 4, 9999));
  take_separator(cursor, "-");
  const int month = take_field(cursor, 2, 12);
  take_separator(cursor, "-");
  const chrono::year_month_day date = year / month / take_field(cursor, 2, 31);
  if (!date.ok()) refuse_timestamp();
  take_separator(cursor, "Tt ");
  WallTime time = chrono::sys_days(date) + chrono::hours(take_field(cursor, 2, 23));
  take_separator(cursor, ":");
  time += chrono::minutes(take_field(cursor, 2, 59));
  if (cursor.take_one_of(":")) {
    time += chrono::seconds(take_field(cursor, 2, 60));  // 60 is a leap second.
    time += take_fraction(cursor);
  }
  return time - parse_offset(trimmed(cursor.rest));
}

WallTime from_epoch_milliseconds(double count) {
  // As milliseconds, both of these would lie in early 1970.
  if (count >= 1e9 && count < 1e10) refuse("It looks like seconds. Write milliseconds since 1970, or RFC 3339.");
  if (count >= 1900'01'01 && count <= 2999'12'31) {
    refuse("It looks like a date. Write RFC 3339, as in 2026-01-01T09:00:00Z.");
  }
  constexpr double safe_to_convert = 1e15;
  if (std::isnan(count) || std::abs(count) > safe_to_convert) refuse_timestamp();
  return WallTime(chrono::milliseconds(static_cast<std::int64_t>(std::floor(count))));
}

}  // namespace

Version parse_version(std::string_view text) {
  const auto plain = to_number<std::int64_t>(text);
  if (plain && *plain >= 0) return Version{*plain};
  if (text.find_first_of(".eE") == std::string_view::npos) refuse_version();
  return Version{parse_whole_float(text)};
}

WallTime parse_timestamp(std::string_view text) {
  const auto milliseconds = to_number<double>(text);
  const WallTime time = milliseconds ? from_epoch_milliseconds(*milliseconds) : parse_rfc3339(text);
  if (time < first_day || time >= day_after_last) refuse_timestamp();
  return time;
}

bool is_maintenance(std::string_view operation) {
  const std::string lower = ascii_lower(trimmed(operation));
  return std::ranges::find(maintenance_operations, lower) != maintenance_operations.end();
}

}  // namespace tablecue
