#include "connectors/feeds/values.h"

#include <algorithm>
#include <array>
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

// Decided on the digits, since a double would round 7.00000000000000000001 to 7.
std::int64_t parse_whole_float(std::string_view text) {
  const auto value = to_number<double>(text);
  if (!value || text.front() < '0' || text.front() > '9') refuse_version();
  std::string digits(text.substr(0, text.find_first_of("eE")));
  std::string_view power = digits.size() < text.size() ? text.substr(digits.size() + 1) : "0";
  if (power.starts_with('+')) power.remove_prefix(1);
  const auto exponent = to_number<std::int16_t>(power);
  if (!exponent) refuse_version();
  const auto point = static_cast<std::ptrdiff_t>(std::min(digits.find('.'), digits.size())) + *exponent;
  std::erase(digits, '.');
  if (digits.find_first_not_of('0', std::max<std::ptrdiff_t>(point, 0)) != std::string::npos) refuse_version();
  if (*value >= 0x1p53) {
    refuse("A float this large may have been rounded. Write plain digits, up to 9223372036854775807.");
  }
  return static_cast<std::int64_t>(*value);
}

// Senders also write a space for the T, a decimal comma, UTC for the Z, and no seconds. cctz::parse would need those
// respelt, and would add a third to the time that a commit takes to read.
WallTime parse_rfc3339(std::string_view text) {
  const auto skip = [&](std::string_view any_of) {
    const bool is_there = !text.empty() && any_of.find(text.front()) != std::string_view::npos;
    text.remove_prefix(is_there ? 1 : 0);
    return is_there;
  };
  const auto field = [&](std::string_view separators, int most, std::size_t width = 2) -> int {
    if (!separators.empty() && !skip(separators)) refuse_timestamp();
    const auto value = to_number<std::uint16_t>(text.substr(0, width));
    if (text.size() < width || !value || *value > most) refuse_timestamp();
    text.remove_prefix(width);
    return *value;
  };
  const chrono::year_month_day date{chrono::year(field("", 9999, 4)), chrono::month(field("-", 12)),
                                    chrono::day(field("-", 31))};
  if (!date.ok()) refuse_timestamp();
  WallTime time = chrono::sys_days(date) + chrono::hours(field("Tt ", 23));
  time += chrono::minutes(field(":", 59));
  if (skip(":")) {
    time += chrono::seconds(field("", 60));  // 60 is a leap second.
    Duration digit = chrono::milliseconds(100);
    for (bool more = skip(".,"); more; digit /= 10) {
      time += field("", 9, 1) * digit;
      more = !text.empty() && text.front() >= '0' && text.front() <= '9';
    }
  }
  text = trimmed(text);
  if (text.empty()) refuse("It names no time zone. End it with Z or an offset, as in 2026-01-01T09:00:00+01:00.");
  if (text == "Z" || text == "z" || text == "UTC") return time;
  const int sign = text.starts_with('-') ? -1 : 1;
  time -= sign * chrono::hours(field("+-", 23));
  if (skip(":") || !text.empty()) time -= sign * chrono::minutes(field("", 59));
  if (!text.empty()) refuse_timestamp();
  return time;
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
  if (operation.empty()) return false;  // As it is in most commits.
  const std::string lower = ascii_lower(trimmed(operation));
  return std::ranges::find(maintenance_operations, lower) != maintenance_operations.end();
}

}  // namespace tablecue
