#include <fmt/core.h>

#include "bench/measures.h"
#include "bench/rows.h"

namespace tablecue::bench::rows {
namespace {

constexpr double brief_quiet_seconds = 0.25;
constexpr double ample_seconds = 600;

Finding lone(std::string work, std::string unit, double value, std::optional<Bound> target = {}) {
  return {.work = std::move(work), .unit = std::move(unit), .ours = {"tablecue", {value}}, .target = target};
}

// Gives the daemon history: that many requests, and the runs that they cause.
void feed(Session& session, std::size_t requests) {
  session.load({.connections = usual_connections, .seconds = ample_seconds, .max_requests = requests});
  session.settle_or_throw();
}

Contender restarts(std::string name, Session& session) {
  return {std::move(name), [&session] {
            session.restart();
            return session.start_up_millis();
          }};
}

// Both daemons last through all repeats, as the large one is slow to start and has up to 100,000 runs to audit. The
// warm-up is one commit to each busy table: a job hears of its table's first change, and of no more until it fires.
RowResult against_usual_tables(const CompareOptions& options, const std::string& name, Workload workload,
                               double least_ratio, double most_mib) {
  constexpr double ample_warm_up_seconds = 12;
  workload.quiet_seconds = ample_warm_up_seconds + 2 * options.seconds * options.repeats;  // No job fires sooner.
  const Traffic traffic{.starts_in_turn = true};
  Session large({.data_dir = options.data_dir}, workload, traffic);
  Session usual({.data_dir = options.data_dir}, {.quiet_seconds = workload.quiet_seconds}, traffic);
  const LoadResult warm_up =
      large.load({.connections = usual_connections, .seconds = ample_seconds, .max_requests = workload.tables});
  usual.load({.connections = usual_connections, .seconds = ample_seconds, .max_requests = usual_tables});
  const LoadPlan plan{.connections = usual_connections, .seconds = options.seconds};
  const auto sides = interleave(options, {{"tablecue", [&] { return large.load(plan).requests_per_second(); }},
                                          {"1,000 tables", [&] { return usual.load(plan).requests_per_second(); }}});
  const double peak_after_load = large.usage()->peak_resident_mib;
  large.settle_or_throw();
  usual.settle_or_throw();
  return {{{name, "commits/s", sides[0], sides[1], at_least(least_ratio)},
           {"the warm-up", "commits/s", {"tablecue", {warm_up.requests_per_second()}}, sides[1]},
           lone("peak memory, from the first start through the load", "MiB", peak_after_load, at_most(most_mib)),
           lone("peak memory, once all jobs have fired", "MiB", large.usage()->peak_resident_mib, at_most(most_mib)),
           lone("the first start", "ms", large.start_up_millis())}};
}

// RocksDB rolls its log and drops the oldest part, so events are gathered as they appear.
class RocksEvents {
 public:
  void gather(const std::filesystem::path& folder) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (!entry.path().filename().string().starts_with("LOG")) continue;
      const std::string log = read_text(entry.path());
      gather(log, R"("event": "compaction_finished")", compactions);
      gather(log, R"("event": "flush_finished")", flushes);
    }
  }

  // Each event's line up to its name, which holds its time and number.
  std::set<std::string> compactions;
  std::set<std::string> flushes;

 private:
  static void gather(std::string_view log, std::string_view event, std::set<std::string>& seen) {
    for (auto at = log.find(event); at != log.npos; at = log.find(event, at + 1)) {
      const auto line = log.rfind('\n', at) + 1;
      seen.emplace(log.substr(line, at - line));
    }
  }
};

}  // namespace

RowResult many_tables(const CompareOptions& options) {
  return against_usual_tables(options, "100,000 tables and jobs", {.tables = 100 * usual_tables}, 0.85, 250);
}

RowResult million_tables(const CompareOptions& options) {
  return against_usual_tables(options, "a million tables, 10,000 busy", {.tables = 10'000, .idle_tables = 990'000}, 0.8,
                              1024);
}

RowResult restart_many(const CompareOptions& options) {
  if (options.released.empty()) return without_released();
  const Workload workload{.tables = 100 * usual_tables, .quiet_seconds = 0};
  const Traffic traffic{.starts_in_turn = true};
  Session ours({.data_dir = options.data_dir}, workload, traffic);
  feed(ours, workload.tables);
  Session released({.data_dir = options.data_dir, .program = options.released}, workload, traffic);
  feed(released, workload.tables);
  const auto restarts_of = [](Session& session) {
    return [&session] {
      const double millis = session.restart_millis();
      session.settle_or_throw();
      return millis;
    };
  };
  const auto sides = interleave(options, {{"tablecue", restarts_of(ours)}, {"released", restarts_of(released)}});
  return {{{"100,000 tables and jobs that have run: restart to the first 200", "ms", sides[0], sides[1], at_most(0.1)},
           lone("the same: peak memory of a restart", "MiB", ours.usage()->peak_resident_mib)}};
}

