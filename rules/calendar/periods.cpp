#include "rules/calendar/periods.h"

#include <array>

#include <cctz/time_zone.h>
#include <fmt/core.h>

#include "rules/calendar/zone.h"

namespace tablecue {
namespace {

using std::chrono::days;
using std::chrono::hours;

cctz::civil_day first_day(const PartitionSpec& spec, Period period, cctz::civil_day day) {
  switch (period) {
    case Period::week: return cctz::prev_weekday(day + 1, static_cast<cctz::weekday>(spec.week_starts));
    case Period::month: return cctz::civil_day(day.year(), day.month());
    case Period::quarter: return cctz::civil_day(day.year(), day.month() - ((day.month() - 1) % 3));
    case Period::year: return cctz::civil_day(day.year());
    default: return day;
  }
}

cctz::civil_day later_by(cctz::civil_day first, Period period, std::int64_t count) {
  if (period <= Period::week) return first + (count * (period == Period::week ? 7 : 1));
  const std::int64_t months = period == Period::month ? 1 : period == Period::quarter ? 3 : 12;
  return cctz::civil_day(cctz::civil_month(first) + (count * months));
}

std::string name_from(cctz::civil_day first, Period period) {
  if (period == Period::year) return fmt::format("{:04}", first.year());
  if (period == Period::quarter) return fmt::format("{:04}-Q{}", first.year(), (first.month() + 2) / 3);
  if (period == Period::month) return fmt::format("{:04}-{:02}", first.year(), first.month());
  if (period == Period::week && cctz::get_weekday(first) == cctz::weekday::monday) {
    const cctz::civil_day thursday = first + 3;  // An ISO week belongs to the year of that.
    return fmt::format("{:04}-W{:02}", thursday.year(), (cctz::get_yearday(thursday) + 6) / 7);
  }
  return fmt::format("{:04}-{:02}-{:02}", first.year(), first.month(), first.day());
}

Window window_from(cctz::civil_day first, Period period, const cctz::time_zone& zone) {
  return {cctz::convert(cctz::civil_second(first), zone),
          cctz::convert(cctz::civil_second(later_by(first, period, 1)), zone)};
}

cctz::civil_day day_at(WallTime time, const cctz::time_zone& zone) {
  return cctz::civil_day(cctz::convert(std::chrono::floor<std::chrono::seconds>(time), zone));
}

}  // namespace

std::string_view name_of(Period period) {
  constexpr std::array names{"hour", "day", "week", "month", "quarter", "year"};
  return names.at(static_cast<std::size_t>(period));
}

Period period_of(const Window& window) {
  constexpr auto longest = std::to_array<Duration>({hours(2), days(2), days(10), days(40), days(100)});
  return static_cast<Period>(std::ranges::lower_bound(longest, window.end - window.start) - longest.begin());
}

Partition partition_at(const PartitionSpec& spec, Period period, WallTime time) {
  if (period == Period::hour) {
    const std::string text = format_time(time);
    const bool is_on_the_hour = text.ends_with(":00:00Z");
    return {is_on_the_hour ? text.substr(0, text.find(':')) : text, Window{time, time + hours(1)}};
  }
  const cctz::time_zone zone = zone_named(spec.time_zone);
  const cctz::civil_day first = first_day(spec, period, day_at(time, zone));
  return {name_from(first, period), window_from(first, period, zone)};
}

Window shifted(const PartitionSpec& spec, const Window& window, std::int64_t partitions) {
  if (partitions == 0) return window;
  const Period period = period_of(window);
  if (period == Period::hour) return {window.start + hours(partitions), window.end + hours(partitions)};
  const cctz::time_zone zone = zone_named(spec.time_zone);
  return window_from(later_by(first_day(spec, period, day_at(window.start, zone)), period, partitions), period, zone);
}

Window window_read(const PartitionSpec& spec, const PartitionColumns& table, const Window& window) {
  return {shifted(spec, window, table.first_offset).start, shifted(spec, window, table.last_offset).end};
}

}  // namespace tablecue
