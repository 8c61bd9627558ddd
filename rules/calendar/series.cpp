#include "rules/calendar/series.h"

#include <algorithm>

#include "base/encoding.h"
#include "rules/calendar/columns.h"

namespace tablecue {

std::vector<Segment> segments_of(std::string_view name) {
  std::vector<Segment> segments;
  while (!name.empty()) {
    const std::size_t equals = name.find('=');
    if (equals == std::string_view::npos) return {};
    const std::size_t end = std::min(name.find('/', equals), name.size());
    segments.emplace_back(name.substr(0, equals), name.substr(equals + 1, end - equals - 1));
    name.remove_prefix(std::min(end + 1, name.size()));
  }
  return segments;
}

void add_segment(std::string& name, std::string_view column, std::string_view encoded_value) {
  name.append(name.empty() ? "" : "/").append(column).append("=").append(encoded_value);
}

TextMap dimensions_of(std::string_view series) {
  TextMap values;
  for (const auto& [column, value] : segments_of(series)) values.emplace(column, percent_decoded(value));
  return values;
}

std::string series_of(const PartitionSpec& spec, std::string_view name) {
  if (spec.columns.dimensions.empty()) return "";
  const std::vector<Segment> segments = segments_of(name);
  std::string series;
  for (const std::string& column : spec.columns.dimensions) {
    const auto found = std::ranges::find(segments, column, &Segment::first);
    if (found == segments.end() || found->second.empty()) return "";
    add_segment(series, column, percent_encode(percent_decoded(found->second)));
  }
  return series;
}

std::vector<std::string> split_time(std::string time, std::size_t columns) {
  std::vector<std::string> values(columns);
  // From the last column back, so that the first takes what is left: a year, or a whole day.
  for (std::size_t column = columns; column-- > 0;) {
    const std::size_t cut = column == 0 ? std::string::npos : time.find_last_of("-T");
    values[column] = time.substr(cut + 1);
    time.resize(cut == std::string::npos ? 0 : cut);
  }
  return values;
}

Partition in_series(const PartitionSpec& spec, Partition dated, const std::string& series) {
  if (series.empty()) return dated;
  const PartitionColumns& columns = spec.columns;
  const Period period = period_of(*dated.window);
  // Columns that are finer than the partition have no one value for it.
  const bool is_rolled_up = period_held(columns).value_or(period) < period;
  const std::vector<std::string> times = split_time(std::move(dated.name), is_rolled_up ? 1 : columns.time.size());
  const std::vector<Segment> dimensions = segments_of(series);
  std::string name;
  for (const std::string& column : columns.names) {
    const auto dimension = std::ranges::find(dimensions, column, &Segment::first);
    const auto place = static_cast<std::size_t>(std::ranges::find(columns.time, column) - columns.time.begin());
    if (dimension != dimensions.end()) {
      add_segment(name, column, dimension->second);
    } else if (place < times.size()) {
      add_segment(name, is_rolled_up ? name_of(period) : column, percent_encode(times[place]));
    }
  }
  return {std::move(name), dated.window, series};
}

Partition partition_beside(const PartitionSpec& spec, const Partition& partition, std::int64_t distance) {
  const Window window = shifted(spec, *partition.window, distance);
  // A day that the clocks have left out is empty, and the one beyond it counts.
  const WallTime within = window.start == window.end && distance < 0 ? window.start - Duration(1) : window.start;
  return in_series(spec, partition_at(spec, period_of(*partition.window), within), partition.series);
}

bool is_pattern(std::string_view series) { return series.find(every_value) != std::string_view::npos; }

bool matches(std::string_view pattern, std::string_view name) {
  if (pattern == name || !is_pattern(pattern)) return pattern == name;
  const std::vector<Segment> wanted = segments_of(pattern);
  return !wanted.empty() && std::ranges::equal(wanted, segments_of(name), [](Segment one, Segment given) {
    return one.first == given.first && (one.second == every_value || one.second == given.second);
  });
}

std::uint32_t wildcards_in(std::string_view pattern) {
  std::uint32_t wildcards = 0;
  std::uint32_t bit = 1;
  for (const auto& [column, value] : segments_of(pattern)) {
    if (value == every_value) wildcards |= bit;
    bit <<= 1U;
  }
  return wildcards;
}

std::string with_wildcards(std::string_view series, std::uint32_t wildcards) {
  std::string pattern;
  for (const auto& [column, value] : segments_of(series)) {
    add_segment(pattern, column, (wildcards & 1U) != 0 ? every_value : value);
    wildcards >>= 1U;
  }
  return pattern;
}

bool are_apart(std::string_view series, std::string_view other) {
  if (series.empty() || other.empty() || series == other) return false;
  const std::vector<Segment> others = segments_of(other);
  return std::ranges::any_of(segments_of(series), [&](Segment own) {
    const auto same = std::ranges::find(others, own.first, &Segment::first);
    return same != others.end() && same->second != own.second;
  });
}

}  // namespace tablecue
