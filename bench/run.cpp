#include "bench/run.h"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/core.h>
#include <unistd.h>

#include "bench/plot.h"

namespace tablecue::bench {
namespace {

namespace json = boost::json;

// Each figure goes to the printed table and to the JSON document.
class Report {
 public:
  void add(std::string_view key, std::string_view label, double value) {
    fmt::print("{:<44}{:>12}\n", label, figure_text(value));
    document[key] = value;
  }

  void add(std::string_view key, std::string_view label, const Samples& millis) {
    if (millis.empty()) return;
    json::object percentiles;
    for (const double percent : {50.0, 99.0, 99.9}) {
      const std::string name = fmt::format("p{:g}", percent);
      fmt::print("{:<44}{:>12}\n", fmt::format("{}, {}", label, name), figure_text(millis.percentile(percent)));
      percentiles[name] = millis.percentile(percent);
    }
    document[key] = std::move(percentiles);
  }

  void add(const Audit& audit) {
    if (audit.passed()) {
      fmt::print("audit passed: {} runs covered all {} acknowledged commits, and no key started twice\n", audit.runs,
                 audit.acknowledged);
    }
    for (const std::string& fault : audit.faults) fmt::print("AUDIT FAILED: {}\n", fault);
    document["audit"] = {{"passed", audit.passed()},
                         {"runs", audit.runs},
                         {"acknowledged", audit.acknowledged},
                         {"lost", audit.lost},
                         {"repeated_keys", audit.repeated_keys},
                         {"faults", json::array(audit.faults.begin(), audit.faults.end())}};
  }

  json::object document;
};

json::value settings_of(const RunOptions& options) {
  return {{"tables", options.workload.tables},
          {"triggers", options.workload.jobs()},
          {"watchers", options.workload.watchers},
          {"quiet", options.workload.quiet_seconds},
          {"max_wait", options.workload.max_wait_seconds},
          {"target", options.workload.target == TargetKind::http ? "http" : "command"},
          {"batch", options.traffic.batch},
          {"mixed", options.traffic.mixed},
          {"duplicates", options.traffic.duplicates},
          {"skew", options.traffic.skew},
          {"connections", options.plan.connections},
          {"seconds", options.plan.seconds},
          {"rate", options.plan.rate},
          {"slow_sync_ms", options.subject.slow_sync_millis}};
}

LineChart percentile_chart(std::string title, const Samples& millis) {
  LineChart chart{.title = std::move(title), .x_label = "percentile"};
  if (millis.empty()) return chart;
  for (const double percent : {0.0, 50.0, 75.0, 90.0, 95.0, 99.0, 99.9, 100.0}) {
    chart.points.push_back({static_cast<double>(chart.points.size()), millis.percentile(percent)});
    chart.x_names.push_back(fmt::format("{:g}", percent));
  }
  return chart;
}

}  // namespace

bool run_and_report(const RunOptions& options) {
  Session session(options.subject, options.workload, options.traffic);
  const std::optional<Usage> before = session.usage();
  const double own_cpu_before = usage_of(getpid()).cpu_seconds;
  const LoadResult load = session.load(options.plan);
  const double own_cpu = usage_of(getpid()).cpu_seconds - own_cpu_before;
  const std::optional<Usage> after = session.usage();
  const Audit audit = session.settle();
  const Samples start_millis = session.start_millis();
  const auto batch = static_cast<double>(options.traffic.batch);
  const double commits = batch * static_cast<double>(load.acknowledged);

  Report report;
  report.document["settings"] = settings_of(options);
  report.add("commits_per_second", "commits a second", commits / load.seconds);
  report.add("requests", "requests acknowledged", static_cast<double>(load.acknowledged));
  report.add("refused", "requests refused", static_cast<double>(load.refused));
  if (options.plan.rate > 0) report.add("unsent", "requests due but never sent", static_cast<double>(load.unsent));
  report.add("reply_ms", "ms to the 200", load.reply_millis);
  report.add("start_ms", "ms to the job's start, with quiet", start_millis);
  if (before && after) {
    const double cpu = after->cpu_seconds - before->cpu_seconds;
    const double written = after->written_bytes - before->written_bytes;
    report.add("resident_mib", "daemon's memory after the load, MiB", after->resident_mib);
    report.add("peak_resident_mib", "daemon's peak memory, MiB", session.usage()->peak_resident_mib);
    report.add("cpu_percent", "daemon's CPU, % of a core", 100 * cpu / load.seconds);
    report.add("cpu_us_per_commit", "daemon's CPU a commit, microseconds", 1e6 * cpu / commits);
    report.add("written_bytes", "bytes written", written);
    report.add("written_bytes_per_commit", "bytes written a commit", written / commits);
  }
  report.add("harness_cpu_percent", "harness's CPU, % of a core", 100 * own_cpu / load.seconds);
  if (load.refused > 0) fmt::print("the first refusal: {}\n", load.first_refusal);
  report.add(audit);

  LineChart rate{.title = "Commits a second", .x_label = "seconds"};
  json::array& timeline = report.document["timeline"].emplace_array();
  for (const Tick& tick : load.timeline) {
    rate.points.push_back({tick.seconds, tick.requests_per_second * batch});
    timeline.push_back({{"seconds", tick.seconds}, {"commits_per_second", rate.points.back().y}});
  }
  if (!options.json.empty()) write_text(options.json, json::serialize(report.document) + "\n");
  if (!options.svg.empty()) {
    const std::string title =
        fmt::format("tablecue: {} tables, {} triggers, {} connections, {} commit(s) a request", options.workload.tables,
                    options.workload.jobs(), options.plan.connections, options.traffic.batch);
    write_text(options.svg, svg_plot(title, {},
                                     {rate, percentile_chart("Milliseconds to the 200", load.reply_millis),
                                      percentile_chart("Milliseconds to the job's start", start_millis)}));
  }
  return audit.passed();
}

}  // namespace tablecue::bench
