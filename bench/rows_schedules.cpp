#include <fmt/chrono.h>

#include "bench/configured_daemon.h"
#include "bench/measures.h"
#include "bench/rows.h"

namespace tablecue::bench::rows {
namespace {

using std::chrono::system_clock;

// A Quartz expression that ticks only then.
std::string only_at(system_clock::time_point time) {
  return fmt::format("{:%S %M %H %d %m ? %Y}", fmt::gmtime(system_clock::to_time_t(time)));
}

std::vector<ConfiguredJob> scheduled_jobs(std::size_t count, system_clock::time_point first, std::chrono::seconds gap) {
  std::vector<ConfiguredJob> jobs;
  for (std::string& name : numbered("job", count))
    jobs.push_back({.name = std::move(name), .ticks = only_at(first + gap * std::ssize(jobs))});
  return jobs;
}

// A start that stores many jobs is followed, a second later, by a flush of the memtable.
Usage usage_after_start(const ConfiguredDaemon& daemon) {
  daemon.usage_at_rest();
  pause_for(std::chrono::seconds(3));
  return daemon.usage_at_rest();
}

}  // namespace

RowResult schedules_idle(const CompareOptions& options) {
  constexpr std::size_t count = 100'000;
  std::vector<ConfiguredJob> watchers;
  for (std::string& name : numbered("job", count)) watchers.push_back({.name = name, .tables = {name}});
  const double watchers_mib = usage_after_start(ConfiguredDaemon(options, watchers)).resident_mib;

  const ConfiguredDaemon daemon(
      options, scheduled_jobs(count, system_clock::now() + std::chrono::hours(1), std::chrono::seconds(1)));
  const double seconds = 5 * options.seconds;
  const Usage before = usage_after_start(daemon);
  pause_for(span_of(seconds));
  const Usage after = daemon.usage_at_rest();
  const auto ours = [](double value) { return Side{"schedules", {value}}; };
  return {{{"100,000 schedules between ticks: CPU",
            "% of a core",
            ours(100 * (after.cpu_seconds - before.cpu_seconds) / seconds),
            {},
            at_most(0.1)},
           {"the same: memory", "MiB", ours(after.resident_mib), Side{"a table each", {watchers_mib}}, at_most(1)}}};
}

RowResult schedules_at_once(const CompareOptions& options) {
  Side last_start{"tablecue"};
  const auto micros_per_run = [&](std::size_t count) {
    const auto tick = std::chrono::ceil<std::chrono::seconds>(system_clock::now()) + std::chrono::seconds(10);
    const std::vector<ConfiguredJob> jobs = scheduled_jobs(count, tick, {});
    ConfiguredDaemon daemon(options, jobs);
    const double before = usage_after_start(daemon).cpu_seconds;
    if (system_clock::now() >= tick) throw Stalled("the daemon was not at rest before its tick");
    for (const ConfiguredJob& job : jobs) daemon.await_runs(job.name, 1);
    if (count > usual_tables) last_start.repeats.push_back(in_seconds(system_clock::now() - tick));
    if (daemon.runs() != count) throw std::runtime_error("the audit failed: a job ran twice");
    return 1e6 * (daemon.usage_at_rest().cpu_seconds - before) / static_cast<double>(count);
  };
  const auto sides = interleave(options, {{"10,000", [&] { return micros_per_run(10 * usual_tables); }},
                                          {"1,000", [&] { return micros_per_run(usual_tables); }}});
  return {{{"10,000 schedules tick at once: CPU for a run", "us", sides[0], sides[1], at_most(1.5)},
           {"the same: from the tick to the last start", "s", last_start}}};
}

}  // namespace tablecue::bench::rows
