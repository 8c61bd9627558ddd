#include "http/api/metrics.h"

#include <fstream>

#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include "base/lease.h"
#include "connectors/feeds/registry.h"
#include "http/api/api.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// A scrape reads no more records of one kind than this.
constexpr std::size_t max_scanned = 10'000;

constexpr std::array final_states{RunState::succeeded, RunState::failed, RunState::cancelled, RunState::unknown};

double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// Values are gathered at the scrape, so they need no registry.
class Report {
 public:
  Report& family(MetricType type, std::string_view name, std::string help) {
    families_.push_back({fmt::format("tablecue_{}", name), std::move(help), type, {}});
    return *this;
  }

  Report& gauge(std::string_view name, std::string help) { return family(MetricType::Gauge, name, std::move(help)); }
  Report& counter(std::string_view name, std::string help) {
    return family(MetricType::Counter, name, std::move(help));
  }

  // These add to the newest family.
  void add(prometheus::ClientMetric metric) { families_.back().metric.push_back(std::move(metric)); }
  void add(double value, Labels labels = {}) {
    prometheus::ClientMetric metric;
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = value;
    add(std::move(metric));
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

Labels label(std::string name, std::string_view value) { return {{std::move(name), std::string(value)}}; }

std::size_t resident_bytes() {
  std::size_t total_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

void report_cluster(Report& report, const ClusterStatus& status) {
  report.gauge("journal_reachable", "0 if the last call to PostgreSQL failed.").add(status.error.empty() ? 1 : 0);
  report.gauge("lease_seconds_left", "Until the leader must have renewed its lease; 0 on a follower.")
      .add(seconds(status.lease_left));
  report.gauge("journal_last_row", "The last row of the shared journal that this node has.").add(status.last_row);
  report.gauge("journal_lag_rows", "Rows that it lacked when it last asked.").add(status.rows_behind);
  report.gauge("journal_lag_seconds", "Since it last had every row.")
      .add(status.is_leader ? 0 : seconds(time_since_boot() - status.current_at));
}

void report_process(Report& report, const Vitals& vitals) {
  report.gauge("build_info", "Always 1; the label gives the version.").add(1, label("version", TABLECUE_VERSION));
  report.gauge("start_time_seconds", "When the daemon started, in Unix time.")
      .add(seconds(vitals.started_at.time_since_epoch()));
  report.gauge("resident_memory_bytes", "The daemon's resident memory.").add(resident_bytes());
  report.gauge("disk_free_bytes", "Free space on the data directory's disk.").add(vitals.free_disk_bytes);
  report.gauge("disk_min_free_bytes", "With less free space, commits are refused.").add(vitals.min_free_disk_bytes);
  report.gauge("last_reload_failed", "1 if the latest reload was refused.").add(vitals.last_reload_failed ? 1 : 0);
  report.gauge("leader", "1 on the node that starts jobs, 0 on a follower.")
      .add(!vitals.cluster || vitals.cluster->is_leader ? 1 : 0);
  report.counter("http_errors_total", "Requests that were refused or failed, by the status of the reply.");
  for (const auto& [status, count] : vitals.http_errors) report.add(count, label("status", std::to_string(status)));
  if (vitals.cluster) report_cluster(report, *vitals.cluster);
}

void report_jobs(Report& report, const JobList& job_list) {
  report.gauge("jobs", "Jobs in the configuration, by state.");
  for (const JobState state : worst_first) report.add(job_list.count(state), label("state", name_of(state)));
  report.gauge("job_problems", "Jobs that have each problem, whatever their state.");
  for (const Problem problem : all_problems) report.add(job_list.count(problem), label("problem", name_of(problem)));
}

void report_open_runs(Report& report, const Reader& reader, WallTime now) {
  std::map<RunState, std::size_t> counts;
  std::size_t scanned = 0;
  WallTime oldest = now;
  scan_runs(reader, keys::prefix(keys::Kind::open_run), newest_sequence, Direction::older, [&](const Run& run) {
    if (!run.resolved) ++counts[run.state()];
    if (run.state() == RunState::running && run.started_at) oldest = std::min(oldest, run.started_at->wall);
    return ++scanned < max_scanned;
  });
  report.gauge("runs", "Runs that are unfinished or of unknown outcome, among the newest 10,000 that are open.");
  for (const RunState state : {RunState::queued, RunState::running, RunState::unknown}) {
    report.add(counts[state], label("state", name_of(state)));
  }
  report.gauge("longest_running_seconds", "For how long the oldest of those attempts has been running.")
      .add(seconds(now - oldest));
}

void report_pools(Report& report, const std::vector<PoolStatus>& pools) {
  const auto gauge = [&](std::string_view name, std::string help, auto value_of) {
    report.gauge(name, std::move(help));
    for (const PoolStatus& pool : pools) report.add(std::invoke(value_of, pool), label("pool", pool.name));
  };
  gauge("pool_slots", "How many attempts the pool lets run at once.", &PoolStatus::slots);
  gauge("pool_running", "Attempts that have a slot in the pool.", &PoolStatus::running);
  gauge("pool_waiting", "Attempts that wait for one.", &PoolStatus::waiting);
  gauge("pool_closed", "1 while the pool is closed.",
        [](const PoolStatus& pool) { return pool.opening.is_open ? 0 : 1; });
}

void report_discovery(Report& report, const DiscoveryStatus& status) {
  std::size_t tables = 0;
  std::size_t failing = 0;
  for (const PatternStatus& pattern : status.patterns) {
    tables += pattern.tables;
    failing += pattern.error.empty() ? 0 : 1;
  }
  report.gauge("discovered_tables", "Tables in the last whole listing of each pattern.").add(tables);
  report.gauge("discovery_failing", "Patterns whose last listing failed.").add(failing);
}

void report_deliveries(Report& report, const DeliveryStatus& status) {
  report.counter("alert_delivery_failures_total", "Attempts to send an alert that have failed.");
  report.add(status.failed_mails, label("channel", "mail"));
  report.add(status.failed_webhooks, label("channel", "webhook"));
  report.gauge("alert_recipients_failing", "Recipients whose last attempt failed.");
  report.add(std::ranges::count(status.failing, false, &FailingRecipient::is_webhook), label("channel", "mail"));
  report.add(std::ranges::count(status.failing, true, &FailingRecipient::is_webhook), label("channel", "webhook"));
}

std::size_t waiting_alerts(const Reader& reader) {
  std::size_t count = 0;
  scan(reader, keys::prefix(keys::Kind::delivery),
       [&](std::string_view, std::string_view) { return ++count < max_scanned; });
  return count;
}

// All feeds together, since a configuration may declare any number.
FeedStatus sum_of_feeds(Host& host) {
  FeedStatus sum;
  const std::shared_ptr<const Locations> locations = host.locations();
  for (const std::string_view name : feed_names(*locations)) {
    const FeedStatus feed = host.feed_activity().status_of(std::string(name));
    sum.accepted += feed.accepted;
    sum.duplicates += feed.duplicates;
    sum.ignored += feed.ignored;
    sum.rejected += feed.rejected;
  }
  return sum;
}

}  // namespace

std::string follower_metrics(const Vitals& vitals) {
  Report report;
  report_process(report, vitals);
  return report.text();
}

struct Metrics::Attempts {
  std::atomic<std::uint64_t> started{};
  std::atomic<std::uint64_t> retried{};
  std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(RunState::unknown) + 1> ended{};
  prometheus::Histogram durations{
      prometheus::Histogram::BucketBoundaries{0.1, 1, 10, 60, 300, 900, 3600, 14400, 86400}};
};

struct Metrics::Intake {
  prometheus::Histogram latency{
      prometheus::Histogram::BucketBoundaries{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 10}};
};

Metrics::Metrics() : attempts_(std::make_unique<Attempts>()), intake_(std::make_unique<Intake>()) {}

Metrics::~Metrics() = default;

void Metrics::note_stored(std::chrono::steady_clock::time_point arrived) {
  intake_->latency.Observe(std::chrono::duration<double>(std::chrono::steady_clock::now() - arrived).count());
}

void Metrics::note(const Effects& effects) {
  if (!effects.alerts.empty()) alerts_ += effects.alerts.size();
  for (const Alert& alert : effects.alerts) missed_deadlines_ += alert.kind == Alert::Kind::deadline_missed ? 1 : 0;
  for (const RunKey& key : effects.new_runs) {
    const Run& run = effects.save_runs.at(key);
    if (run.phase == Phase::skipped) {
      ++skipped_runs_;
    } else if (run.cause == Cause::schedule) {
      ++scheduled_runs_;
    }
  }
  if (effects.attempts_begun > 0) attempts_->started += effects.attempts_begun;
  // A run may be saved many times after its end, but each attempt is released once.
  for (const AttemptId& id : effects.releases) {
    const auto saved = effects.save_runs.find(id.key);
    if (saved == effects.save_runs.end()) continue;
    const Run& run = saved->second;
    ++(run.unfinished() ? attempts_->retried : attempts_->ended.at(static_cast<std::size_t>(run.state())));
    if (run.started_at && run.ended_at) {
      attempts_->durations.Observe(seconds(run.ended_at->instant - run.started_at->instant));
    }
  }
}

std::string Metrics::text(const Services& services, const std::vector<PoolStatus>& pools) const {
  Report report;
  report_process(report, services.host.vitals());
  report_jobs(report, *services.job_index.job_list());
  report.gauge("teams_refused", "Teams whose files are refused, so that their last good definitions stand.")
      .add(std::ranges::count_if(services.host.teams(), [](const TeamSpec& team) { return !team.error.empty(); }));
  report_open_runs(report, services.reader, services.clock.now().wall);

  report.counter("commits_total", "Items sent to POST /v1/commits, by what became of them.");
  report.add(accepted_, label("result", "accepted"));
  report.add(duplicates_, label("result", "duplicate"));
  report
      .family(MetricType::Histogram, "commit_latency_seconds", "From a whole request with commits until it is durable.")
      .add(intake_->latency.Collect());

  const FeedStatus feeds = sum_of_feeds(services.host);
  report.counter("feed_events_total", "Events sent to feeds, by what became of them.");
  report.add(feeds.accepted, label("result", "accepted"));
  report.add(feeds.duplicates, label("result", "duplicate"));
  report.add(feeds.ignored - feeds.rejected, label("result", "unrelated"));
  report.add(feeds.rejected, label("result", "rejected"));

  report.counter("attempts_started_total", "Attempts handed to their targets, or taken up again after a restart.")
      .add(attempts_->started);
  report.counter("attempts_ended_total", "Attempts that have ended. All but the retried ones end their run.");
  for (const RunState state : final_states) {
    report.add(attempts_->ended.at(static_cast<std::size_t>(state)), label("outcome", name_of(state)));
  }
  report.add(attempts_->retried, label("outcome", "retried"));
  report.family(MetricType::Histogram, "run_duration_seconds", "How long the last attempt of each run took.")
      .add(attempts_->durations.Collect());

  report.counter("scheduled_runs_total", "Runs that a tick has started.").add(scheduled_runs_);
  report.counter("skipped_runs_total", "Times that work was passed over, by an operator or under catch_up: skip.")
      .add(skipped_runs_);
  report.counter("deadlines_missed_total", "Deadlines by which a job or a partition had not succeeded.")
      .add(missed_deadlines_);
  report_pools(report, pools);
  report_discovery(report, services.host.discovery_status());

  report.counter("alerts_raised_total", "Alerts raised.").add(alerts_);
  report.gauge("alerts_waiting", "Alerts that some recipient does not have yet, up to 10,000.")
      .add(waiting_alerts(services.reader));
  report_deliveries(report, services.host.delivery_status());
  return report.text();
}

}  // namespace tablecue
