#include "bench/workload.h"

#include <fmt/format.h>

#include "bench/system.h"

namespace tablecue::bench {
namespace {

constexpr std::size_t max_watches = 1'000'000;

std::string yaml_string(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted.append(letter == '\'' ? 2 : 1, letter);
  return quoted + "'";
}

}  // namespace

void validate(const Workload& workload) {
  const std::size_t watches = workload.tables * workload.watchers;
  if (watches > max_watches) {
    throw std::invalid_argument(fmt::format("--tables times --watchers is {}; the most is {}", watches, max_watches));
  }
  if (workload.jobs() < workload.watchers || workload.jobs() > watches) {
    throw std::invalid_argument(fmt::format("--triggers is {}. Give {} (--watchers) to {} (--tables times --watchers).",
                                            workload.triggers, workload.watchers, watches));
  }
}

std::vector<std::vector<std::size_t>> tables_by_job(const Workload& workload) {
  std::vector<std::vector<std::size_t>> tables(workload.jobs());
  for (std::size_t table = 0; table < workload.tables; ++table) {
    for (std::size_t index = 0; index < workload.watchers; ++index) {
      tables[workload.watcher(table, index)].push_back(table);
    }
  }
  return tables;
}

std::string config_text(const Workload& workload, std::uint16_t target_port) {
  const std::string run =
      workload.target == TargetKind::http
          ? fmt::format("http: {{url: 'http://127.0.0.1:{}/'}}", target_port)
          : fmt::format("command: [{}, '{}']", yaml_string(beside_this_program("tablecue-bench-job")), target_port);
  std::string timers = fmt::format("wait_after_last_change_seconds: {:.3f}", workload.quiet_seconds);
  if (workload.max_wait_seconds > 0) timers += fmt::format(", max_wait_seconds: {:.3f}", workload.max_wait_seconds);

  std::string text = "tables:\n";
  for (std::size_t table = 0; table < workload.tables + workload.idle_tables; ++table)
    text += fmt::format("  {}{}: {{}}\n", table_prefix, table);
  text += "jobs:\n";
  const std::string separator = fmt::format(", {}", table_prefix);
  for (std::size_t job = 0; const auto& tables : tables_by_job(workload)) {
    text += fmt::format("  {}{}:\n    trigger:\n      table_update: {{table_names: [{}{}], {}}}\n    run:\n      {}\n",
                        job_prefix, job++, table_prefix, fmt::join(tables, separator), timers, run);
  }
  return text;
}

}  // namespace tablecue::bench
