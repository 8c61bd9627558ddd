#include "rules/calendar/calendar.h"

#include <algorithm>
#include <array>

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include "base/encoding.h"
#include "base/prose.h"
#include "base/refusal.h"
#include "base/seams.h"
#include "base/text.h"
#include "rules/calendar/date_spelling.h"
#include "rules/calendar/long_names.h"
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
  const cctz::civil_day day(date.year, date.month, date.day);
  const Window first = window_of(day, spec.time_zone);
  if (date.period == Period::week) return {first.start, window_of(day + 6, spec.time_zone).end};
  return date.period == Period::day ? first : *partition_at(spec, date.period, first.start).window;
}

// A column of days often holds midnights, and one of longer periods their first days.
void coarsen(const PartitionSpec& spec, SpeltDate& date, Period period, const std::string& text) {
  if (date.period == Period::hour && period != Period::hour && date.minute) {
    if (date.hour != 0 || date.minute != 0) {
      const cctz::civil_second local = civil_at(hour_window(spec, date, "UTC").start, spec.time_zone);
      if (!date.offset_minutes || local.hour() != 0 || local.minute() != 0) {
        throw bad_input("{} is a time of day. If the table is hourly, give it period: hour in partition_by",
                        quote(text));
      }
      date = {.year = static_cast<int>(local.year()), .month = local.month(), .day = local.day()};
    }
    date.period = Period::day;
  }
  if (date.period == Period::hour || date.period >= period) return;
  const WallTime start = date_window(spec, date, "UTC").start;
  if (partition_at(spec, period, start).window->start != start) {
    throw bad_input("{0} is a {1}. If the table has those, give it period: {1} in partition_by", quote(text),
                    name_of(date.period));
  }
  date.period = period;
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

// For a day that stands in a list of text.
std::vector<std::string> with_days_respelt(std::vector<std::string> values) {
  for (std::string& value : values) {
    const auto date = read_date(value, std::nullopt);
    if (date && date->period == Period::day)
      value = fmt::format("{:04}-{:02}-{:02}", date->year, date->month, date->day);
  }
  return values;
}

std::string checked_name(std::string name) {
  if (name.size() > max_name_bytes) throw bad_input("{} is longer than {} bytes", quote(name), max_name_bytes);
  if (name.find('\0') != std::string::npos || valid_utf8(name) != name) throw bad_input("{} is not text", quote(name));
  return name;
}

std::string plain_name(const std::vector<std::string>& columns, const std::vector<std::string>& values) {
  if (values.size() == 1) return checked_name(values.front());
  std::string name;
  for (std::size_t index = 0; index < values.size(); ++index)
    add_segment(name, columns[index], percent_encode(values[index]));
  return checked_name(std::move(name));
}

std::optional<SpeltDate> read_value(const PartitionSpec& spec, const PartitionColumns& columns, std::string_view text) {
  const auto held = period_held(columns);
  if (has_long_names(held) || has_long_names(spec.columns.period)) {
    if (auto date = read_long_period(text, held)) return date;
  }
  return read_date(text, columns.period ? held : std::nullopt);
}

// Of those before the one at `whole`. To pass over any other would make one partition of all its values.
bool are_parts_of_date(const PartitionColumns& columns, std::span<const std::string> values, std::size_t whole) {
  if (values.size() != columns.time.size()) return true;
  for (std::size_t part = 0; part < whole; ++part) {
    if (!period_suggested_by(columns.time[part], true) && !values[whole].starts_with(values[part])) return false;
  }
  return true;
}

// A column may hold the whole date beside others that repeat its parts, as `hour` may 2026-01-01-05 beside `day`.
std::optional<SpeltDate> read_values(const PartitionSpec& spec, const PartitionColumns& columns,
                                     std::span<const std::string> values) {
  constexpr std::size_t shortest_date = 6;
  for (std::size_t first = values.size() - 1; first > 0; --first) {
    if (values[first].size() < shortest_date || !are_parts_of_date(columns, values, first)) continue;
    auto date = read_value(spec, columns, fmt::to_string(fmt::join(values.subspan(first), "-")));
    if (date && (date->period == Period::hour || date->period == period_held(columns))) return date;
  }
  return read_value(spec, columns, fmt::to_string(fmt::join(values, "-")));
}

// Null if one of the values is null. A dimension that is absent is a *.
std::optional<std::string> series_in(const PartitionSpec& spec, const PartitionColumns& own,
                                     const PartitionValues& values) {
  const std::vector<std::string>& dimensions = spec.columns.dimensions;
  std::string series;
  for (std::size_t place = 0; place < dimensions.size(); ++place) {
    const std::string& name = dimensions[place];
    const bool is_renamed = own.dimensions.size() == dimensions.size() && std::ranges::count(own.dimensions, name) == 0;
    const auto value = find_column(values, is_renamed ? own.dimensions[place] : name);
    if (value != values.end() && is_null(value->second)) return std::nullopt;
    add_segment(series, name, value == values.end() ? std::string(every_value) : percent_encode(*value->second));
  }
  return series;
}

std::string member_in(const PartitionColumns& columns, const PartitionValues& values) {
  std::string member;
  for (const auto& [column, wanted] : columns.all) {
    const auto value = find_column(values, column);
    if (value == values.end() || is_null(value->second))
      throw bad_input("it names no value for {}, which `all` asks for", column);
    add_segment(member, column, percent_encode(*value->second));
  }
  return member;
}

// What the date stands for in these columns.
Window window_written(const PartitionSpec& spec, const PartitionColumns& columns, SpeltDate& date,
                      const std::string& text) {
  const bool is_timestamp =
      columns.needs_any && date.minute &&
      (date.hour != 0 || date.minute != 0 || period_suggested_by(columns.time.back()) < Period::day);
  const auto held = period_held(columns);
  const bool is_finer_allowed = columns.needs_any && (is_timestamp || held != Period::day);
  // Without `period`, a date in a column of weeks is the day that it has always been.
  const bool is_told = held && (columns.period || spec.columns.period || !has_long_names(held));
  if (is_told && columns.time.size() == 1 && !is_finer_allowed) coarsen(spec, date, *held, text);
  const auto longest = columns.period ? columns.period : spec.columns.period;
  if (longest && date.period > *longest)
    throw bad_input("{} is a whole {}, where the period is {}", quote(text), name_of(date.period), name_of(*longest));
  const Window window = date_window(spec, date, columns.hour_zone);
  if (window.start == window.end) throw bad_input("{} was skipped by the clocks", quote(text));
  if (!is_timestamp || period_of(spec) <= Period::hour) return window;
  // Its hour may straddle two days.
  SpeltDate on_the_hour = date;
  on_the_hour.minute.reset();
  const WallTime exact = hour_window(spec, on_the_hour, columns.hour_zone).start + minutes(*date.minute);
  return {exact, exact + minutes(1)};
}

// The hour that a name means. One that is named with its minutes starts off the hour in a zone of the job.
WallTime start_of_named_hour(const PartitionSpec& spec, const SpeltDate& date) {
  const WallTime start = hour_window(spec, date, "UTC").start;
  const WallTime exact = hour_window({}, date, "UTC").start + minutes(date.minute.value_or(0));
  const auto starts_an_hour = [&](const PartitionColumns& columns) {
    return civil_at(exact, columns.hour_zone).minute() == 0;
  };
  const bool is_exact = starts_an_hour(spec.columns) ||
                        std::ranges::any_of(spec.tables, [&](const auto& item) { return starts_an_hour(item.second); });
  return is_exact ? exact : start;
}

std::optional<Partition> read_dated_name(const PartitionSpec& spec, const std::string& text) {
  const auto period = period_of(spec);
  auto date = has_long_names(period) ? read_long_period(text, std::nullopt) : std::nullopt;
  if (!date) date = read_date(text, spec.columns.period);
  if (!date) return std::nullopt;
  if (date->period == Period::hour) return partition_at(spec, Period::hour, start_of_named_hour(spec, *date));
  const WallTime start = date_window(spec, *date, "UTC").start;
  // A week that does not start on Monday is named by its first day.
  const bool is_week = spec.columns.period == Period::week && date->period == Period::day &&
                       partition_at(spec, Period::week, start).window->start == start;
  return partition_at(spec, is_week ? Period::week : date->period, start);
}

}  // namespace

