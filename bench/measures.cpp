#include "bench/measures.h"

#include "bench/progress.h"

namespace tablecue::bench {
namespace {

constexpr double unhurried_rate = 50;  // A second. Each is over well before the next.

LoadPlan one_at_a_time(const CompareOptions& options) {
  return {.connections = 1, .seconds = options.seconds, .rate = unhurried_rate, .timed_from_send = true};
}

LoadResult load_bare(const CompareOptions& options, const LoadPlan& plan, double slow_sync_millis) {
  const Scratch folder(options.data_dir);
  Child bare({.arguments = {beside_this_program("tablecue-bench-bare"), folder.path() / "data"},
              .log = folder.path() / "log",
              .environment = slow_sync_environment(slow_sync_millis)});
  const Endpoint endpoint = parse_url(bare.wait_for_url());
  Poller poller;
  CommitSource source({}, std::vector<std::int64_t>(usual_tables, -1));
  return drive(poller, endpoint, post_head(endpoint, "/v1/commits", ""), source, plan);
}

}  // namespace

std::vector<Side> interleave(const CompareOptions& options, const std::vector<Contender>& contenders) {
  std::vector<Side> sides(contenders.size());
  for (int repeat = 1; repeat <= options.repeats; ++repeat) {
    for (std::size_t index = 0; index < contenders.size(); ++index) {
      show_progress(fmt::format("{}: repeat {} of {}", contenders[index].name, repeat, options.repeats));
      sides[index].name = contenders[index].name;
      sides[index].repeats.push_back(contenders[index].measure());
    }
  }
  return sides;
}

double daemon_rate(const CompareOptions& options, RateTrial trial) {
  trial.workload.quiet_seconds = options.seconds;
  Session session({.data_dir = options.data_dir, .slow_sync_millis = trial.slow_sync_millis, .program = trial.program},
                  trial.workload, trial.traffic);
  const LoadResult load = session.load({.connections = usual_connections, .seconds = options.seconds});
  session.settle_or_throw();
  return load.requests_per_second() * static_cast<double>(trial.traffic.batch);
}

double bare_rate(const CompareOptions& options, double slow_sync_millis) {
  return load_bare(options, {.connections = usual_connections, .seconds = options.seconds}, slow_sync_millis)
      .requests_per_second();
}

double daemon_start_millis(const CompareOptions& options, TargetKind target) {
  Session session({.data_dir = options.data_dir}, {.quiet_seconds = 0, .target = target}, {});
  session.load(one_at_a_time(options));
  session.settle_or_throw();
  return session.start_millis().percentile(50);
}

double bare_reply_millis(const CompareOptions& options) {
  return load_bare(options, one_at_a_time(options), 0).reply_millis.percentile(50);
}

double direct_spawn_millis(const CompareOptions& options) {
  const Scratch folder(options.data_dir);
  Poller poller;
  Receiver receiver(poller, 0);
  Samples millis;
  for (const Time end = now() + span_of(options.seconds); now() < end;) {
    Child job({.arguments = {beside_this_program("tablecue-bench-job"), std::to_string(receiver.port())},
               .log = folder.path() / "log"});
    millis.add(in_millis(receiver.await_start() - job.spawned_at()));
    poller.run_for(span_of(1 / unhurried_rate));
  }
  return millis.percentile(50);
}

}  // namespace tablecue::bench
