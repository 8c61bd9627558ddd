#include <future>

#include <fmt/core.h>

#include "bench/measures.h"
#include "bench/rows.h"

namespace tablecue::bench::rows {
namespace {

constexpr double live_rate = 1000;
constexpr int chain_length = 3;
constexpr int timed_jobs = 1000;

// Each scheduled job ticks once a minute, at a second of its own.
std::string chain_and_schedules(std::uint16_t port) {
  std::string text = "tables:\n";
  for (int link = 0; link <= chain_length; ++link) text += fmt::format("  layer{}: {{}}\n", link);
  text += "jobs:\n";
  const std::string run = fmt::format("run: {{http: {{url: 'http://127.0.0.1:{}/'}}}}", port);
  for (int link = 0; link < chain_length; ++link) {
    text += fmt::format(
        "  chain{0}: {{trigger: {{table_update: {{table_names: [layer{0}], partition_by: {{column: hour, period: "
        "hour}}}}}}, writes: [layer{1}], announce_writes: true, {2}}}\n",
        link, link + 1, run);
  }
  for (int job = 0; job < timed_jobs; ++job) {
    text += fmt::format("  timed{}: {{trigger: {{schedule: {{quartz_cron_expression: '{} * * * * ?'}}}}, {}}}\n", job,
                        job % 60, run);
  }
  return text;
}

struct Day {
  double p99_millis{};
  std::size_t other_runs{};
};

Day live_commits(const CompareOptions& options, bool is_mixed) {
  const double seconds = 8 * options.seconds;
  Session session({.data_dir = options.data_dir}, {.quiet_seconds = 2}, {});
  Receiver others(session.poller(), 0);
  std::future<void> acts;
  if (is_mixed) {
    session.include(chain_and_schedules(others.port()));
    acts = std::async(std::launch::async, [&] {
      session.post("/v1/jobs/chain0/runs", R"({"partitions":{"from":"2000-01-01T00:00Z","to":"2000-12-30T23:00Z"},)"
                                           R"("downstream":true,"list_runs":false})");
      pause_for(span_of(seconds / 2));
      session.post("/v1/reload", "{}");
    });
  }
  const LoadResult load = session.load({.connections = usual_connections, .seconds = seconds, .rate = live_rate});
  const Day day{load.reply_millis.percentile(99), others.take().size()};
  if (is_mixed) acts.get();
  session.settle_or_throw();
  return day;
}

}  // namespace

RowResult mixed_day(const CompareOptions& options) {
  Side other_runs{"tablecue"};
  const auto mixed = [&] {
    const Day day = live_commits(options, true);
    other_runs.repeats.push_back(static_cast<double>(day.other_runs));
    return day.p99_millis;
  };
  const auto sides = interleave(
      options,
      {{"tablecue", mixed}, {"the live commits alone", [&] { return live_commits(options, false).p99_millis; }}});
  return {{{"a mixed day: p99 to the 200", "ms", sides[0], sides[1], at_most(3)},
           {"the same: of the backfill and the schedules", "runs", other_runs}}};
}

}  // namespace tablecue::bench::rows
