#include <fmt/core.h>

#include "bench/configured_daemon.h"
#include "bench/measures.h"
#include "bench/rows.h"

namespace tablecue::bench::rows {
namespace {

constexpr std::size_t measured_runs = 400;

// For each run or commit.
struct Cost {
  double cpu_micros{};
  double written_bytes{};
  double memory_bytes{};
};

// Adds up what the stages of a trial cost, each divided by the runs or commits that it was for.
class CostMeter {
 public:
  explicit CostMeter(const ConfiguredDaemon& daemon) : daemon_(daemon) {}

  void end_stage(std::size_t count) {
    const Usage before = std::exchange(last_, daemon_.usage_at_rest());
    cost_.cpu_micros += 1e6 * (last_.cpu_seconds - before.cpu_seconds) / static_cast<double>(count);
    cost_.written_bytes += (last_.bytes_in_writes - before.bytes_in_writes) / static_cast<double>(count);
  }

  // Memory is divided by `count`. Less than the least growth is the allocator's chance, and would make a wild ratio.
  Cost total(std::size_t count) const {
    constexpr double least_growth_mib = 0.25;
    const double growth_mib = std::max(last_.resident_mib - first_.resident_mib, least_growth_mib);
    return {cost_.cpu_micros, cost_.written_bytes, growth_mib * (1 << 20) / static_cast<double>(count)};
  }

 private:
  const ConfiguredDaemon& daemon_;
  Usage first_{daemon_.usage_at_rest()};
  Usage last_{first_};
  Cost cost_;
};

Cost queue_cost(const CompareOptions& options, std::size_t hours) {
  ConfiguredDaemon daemon(options, {{.name = "job", .tables = {"t"}, .is_hourly = true}});
  CostMeter meter(daemon);
  daemon.backfill("job", hours);
  meter.end_stage(hours);
  daemon.await_runs("job", measured_runs);
  meter.end_stage(daemon.runs());
  return meter.total(hours);
}

Cost waiting_cost(const CompareOptions& options, std::size_t hours) {
  ConfiguredDaemon daemon(options, {{.name = "up", .tables = {"source"}, .is_hourly = true, .announces = "middle"},
                                    {.name = "down", .tables = {"middle", "other"}, .is_hourly = true}});
  CostMeter meter(daemon);
  daemon.backfill("up", hours);
  daemon.open_partitions("down", "other", hours);
  meter.end_stage(2 * hours);
  daemon.await_runs("down", measured_runs / 2);
  meter.end_stage(daemon.runs());
  return meter.total(2 * hours);
}

// Both sizes have the same tables and commits, in one job or in ten. The ten fill side by side, to hold as much at
// once.
Cost inputs_cost(const CompareOptions& options, std::size_t inputs, bool is_hourly) {
  std::vector<ConfiguredJob> jobs;
  for (const std::string& name : numbered("job", usual_tables / inputs)) {
    jobs.push_back({.name = name, .tables = numbered(name + ".t", inputs), .needs_all = true, .is_hourly = is_hourly});
  }
  ConfiguredDaemon daemon(options, jobs);
  CostMeter meter(daemon);
  std::vector<std::string> bodies;
  for (std::size_t input = 0; input < inputs; ++input) {
    for (const ConfiguredJob& job : jobs) bodies.push_back(commit_body(job.tables[input], 0, is_hourly ? 1 : 0));
  }
  daemon.commit(bodies);
  for (const ConfiguredJob& job : jobs) daemon.await_runs(job.name, 1);
  meter.end_stage(usual_tables);
  return meter.total(usual_tables);
}

// Both sizes have the same jobs and runs, in one chain or in ten. A job has the name of the table that it watches.
Cost depth_cost(const CompareOptions& options, std::size_t depth) {
  const std::vector<std::string> names = numbered("link", 100);
  std::vector<ConfiguredJob> jobs;
  for (std::size_t next = 1; next <= names.size(); ++next) {
    jobs.push_back(
        {.name = names[next - 1], .tables = {names[next - 1]}, .announces = next % depth == 0 ? "" : names[next]});
  }
  ConfiguredDaemon daemon(options, jobs);
  CostMeter meter(daemon);
  for (std::size_t round = 1; round <= measured_runs / names.size(); ++round) {
    for (std::size_t head = 0; head < names.size(); head += depth) {
      daemon.commit({commit_body(names[head], round)});
      daemon.await_runs(names[head + depth - 1], round);
    }
  }
  meter.end_stage(daemon.runs());
  return meter.total(daemon.runs());
}

// Compares the cost of `each` at `size` of `what` with that at a tenth of it.
RowResult growth(const CompareOptions& options, std::size_t size, std::string_view what, std::string_view each,
                 const std::function<Cost(const CompareOptions&, std::size_t)>& trial) {
  std::vector<Side> bytes(2);
  std::vector<Side> memory(2);
  const auto contender = [&](std::size_t side, std::size_t count) {
    bytes[side].name = memory[side].name = fmt::format("{} {}", figure_text(static_cast<double>(count)), what);
    return Contender{bytes[side].name, [&, side, count] {
                       const Cost cost = trial(options, count);
                       bytes[side].repeats.push_back(cost.written_bytes);
                       memory[side].repeats.push_back(cost.memory_bytes);
                       return cost.cpu_micros;
                     }};
  };
  const auto cpu = interleave(options, {contender(0, size), contender(1, size / 10)});
  const auto finding = [&](std::string_view measure, std::string unit, const std::vector<Side>& sides) {
    return Finding{fmt::format("{}: {} for a {}", sides[0].name, measure, each), std::move(unit), sides[0], sides[1],
                   at_most(1.5)};
  };
  return {{finding("CPU", "us", cpu), finding("written", "bytes", bytes), finding("memory", "bytes", memory)}};
}

}  // namespace

RowResult growth_queue(const CompareOptions& options) {
  return growth(options, 10'000, "queued runs", "run", queue_cost);
}

RowResult growth_waiting(const CompareOptions& options) {
  return growth(options, hours_in_a_year, "waiting partitions", "run", waiting_cost);
}

RowResult growth_inputs(const CompareOptions& options) {
  return growth(options, usual_tables, "inputs", "commit",
                [](const CompareOptions& same, std::size_t inputs) { return inputs_cost(same, inputs, false); });
}

RowResult growth_partitioned_inputs(const CompareOptions& options) {
  return growth(options, usual_tables, "partitioned inputs", "commit",
                [](const CompareOptions& same, std::size_t inputs) { return inputs_cost(same, inputs, true); });
}

RowResult growth_depth(const CompareOptions& options) {
  return growth(options, 100, "jobs in a chain", "run", depth_cost);
}

RowResult wide_backfill(const CompareOptions& options) {
  const auto peak_mib = [&] {
    ConfiguredDaemon daemon(options, {{.name = "job", .tables = numbered("t", usual_tables), .is_hourly = true}});
    daemon.backfill("job", hours_in_a_year);
    daemon.await_runs("job", 20);
    return daemon.usage_at_rest().peak_resident_mib;
  };
  const auto sides = interleave(options, {{"tablecue", peak_mib}});
  return {{{"backfill of 8,760 hours on 1,000 tables: peak memory", "MiB", sides[0], {}, at_most(300)}}};
}

}  // namespace tablecue::bench::rows
