#include "storage/queries/calendar_page.h"

#include <algorithm>

#include "base/text.h"
#include "rules/partition/state.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

// From each end of the names, which is where the oldest, the newest and the odd ones sort.
constexpr std::size_t max_surveyed = 3'000;
constexpr std::size_t max_series_drawn = 30;
constexpr std::size_t max_others_listed = 50;

std::vector<PartitionState> survey_partitions(const Reader& reader, JobId job) {
  std::vector<PartitionState> found;
  const std::string prefix = keys::prefix(keys::Kind::partition, job);
  const auto at = reader.iterate(prefix);
  std::string lowest;
  for (bool is_there = at->seek_at_or_before(keys::after_all(keys::partition(job, "")));
       is_there && found.size() < max_surveyed; is_there = at->previous()) {
    found.push_back(decode<PartitionState>(at->value()));
    lowest = at->key();
  }
  scan(reader, prefix, [&](std::string_view key, std::string_view value) {
    if (key >= lowest) return false;
    found.push_back(decode<PartitionState>(value));
    return found.size() < 2 * max_surveyed;
  });
  return found;
}

std::optional<Period> period_if_dated(const Partition& partition) {
  return partition.window ? std::optional(period_of(*partition.window)) : std::nullopt;
}

// The commonest, so that one odd value changes nothing.
std::optional<Period> usual_period(const PartitionSpec& spec, const std::vector<PartitionState>& seen) {
  if (spec.columns.period) return spec.columns.period;
  std::map<Period, std::size_t> counts;
  std::size_t undated = 0;
  for (const PartitionState& state : seen)
    ++(state.partition.window ? counts[*period_if_dated(state.partition)] : undated);
  if (counts.empty()) return seen.empty() ? period_of(spec) : std::nullopt;
  const auto most = std::ranges::max_element(counts, {}, [](const auto& item) { return item.second; });
  return most->second >= undated || period_of(spec) ? std::optional(most->first) : std::nullopt;
}

// Each with the start of its first window. Counts those that are too many.
std::map<std::string, WallTime> series_drawn(const Reader& reader, JobId job, const std::string& search,
                                             std::size_t& left_out) {
  std::map<std::string, WallTime> all;
  scan(reader, keys::series(job, ""), [&](std::string_view key, std::string_view value) {
    const std::string name(keys::name_after_job(key));
    const auto has_it = [&](const auto& item) { return ascii_lower(item.second).find(search) != std::string::npos; };
    if (!std::ranges::any_of(dimensions_of(name), has_it)) return true;
    all.size() < max_series_drawn ? void(all[name] = decode<Series>(value).first) : void(++left_out);
    return true;
  });
  return all;
}

// `an_hour` is the start of any, since a table's hours need not begin with those of the job's zone.
std::vector<Partition> slots_in(const PartitionSpec& spec, Period period, const Window& row, WallTime an_hour) {
  constexpr Duration hour = std::chrono::hours(1);
  WallTime time = row.start;
  if (period == Period::hour) time += (((an_hour - time) % hour) + hour) % hour;
  std::vector<Partition> slots;
  while (time < row.end) {
    Partition slot = partition_at(spec, period, time);
    time = slot.window->end;
    if (slot.window->start >= row.start) slots.push_back(std::move(slot));
  }
  return slots;
}

std::int64_t rows_per_page(Period period, bool has_dimensions) {
  constexpr std::array<std::int64_t, 6> by_period{14, 12, 3, 10, 10, 10};
  return has_dimensions ? 2 : by_period.at(static_cast<std::size_t>(period));
}

}  // namespace

CalendarPage calendar_page(const Reader& reader, JobId job, const PartitionSpec& spec, const CalendarRequest& request) {
  std::vector<PartitionState> seen = survey_partitions(reader, job);
  CalendarPage page{.period = usual_period(spec, seen)};
  if (!page.period) return page;
  const Period period = *page.period;
  const Period row_period = period == Period::hour ? Period::day : period == Period::day ? Period::month : Period::year;
  const Window present = *partition_at(spec, row_period, request.now).window;

  WallTime first = request.now;
  for (PartitionState& state : seen) {
    if (period_if_dated(state.partition) == period && state.partition.window->start < present.end) {
      first = std::min(first, state.partition.window->start);
      page.newest_seen = std::max(page.newest_seen, std::optional(state.partition.window->start));
    } else if (page.others.size() < max_others_listed) {
      page.others.push_back(std::move(state));
    } else {
      ++page.others_left_out;
    }
  }
  const bool has_dimensions = !spec.columns.dimensions.empty();
  const auto all_series = has_dimensions ? series_drawn(reader, job, request.series, page.series_left_out)
                                         : std::map<std::string, WallTime>{{"", first}};
  for (const auto& [series, start] : all_series) first = std::min(first, start);

  const std::int64_t rows = rows_per_page(period, has_dimensions);
  Partition row = partition_at(spec, row_period, std::min(request.until.value_or(request.now), request.now));
  if (row.window->start < present.start) page.later = std::min(shifted(spec, *row.window, rows).start, present.start);
  const WallTime an_hour = page.newest_seen.value_or(present.start);
  for (std::int64_t drawn = 0; drawn < rows; ++drawn) {
    const std::vector<Partition> slots = slots_in(spec, period, *row.window, an_hour);
    for (const auto& [series, series_start] : all_series) {
      page.rows.push_back({row.name, series});
      for (const Partition& slot : slots) {
        using enum CalendarCell::Absence;
        Partition partition = in_series(spec, slot, series);
        auto state = decode_if_any<PartitionState>(reader.get(keys::partition(job, partition.name)));
        const auto absence = slot.window->start > request.now   ? future
                             : slot.window->end <= series_start ? before
                                                                : missing;
        page.rows.back().cells.push_back({std::move(partition), std::move(state), absence});
      }
    }
    if (row.window->start <= first) return page;
    row = partition_at(spec, row_period, row.window->start - std::chrono::seconds(1));
  }
  page.earlier = row.window->start;
  return page;
}

std::optional<WallTime> waiting_since(const Reader& reader, JobId job, const std::string& partition) {
  const auto since = [&](std::string_view name) {
    return decode_if_any<PartitionState>(reader.get(keys::partition(job, name)))
        .value_or(PartitionState{})
        .pending_since;
  };
  if (!partition.empty()) return since(partition);
  std::optional<WallTime> oldest;
  std::size_t read = 0;
  scan(reader, keys::prefix(keys::Kind::open_partition, job), [&](std::string_view key, std::string_view) {
    if (const auto time = since(keys::name_after_job(key))) oldest = std::min(*time, oldest.value_or(*time));
    return ++read < max_surveyed;
  });
  return oldest;
}

}  // namespace tablecue
