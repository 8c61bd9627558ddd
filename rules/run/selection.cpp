#include "rules/run/selection.h"

#include <fmt/format.h>

#include "base/prose.h"
#include "base/refusal.h"
#include "base/text.h"
#include "rules/partition/partition.h"
#include "rules/run/forcing.h"

namespace tablecue {
namespace {

using Where = std::map<std::string, std::vector<std::string>>;

// It has values for every dimension.
std::vector<std::string> combinations_of(const std::vector<std::string>& dimensions, const Where& where) {
  std::vector<std::string> all{""};
  for (const std::string& column : dimensions) {
    if (all.size() * where.at(column).size() > max_backfill_partitions)
      throw bad_input("`where` names more than {} partitions, which is the limit of one backfill",
                      max_backfill_partitions);
    for (const std::string& before : std::exchange(all, {})) {
      for (const std::string& value : where.at(column))
        add_segment(all.emplace_back(before), column, percent_encode(value));
    }
  }
  return all;
}

}  // namespace

Partition read_end(const PartitionSpec& spec, std::string_view which, const std::string& text, bool is_dated) try {
  if (is_dated && series_of(spec, text).empty() && spec.columns.period != Period::week) {
    // As a job of years would, which also knows the names of weeks and quarters.
    PartitionSpec of_years{.columns = {.period = Period::year}, .time_zone = spec.time_zone};
    const bool is_long = text.size() == 4 || text.find_first_of("WwQq") != std::string::npos;
    if (is_long) return read_partition_name(of_years, text);
  }
  return read_partition_name(spec, text);
} catch (const Refusal& cause) {
  throw bad_input("partitions.{}: {}", which, cause.what());
}

Partition read_end(const Step& step, std::string_view which, const std::string& text) {
  const Job& job = step.job;
  if (const auto stored = step.archive.find_partition(job.record.id, text);
      stored && !job.partition_by()->columns.period)
    return present_partition(job, stored->partition);
  const PartitionSpec& spec = *job.partition_by();
  const bool is_dated = period_of(spec) || job.partitions->stored.period;
  Partition end = read_end(spec, which, text, is_dated);
  if (end.window) return end;
  if (is_dated) throw bad_input("partitions.{}: {} is not a date", which, quote(text));
  const std::vector<std::string>& columns = spec.columns.names;
  if (columns.size() > 1 && !std::ranges::equal(segments_of(text), columns, {}, &Segment::first)) {
    throw bad_input("partitions.{} is {}, but the job's partitions are named {}=VALUE", which, quote(text),
                    fmt::join(columns, "=VALUE/"));
  }
  return end;
}

std::vector<std::string> select_series(const Job& job, const Partition& from, const Partition& to, const Where& given,
                                       bool is_forced) {
  const std::vector<std::string>& dimensions = job.partition_by()->columns.dimensions;
  if (!from.series.empty() && !given.empty())
    throw bad_input("{} names its values, so it takes no `where`. Give dates.", from.name);
  if (from.series != to.series) {
    throw bad_input("{} and {} are not of one {}. Give two dates, and choose the values with `where`.", from.name,
                    to.name, list_of(dimensions));
  }
  Where where = given;
  for (const auto& [column, value] : dimensions_of(from.series)) where[column] = {value};
  for (auto& [column, values] : where) {
    if (std::ranges::count(dimensions, column) == 0)
      throw bad_input("`where` names {}, but the job goes by {}", quote(column), list_of(dimensions));
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
  }
  if (is_forced && where.size() == dimensions.size()) return combinations_of(dimensions, where);

  std::vector<std::string> selected;
  Where unknown = where;
  for (const auto& [series, known] : job.partitions->series) {
    const TextMap values = dimensions_of(series);
    const auto fits = [&](const auto& item) { return std::ranges::binary_search(item.second, values.at(item.first)); };
    if (!std::ranges::all_of(where, fits)) continue;
    selected.push_back(series);
    for (auto& [column, rest] : unknown) std::erase(rest, values.at(column));
  }
  const std::string advice =
      fmt::format("To run one anyway, give both `force` and a `where` for {}.", list_of(dimensions));
  for (const auto& [column, values] : unknown) {
    if (!values.empty())
      throw bad_input("job {} knows no {} {}. {}", quote(job.record.name), column, quote(values.front()), advice);
  }
  if (selected.empty())
    throw bad_input("job {} knows no value of {} yet. {}", quote(job.record.name), list_of(dimensions), advice);
  return selected;
}

}  // namespace tablecue