RowResult start_tables(const CompareOptions& options) {
  const Traffic traffic{.batch = 100, .mixed = true};
  Session large({.data_dir = options.data_dir}, {.tables = 10 * usual_tables, .quiet_seconds = brief_quiet_seconds},
                traffic);
  Session usual({.data_dir = options.data_dir}, {.quiet_seconds = brief_quiet_seconds}, traffic);
  constexpr std::size_t requests = 3 * usual_tables / 100;  // Three commits a table.
  feed(large, 10 * requests);
  feed(usual, requests);
  const auto sides = interleave(options, {restarts("10,000 tables", large), restarts("1,000 tables", usual)});
  return {{{"start-up with ten times the tables", "ms", sides[0], sides[1], at_most(12)}}};
}

RowResult start_history(const CompareOptions& options) {
  const Workload workload{.quiet_seconds = brief_quiet_seconds};
  const Traffic traffic{.batch = 10};
  const auto requests = static_cast<std::size_t>(2500 * options.seconds);
  Session longer({.data_dir = options.data_dir}, workload, traffic);
  Session shorter({.data_dir = options.data_dir}, workload, traffic);
  for (int round = 0; round < 10; ++round) feed(longer, requests);
  feed(shorter, requests);
  const auto history = [&](const Session& session, std::size_t rounds) {
    return fmt::format("{} commits, {} runs", figure_text(static_cast<double>(rounds * requests * traffic.batch)),
                       figure_text(static_cast<double>(session.runs().size())));
  };
  const auto sides =
      interleave(options, {restarts(history(longer, 10), longer), restarts(history(shorter, 1), shorter)});
  // The median hides the one restart that may have a write-ahead log to replay.
  const auto first_of = [](const Side& side) { return Side{side.name, {side.repeats.front()}}; };
  return {{{"start-up after " + sides[0].name, "ms", sides[0], sides[1], at_most(1.5)},
           {"the first of those start-ups", "ms", first_of(sides[0]), first_of(sides[1])}}};
}

RowResult rest(const CompareOptions& options) {
  Side cpu{"tablecue"};
  const auto resident_mib = [&] {
    Session session({.data_dir = options.data_dir}, {.quiet_seconds = brief_quiet_seconds}, {});
    feed(session, 5 * usual_tables);
    pause_for(std::chrono::seconds(1));
    const double seconds = 5 * options.seconds;
    const Usage before = *session.usage();
    pause_for(span_of(seconds));
    const Usage after = *session.usage();
    cpu.repeats.push_back(100 * (after.cpu_seconds - before.cpu_seconds) / seconds);
    return after.resident_mib;
  };
  const Side memory = interleave(options, {{"tablecue", resident_mib}}).front();
  return {{{.work = "at rest after runs: memory", .unit = "MiB", .ours = memory, .target = at_most(40)},
           {.work = "at rest after runs: CPU", .unit = "% of a core", .ours = cpu, .target = at_most(0.1)}}};
}

RowResult soak(const CompareOptions& options) {
  if (options.soak_minutes == 0) return {.skipped = "give --soak-minutes N"};
  Session session({.data_dir = options.data_dir}, {.max_wait_seconds = 10}, {});
  LineChart rate{.title = "Soak: commits a second", .x_label = "minutes"};
  LineChart memory{.title = "Soak: resident memory, MiB", .x_label = "minutes"};
  LineChart compactions{.title = "Soak: RocksDB's compactions so far", .x_label = "minutes"};
  RocksEvents events;
  const LoadResult load =
      session.load({.connections = usual_connections, .seconds = 60 * options.soak_minutes}, [&](const Tick& tick) {
        events.gather(session.data_folder());
        const double minutes = tick.seconds / 60;
        rate.points.push_back({minutes, tick.requests_per_second});
        memory.points.push_back({minutes, session.usage()->resident_mib});
        compactions.points.push_back({minutes, static_cast<double>(events.compactions.size())});
      });
  session.settle_or_throw();
  double slowest = load.requests_per_second();
  for (const Point& point : rate.points) slowest = std::min(slowest, point.y);
  const Usage usage = *session.usage();
  return {{lone(fmt::format("soak of {:g} minutes", options.soak_minutes), "commits/s", load.requests_per_second()),
           lone("soak: slowest stretch", "commits/s", slowest),
           lone("soak: p99.9 to the 200", "ms", load.reply_millis.percentile(99.9)),
           lone("soak: refused", "requests", static_cast<double>(load.refused)),
           lone("soak: started", "runs", static_cast<double>(session.runs().size())),
           lone("soak: RocksDB finished", "compactions", static_cast<double>(events.compactions.size())),
           lone("soak: RocksDB finished", "flushes", static_cast<double>(events.flushes.size())),
           lone("soak: written a commit", "bytes", usage.written_bytes / static_cast<double>(load.acknowledged)),
           lone("soak: peak memory", "MiB", usage.peak_resident_mib)},
          {rate, memory, compactions}};
}

}  // namespace tablecue::bench::rows