std::vector<Placement> place(const PartitionSpec& spec, const TableName& table, const PartitionValues& values) {
  const PartitionColumns& columns = spec.columns_of(table);
  const std::vector<std::string> times = spec.is_dated ? values_in(values, columns.time) : std::vector<std::string>{};
  const std::string text = fmt::to_string(fmt::join(times, "-"));
  auto date = times.empty() ? std::nullopt : read_values(spec, columns, times);
  if (!date) {
    if (spec.columns.period && !times.empty()) {
      const bool is_untold = times.size() > 1 && !period_suggested_by(columns.time.front(), true);
      throw bad_input("{} is not a date{}", quote(text),
                      is_untold ? ". If a column is a dimension, move it to `by`" : "");
    }
    const std::vector<std::string> found = values_in(values, columns.names);
    if (found.empty()) return {};
    return {{.partition = {plain_name(columns.names, spec.is_dated ? with_days_respelt(found) : found)}}};
  }
  const auto series = series_in(spec, columns, values);
  if (!series) return {};
  const std::string member = member_in(columns, values);
  const Window window = window_written(spec, columns, *date, text);

  const Period period = (columns.needs_any ? period_of(spec) : spec.columns.period).value_or(date->period);
  // How finely a source column is partitioned is the table's own affair, and may change. No job waits for its parts.
  const bool fills_its_partition =
      columns.needs_any || find_column(values, columns.time.back())->first[0] == alias_mark;
  std::vector<Placement> placements;
  for (WallTime time = window.start; time < window.end;) {
    const Partition own = in_series(spec, partition_at(spec, period, time), *series);
    time = own.window->end;
    const Window part = fills_its_partition || period == Period::hour ? *own.window : window;
    for (std::int64_t offset = columns.last_offset; offset >= columns.first_offset; --offset) {
      if (offset != 0 && TC_PLANTED("offset-change-runs-only-its-own")) continue;
      Partition reader = offset == 0 ? own : partition_beside(spec, own, -offset);
      checked_name(reader.name);
      const bool is_own_window = part == reader.window;
      placements.push_back({std::move(reader), is_own_window ? std::nullopt : std::optional(part), member});
    }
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
                                 [&](const Placement& at) { return matches(at.partition.name, name); });
    } catch (const Refusal&) {
      return false;
    }
  });
}

