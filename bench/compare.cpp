#include "bench/compare.h"

#include <array>

#include "bench/comparison_report.h"
#include "bench/peers.h"
#include "bench/progress.h"
#include "bench/rows.h"

namespace tablecue::bench {
namespace {

struct Row {
  std::string_view name{};
  RowResult (*measure)(const CompareOptions&){};
};

constexpr auto all_rows = std::to_array<Row>({
    {"single", rows::single},
    {"postgres", rows::postgres},
    {"airflow", rows::airflow},
    {"prefect", rows::prefect},
    {"batch", rows::batch},
    {"slow-sync", rows::slow_sync},
    {"http-latency", rows::http_latency},
    {"command-latency", rows::command_latency},
    {"many-tables", rows::many_tables},
    {"million-tables", rows::million_tables},
    {"restart", rows::restart_many},
    {"mixed-day", rows::mixed_day},
    {"busy-table", rows::busy_table},
    {"partitions", rows::partitions},
    {"dimensions", rows::dimensions},
    {"schedules-idle", rows::schedules_idle},
    {"schedules-at-once", rows::schedules_at_once},
    {"growth-queue", rows::growth_queue},
    {"growth-waiting", rows::growth_waiting},
    {"growth-inputs", rows::growth_inputs},
    {"growth-partitioned-inputs", rows::growth_partitioned_inputs},
    {"growth-depth", rows::growth_depth},
    {"wide-backfill", rows::wide_backfill},
    {"wait-reload", rows::wait_reload},
    {"wait-backfill", rows::wait_backfill},
    {"wait-commit", rows::wait_commit},
    {"released-rate", rows::released_rate},
    {"start-tables", rows::start_tables},
    {"start-history", rows::start_history},
    {"rest", rows::rest},
    {"http-runs", rows::http_runs},
    {"command-runs", rows::command_runs},
    {"polling", rows::polling},  // After the commands: for minutes after it, ext4 may be slow to create files.
    {"soak", rows::soak},
});

RowResult measure(const Row& row, const CompareOptions& options) {
  const Time began = now();
  RowResult result;
  try {
    result = row.measure(options);
  } catch (const Stalled& stalled) {
    result.stall = stalled.what();
  } catch (const std::exception& error) {
    result.failure = error.what();
  }
  result.name = row.name;
  result.seconds = in_seconds(now() - began);
  return result;
}

}  // namespace

std::vector<std::string> row_names() {
  std::vector<std::string> names(all_rows.size());
  std::ranges::transform(all_rows, names.begin(), &Row::name);
  return names;
}

bool compare_and_report(const CompareOptions& options) {
  if (!options.peers.empty()) require_loopback_only();
  if (!options.out.empty()) create_directories(options.out);
  std::vector<RowResult> results;
  for (const Row& row : all_rows) {
    if (!options.only.empty() && std::ranges::count(options.only, row.name) == 0) continue;
    results.push_back(measure(row, options));
    show_progress("");
    print_row(results.back());
  }
  if (!options.out.empty()) write_comparison(options, results);
  return std::ranges::all_of(results, [](const RowResult& result) { return result.failure.empty(); });
}

}  // namespace tablecue::bench
