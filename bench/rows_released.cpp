#include "bench/configured_daemon.h"
#include "bench/measures.h"
#include "bench/rows.h"

namespace tablecue::bench::rows {
namespace {

// `wait_millis` gets the released program, or an empty path for ours.
RowResult compare_waits(const CompareOptions& options, const std::string& work,
                        const std::function<double(const std::filesystem::path&)>& wait_millis) {
  if (options.released.empty()) return without_released();
  const auto sides = interleave(options, {{"tablecue", [&] { return wait_millis({}); }},
                                          {"released", [&] { return wait_millis(options.released); }}});
  return {{{"longest wait during " + work, "ms", sides[0], sides[1], at_most(0.05)}}};
}

// Commits come faster than the jobs can run, so each of the 200 starts again as soon as its run ends.
double runs_per_second(const CompareOptions& options, TargetKind target, const std::filesystem::path& program) {
  Session session({.data_dir = options.data_dir, .program = program},
                  {.tables = 4, .watchers = 50, .quiet_seconds = 0, .target = target}, {});
  const double seconds = 2 * options.seconds;
  const LoadResult load = session.load({.connections = usual_connections, .seconds = seconds, .rate = 1000});
  session.settle_or_throw();
  const Time end = load.began + span_of(seconds);
  const auto started = std::ranges::count_if(session.runs(), [&](const StartedRun& run) { return run.at <= end; });
  return static_cast<double>(started) / seconds;
}

RowResult compare_starts(const CompareOptions& options, const std::string& work, TargetKind target, double times) {
  if (options.released.empty()) return without_released();
  const auto sides =
      interleave(options, {{"tablecue", [&] { return runs_per_second(options, target, {}); }},
                           {"released", [&] { return runs_per_second(options, target, options.released); }}});
  return {{{"sustained starts of " + work, "runs/s", sides[0], sides[1], at_least(times)}}};
}

}  // namespace

RowResult http_runs(const CompareOptions& options) {
  return compare_starts(options, "HTTP targets", TargetKind::http, 2);
}

RowResult command_runs(const CompareOptions& options) {
  return compare_starts(options, "commands", TargetKind::command, 1.5);
}

RowResult wait_reload(const CompareOptions& options) {
  std::vector<ConfiguredJob> jobs;
  for (const std::string& name : numbered("j", 50'000)) jobs.push_back({.name = name, .tables = {name}});
  std::map<std::filesystem::path, ConfiguredDaemon> daemons;  // They last through all repeats, being slow to start.
  return compare_waits(options, "a reload of 50,000 unchanged jobs", [&](const std::filesystem::path& program) {
    ConfiguredDaemon& daemon = daemons.try_emplace(program, options, jobs, program).first->second;
    return daemon.longest_wait_millis([&] { daemon.reload(); });
  });
}

RowResult wait_backfill(const CompareOptions& options) {
  const ConfiguredJob job{.name = "job", .tables = numbered("t", 30), .is_hourly = true, .never_ends = true};
  return compare_waits(options, "a backfill of 8,760 hours on 30 tables", [&](const std::filesystem::path& program) {
    ConfiguredDaemon daemon(options, {job}, program);
    const bool list_runs = !program.empty();  // The released program cannot leave them out.
    return daemon.longest_wait_millis([&] { daemon.backfill(job.name, hours_in_a_year, list_runs); });
  });
}

RowResult wait_commit(const CompareOptions& options) {
  const ConfiguredJob job{.name = "job", .tables = {"t", "missing"}, .needs_all = true, .is_hourly = true};
  return compare_waits(options, "a commit that names 50,000 partitions", [&](const std::filesystem::path& program) {
    ConfiguredDaemon daemon(options, {job}, program);
    return daemon.longest_wait_millis([&] { daemon.open_partitions(job.name, "t", 50'000); });
  });
}

RowResult released_rate(const CompareOptions& options) {
  if (options.released.empty()) return without_released();
  const auto sides =
      interleave(options, {{"tablecue", [&] { return daemon_rate(options); }},
                           {"released", [&] { return daemon_rate(options, {.program = options.released}); }},
                           {"bare", [&] { return bare_rate(options); }}});
  return {{{"one commit a request", "commits/s", sides[0], sides[1], at_least(1)},
           {"the same, against bare", "commits/s", sides[0], sides[2]},
           {"the released program against bare", "commits/s", sides[1], sides[2]}}};
}

}  // namespace tablecue::bench::rows