Partition read_partition_name(const PartitionSpec& spec, const std::string& text) {
  const PartitionColumns& columns = spec.columns;
  const std::string series = series_of(spec, text);
  std::vector<std::string> times;
  if (!series.empty()) {
    std::vector<Segment> segments = segments_of(text);
    std::ranges::stable_sort(segments, {},
                             [&](Segment segment) { return std::ranges::find(columns.time, segment.first); });
    for (const auto& [column, value] : segments) {
      if (std::ranges::count(columns.dimensions, column) == 0) times.push_back(percent_decoded(value));
    }
  }
  const auto dated = spec.is_dated
                         ? read_dated_name(spec, series.empty() ? text : fmt::to_string(fmt::join(times, "-")))
                         : std::nullopt;
  if (dated) return in_series(spec, *dated, series);
  if (columns.period) throw bad_input("{} is not a date", quote(text));
  return {checked_name(text)};
}

std::vector<PartitionValues> values_of(const PartitionSpec& spec, const Partition& partition) {
  const PartitionColumns& columns = spec.columns;
  if (!partition.window && columns.names.size() == 1) return {{{columns.names.front(), partition.name}}};
  const TextMap dimensions = dimensions_of(partition.window ? partition.series : partition.name);
  const PartitionValues fixed(dimensions.begin(), dimensions.end());
  if (!partition.window || columns.time.empty()) return {fixed};
  const Period own = period_of(*partition.window);
  const Period period = columns.period ? std::min(*period_held(columns), own) : own;
  std::vector<PartitionValues> all;
  // By its middle, since the job may have had another time zone when the run was made.
  const auto [start, end] = *partition.window;
  const Window window = *partition_at(spec, own, own == Period::hour ? start : start + ((end - start) / 2)).window;
  for (WallTime time = window.start; time < window.end;) {
    Partition part = partition_at(spec, period, time);
    if (period == Period::hour && columns.hour_zone != "UTC") part.name = format_time(time);
    if (period == Period::hour && columns.time.size() > 1) {
      const cctz::civil_second hour = civil_at(time, columns.hour_zone);
      part.name = fmt::format("{:04}-{:02}-{:02}-{:02}", hour.year(), hour.month(), hour.day(), hour.hour());
    }
    PartitionValues& values = all.emplace_back(fixed);
    const std::vector<std::string> times = split_time(part.name, columns.time.size());
    for (std::size_t place = 0; place < times.size(); ++place) values[columns.time[place]] = times[place];
    time = part.window->end;
  }
  return all;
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
