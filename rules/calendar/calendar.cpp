#include "rules/calendar/calendar.h"

#include <algorithm>
#include <array>

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include "base/encoding.h"
#include "base/prose.h"
#include "base/refusal.h"
#include "base/text.h"
#include "rules/calendar/date_spelling.h"
#include "rules/run/keys.h"

namespace tablecue {
namespace {

using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;

cctz::civil_second civil_at(WallTime time, const std::string& zone) {
  return cctz::convert(std::chrono::floor<seconds>(time), zone_named(zone));
}

template <class Unit>
Window window_of(Unit unit, const std::string& zone_name) {
  const cctz::time_zone zone = zone_named(zone_name);
  return {cctz::convert(cctz::civil_second(unit), zone), cctz::convert(cctz::civil_second(unit + 1), zone)};
}

template <class... Arguments>
Refusal unreadable(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Refusal::Kind::bad_input, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

// Where the clocks go back, a local hour without an offset stands for both of its turns.
Window hour_window(const PartitionSpec& spec, const SpeltDate& date, const std::string& hour_zone) {
  const cctz::civil_hour hour(date.year, date.month, date.day, date.hour);
  Window window = window_of(hour, date.offset_minutes ? "UTC" : hour_zone);
  if (!date.offset_minutes && hour_zone != "UTC") return window;
  window.start -= minutes(date.offset_minutes.value_or(0));
  // In a zone such as India's, an hour of the job's day starts at half past in UTC.
  const WallTime exact = window.start + minutes(date.minute.value_or(0));
  if (exact != window.start && civil_at(exact, spec.time_zone).minute() == 0) window.start = exact;
  window.end = window.start + hours(1);
  return window;
}

Window date_window(const PartitionSpec& spec, const SpeltDate& date, const std::string& hour_zone) {
  if (date.period == Period::hour) return hour_window(spec, date, hour_zone);
  if (date.period == Period::day) return window_of(cctz::civil_day(date.year, date.month, date.day), spec.time_zone);
  return window_of(cctz::civil_month(date.year, date.month), spec.time_zone);
}

// A column of days often holds midnights, and one of months their first days.
void coarsen(const PartitionSpec& spec, SpeltDate& date, Period period, const std::string& text) {
  if (date.period == Period::hour && period != Period::hour && date.minute) {
    if (date.hour != 0 || date.minute != 0) {
      const cctz::civil_second local = civil_at(hour_window(spec, date, "UTC").start, spec.time_zone);
      if (!date.offset_minutes || local.hour() != 0 || local.minute() != 0) {
        throw unreadable("{} is a time of day. If the table is hourly, give it period: hour in partition_by",
                         quote(text));
      }
      date = {.year = static_cast<int>(local.year()), .month = local.month(), .day = local.day()};
    }
    date.period = Period::day;
  }
  if (date.period == Period::day && period == Period::month) {
    if (date.day != 1) {
      throw unreadable("{} is a day. If the table is daily, give it period: day in partition_by", quote(text));
    }
    date.period = Period::month;
  }
}

PartitionValues::const_iterator find_column(const PartitionValues& values, const std::string& column) {
  if (const auto exact = values.find(column); exact != values.end()) return exact;
  const auto in_lower_case = [](const auto& item) { return ascii_lower(item.first); };
  const auto own = std::ranges::find(values, column, in_lower_case);
  return own != values.end() ? own : std::ranges::find(values, alias_mark + column, in_lower_case);
}

bool is_null(const std::optional<std::string>& value) { return !value || value->empty() || value == hive_null; }

// Empty unless every column has a value.
std::vector<std::string> values_in(const PartitionValues& values, const std::vector<std::string>& columns) {
  std::vector<std::string> found;
  for (const std::string& column : columns) {
    const auto value = find_column(values, column);
    if (value == values.end() || is_null(value->second)) return {};
    found.push_back(*value->second);
  }
  return found;
}

// For a day that stands beside a value such as a region.
std::vector<std::string> with_days_respelt(std::vector<std::string> values) {
  for (std::string& value : values) {
    const auto date = read_date(value, std::nullopt);
    if (date && date->period == Period::day)
      value = fmt::format("{:04}-{:02}-{:02}", date->year, date->month, date->day);
  }
  return values;
}

std::string plain_name(const std::vector<std::string>& columns, const std::vector<std::string>& values) {
  std::string name = values.size() == 1 ? values.front() : "";
  for (std::size_t index = 0; values.size() > 1 && index < values.size(); ++index) {
    name += fmt::format("{}{}={}", index > 0 ? "/" : "", columns[index], percent_encode(values[index]));
  }
  if (name.size() > max_name_bytes) throw unreadable("{} is longer than {} bytes", quote(name), max_name_bytes);
  if (name.find('\0') != std::string::npos || valid_utf8(name) != name) throw unreadable("{} is not text", quote(name));
  return name;
}

}  // namespace

std::string_view name_of(Period period) {
  constexpr std::array names{"hour", "day", "month"};
  return names.at(static_cast<std::size_t>(period));
}

Period period_of(const Window& window) {
  const Duration length = window.end - window.start;
  return length <= hours(2) ? Period::hour : length <= hours(48) ? Period::day : Period::month;
}

std::optional<Period> period_suggested_by(std::string_view column) {
  if (column.ends_with("hour")) return Period::hour;
  if (column.ends_with("day") || column.ends_with("date") || column == "dt" || column == "ds") return Period::day;
  return column.ends_with("month") ? std::optional(Period::month) : std::nullopt;
}

std::vector<Placement> place(const PartitionSpec& spec, const TableName& table, const PartitionValues& values) {
  const PartitionColumns& columns = spec.columns_of(table);
  const std::vector<std::string> found = values_in(values, columns.names);
  if (found.empty()) return {};
  const std::string text = fmt::format("{}", fmt::join(found, "-"));
  std::optional<SpeltDate> date;
  if (spec.is_dated) {
    // Beside `day`, a column `hour` may hold 5, or the whole of 2026-01-01-05.
    if (found.size() > 1) date = read_date(found.back(), std::nullopt);
    if (!date || date->period != Period::hour) date = read_date(text, columns.period);
  }
  const auto period = spec.columns.period;
  if (!date) {
    if (period) throw unreadable("{} is not a date", quote(text));
    return {{.partition = {plain_name(columns.names, spec.is_dated ? with_days_respelt(found) : found)}}};
  }
  const auto meant = columns.period ? columns.period : period_suggested_by(columns.names.back());
  if (meant && found.size() == 1) coarsen(spec, *date, *meant, text);
  if (const auto wanted = columns.period ? columns.period : period; wanted && date->period > *wanted) {
    throw unreadable("{} is a whole {}, where the period is {}", quote(text), name_of(date->period), name_of(*wanted));
  }
  const Window window = date_window(spec, *date, columns.hour_zone);
  if (window.start == window.end) throw unreadable("{} was skipped by the clocks", quote(text));

  std::vector<Placement> placements;
  const Period job_period = period.value_or(date->period);
  // How finely a source column is partitioned is the table's own affair, and may change. No job waits for its parts.
  const bool is_part = date->period < job_period && find_column(values, columns.names.back())->first[0] != alias_mark;
  for (WallTime time = window.start; time < window.end; time = placements.back().partition.window->end) {
    placements.push_back({partition_at(spec, job_period, time), is_part ? std::optional(window) : std::nullopt});
  }
  return placements;
}

std::string why_no_value(const PartitionSpec& spec, const TableName& table, const PartitionValues& values) {
  for (const std::string& column : spec.columns_of(table).names) {
    const auto value = find_column(values, column);
    if (value != values.end() && is_null(value->second)) return fmt::format("{} is null there", column);
  }
  std::vector<std::string> columns;
  for (const auto& [column, value] : values) {
    if (!column.starts_with(alias_mark)) columns.push_back(quote(column));
  }
  return columns.empty() ? "" : "it is partitioned by " + list_of(columns);
}

bool writes_to(const PartitionSpec& spec, const TableName& table, const Commit& commit, std::string_view name) {
  return std::ranges::any_of(commit.partitions, [&](const PartitionValues& values) {
    try {
      return std::ranges::any_of(place(spec, table, values),
                                 [&](const Placement& at) { return at.partition.name == name; });
    } catch (const Refusal&) {
      return false;
    }
  });
}

Partition read_partition_name(const PartitionSpec& spec, const std::string& text) {
  const auto date = spec.is_dated ? read_date(text, spec.columns.period) : std::nullopt;
  if (date) return partition_at(spec, date->period, date_window(spec, *date, "UTC").start);
  if (spec.columns.period) throw unreadable("{} is not a date", quote(text));
  return {plain_name({}, {text})};
}

Partition partition_at(const PartitionSpec& spec, Period period, WallTime time) {
  if (period == Period::hour) {
    const std::string text = format_time(time);
    const bool is_on_the_hour = text.ends_with(":00:00Z");
    return {is_on_the_hour ? text.substr(0, text.find(':')) : text, Window{time, time + hours(1)}};
  }
  const cctz::civil_day day(civil_at(time, spec.time_zone));
  const std::string month = fmt::format("{:04}-{:02}", day.year(), day.month());
  if (period == Period::month) return {month, window_of(cctz::civil_month(day), spec.time_zone)};
  return {fmt::format("{}-{:02}", month, day.day()), window_of(day, spec.time_zone)};
}

Partition partition_before(const PartitionSpec& spec, const Window& window) {
  return partition_at(spec, period_of(window), window.start - hours(1));
}

Partition partition_after(const PartitionSpec& spec, const Window& window) {
  return partition_at(spec, period_of(window), window.end);
}

PartitionValues values_of(const PartitionSpec& spec, const Partition& partition) {
  const std::vector<std::string>& columns = spec.columns.names;
  PartitionValues values;
  std::string rest = partition.name;
  if (columns.size() > 1 && partition.window && period_of(*partition.window) == Period::hour) {
    const cctz::civil_second hour = civil_at(partition.window->start, spec.columns.hour_zone);
    rest = fmt::format("{:04}-{:02}-{:02}-{:02}", hour.year(), hour.month(), hour.day(), hour.hour());
  }
  // From the last column back, so that the first takes what is left: a year, or a whole day.
  for (auto column = columns.rbegin(); column != columns.rend(); ++column) {
    const std::size_t cut = column + 1 == columns.rend() ? std::string::npos : rest.rfind(partition.window ? '-' : '/');
    const std::string value = rest.substr(cut + 1);
    values[*column] =
        partition.window || columns.size() == 1 ? value : percent_decoded(value.substr(value.find('=') + 1));
    rest.resize(cut == std::string::npos ? 0 : cut);
  }
  return values;
}

std::uint64_t fingerprint_of(const PartitionValues& values) {
  std::string text;
  for (const auto& [column, value] : values) {
    std::string spelling = value ? "=" + *value : "";
    try {
      if (const auto date = value ? read_date(*value, std::nullopt) : std::nullopt) {
        spelling = fmt::format("@{} {} {} {} {}", name_of(date->period), date->year, date->month, date->day,
                               (date->hour * 60) + date->minute.value_or(0) - date->offset_minutes.value_or(0));
      }
    } catch (const Refusal&) {
      spelling += '?';
    }
    text += fmt::format("{}:{}{}:{}", column.size(), ascii_lower(column), spelling.size(), spelling);
  }
  return std::stoull(digest_of({text}).substr(0, 16), nullptr, 16);
}

}  // namespace tablecue
