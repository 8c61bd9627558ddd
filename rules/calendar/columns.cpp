#include "rules/calendar/columns.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "rules/calendar/periods.h"

namespace tablecue {
namespace {

constexpr auto short_forms = std::to_array<std::pair<std::string_view, Period>>({{"y", Period::year},
                                                                                 {"yr", Period::year},
                                                                                 {"yyyy", Period::year},
                                                                                 {"q", Period::quarter},
                                                                                 {"qtr", Period::quarter},
                                                                                 {"m", Period::month},
                                                                                 {"mm", Period::month},
                                                                                 {"mo", Period::month},
                                                                                 {"mon", Period::month},
                                                                                 {"w", Period::week},
                                                                                 {"wk", Period::week},
                                                                                 {"ww", Period::week},
                                                                                 {"d", Period::day},
                                                                                 {"dd", Period::day},
                                                                                 {"dom", Period::day},
                                                                                 {"day_of_month", Period::day},
                                                                                 {"h", Period::hour},
                                                                                 {"hh", Period::hour},
                                                                                 {"hr", Period::hour},
                                                                                 {"hour_of_day", Period::hour},
                                                                                 {"week_of_year", Period::week},
                                                                                 {"month_of_year", Period::month}});

constexpr auto endings = std::to_array<std::pair<std::string_view, Period>>({{"hour", Period::hour},
                                                                             {"day", Period::day},
                                                                             {"date", Period::day},
                                                                             {"week", Period::week},
                                                                             {"month", Period::month},
                                                                             {"quarter", Period::quarter},
                                                                             {"year", Period::year}});

std::optional<Period> period_in_list(const std::string& column) { return period_suggested_by(column, true); }

// A week or a quarter adds nothing to a finer column, nor a month to a week.
bool is_implied(Period period, Period finest) {
  if (period == Period::week || period == Period::quarter) return finest < period;
  return period == Period::month && finest == Period::week;
}

// Those of the names that make up a time, the longest period first; none if two hold the same.
std::vector<std::string> named_as_time(const std::vector<std::string>& names) {
  std::vector<std::string> time;
  std::ranges::copy_if(names, std::back_inserter(time),
                       [](const auto& name) { return period_in_list(name).has_value(); });
  std::ranges::stable_sort(time, std::greater(), period_in_list);
  if (std::ranges::adjacent_find(time, {}, period_in_list) != time.end()) time.clear();
  return time;
}

}  // namespace

std::optional<Period> period_suggested_by(std::string_view column, bool is_in_list) {
  if (column == "dt" || column == "ds") return Period::day;
  for (const auto& [name, period] : short_forms) {
    if (is_in_list && column == name) return period;
  }
  // Such as day_of_week, which is a category.
  if (column.find("_of_") != std::string_view::npos && (is_in_list || !column.ends_with("month"))) return std::nullopt;
  for (const auto& [ending, period] : endings) {
    if (column.ends_with(ending)) return period;
  }
  return std::nullopt;
}

void sort_out_columns(PartitionColumns& columns) {
  const auto is_dimension = [&](const std::string& name) { return std::ranges::count(columns.dimensions, name) > 0; };
  std::vector<std::string> rest;
  std::ranges::remove_copy_if(columns.names, std::back_inserter(rest), is_dimension);
  std::vector<std::string>& time = columns.time = named_as_time(rest);
  const bool is_all_time = !columns.dimensions.empty() || rest.size() == 1 || (columns.period && time.empty());
  if (is_all_time && time.size() < rest.size()) {
    time = rest;
    return;
  }
  if (time.empty()) return;
  const Period finest = *period_in_list(time.back());
  // In [day, slot] with period: hour, only `slot` can hold the hour.
  const bool needs_last = columns.period && columns.period < finest && !period_in_list(rest.back());
  if (needs_last) time.push_back(rest.back());
  std::ranges::copy_if(rest, std::back_inserter(columns.dimensions),
                       [&](const std::string& name) { return std::ranges::count(time, name) == 0; });
  std::erase_if(time,
                [&](const auto& name) { return is_implied(period_in_list(name).value_or(Period::hour), finest); });
}

std::optional<Period> period_held(const PartitionColumns& columns) {
  if (columns.time.empty()) return std::nullopt;
  const auto named = period_suggested_by(columns.time.back(), columns.names.size() > 1);
  if (!columns.period || !named) return columns.period ? columns.period : named;
  // One column of a job of days or months holds those, as their midnights or first days if need be.
  const bool holds_the_period =
      columns.time.size() == 1 && (columns.period == Period::day || columns.period == Period::month);
  return holds_the_period ? columns.period : std::min(*named, *columns.period);
}

std::optional<Period> period_of(const PartitionSpec& spec) {
  if (!spec.is_dated) return std::nullopt;
  return spec.columns.period ? spec.columns.period : period_held(spec.columns);
}

bool was_read_by_values(const PartitionColumns& columns) {
  const auto held = period_held(columns);
  return columns.names.size() > 1 || held == Period::week || held > Period::month;
}

std::string describe_reading(const PartitionSpec& spec) {
  const PartitionColumns& columns = spec.columns;
  const std::string names = fmt::format("[{}]", fmt::join(columns.names, ", "));
  if (columns.time.empty()) {
    return fmt::format(
        "The columns {0} are text, as their names tell no time. Write {{column: {0}, period: none}} if so, or else "
        "the period that they make up, with `by` for the others.",
        names);
  }
  const std::string_view period = name_of(period_of(spec).value_or(Period::day));
  return fmt::format(
      "The columns {0} hold {1}s{2}. Write {{column: {0}, period: {1}}} if so, or else their real period, with `by` "
      "for the dimensions.",
      names, period, columns.dimensions.empty() ? "" : fmt::format(" by {}", fmt::join(columns.dimensions, " and ")));
}

}  // namespace tablecue
