#include "bench/configured_daemon.h"

#include <future>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "bench/finding.h"
#include "connectors/client/fetch.h"
#include "rules/calendar/calendar.h"

namespace tablecue::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds stall_limit{30};
constexpr std::string_view probed_table = "probed";

void throw_if_stalled(Time began, std::string_view awaited) {
  if (now() >= began + stall_limit) throw Stalled(fmt::format("waited {} s for {}", stall_limit.count(), awaited));
}

void poll_until(std::string_view awaited, const std::function<bool()>& has_come) {
  for (const Time began = now(); !has_come(); pause_for(20ms)) throw_if_stalled(began, awaited);
}

std::string hour_name(std::size_t index) {
  const WallTime first = std::chrono::sys_days(std::chrono::year(2000) / 1 / 1);
  return partition_at({}, Period::hour, first + std::chrono::hours(index)).name;
}

std::string yaml_for(const std::vector<ConfiguredJob>& jobs, std::uint16_t target_port) {
  std::set<std::string_view> tables{probed_table};
  std::string text = "listen: 127.0.0.1:0\njobs:\n";
  for (const ConfiguredJob& job : jobs) {
    tables.insert(job.tables.begin(), job.tables.end());
    const std::string trigger =
        job.ticks.empty() ? fmt::format("table_update: {{table_names: [{}]{}{}}}", fmt::join(job.tables, ", "),
                                        job.needs_all ? ", condition: ALL_UPDATED" : "",
                                        job.is_hourly       ? ", partition_by: {column: hour, period: hour}"
                                        : job.has_dimension ? ", partition_by: [region, day]"
                                                            : "")
                          : fmt::format("schedule: {{quartz_cron_expression: '{}'}}", job.ticks);
    text += fmt::format("  {}:\n    trigger: {{{}}}\n    run: {{http: {{url: 'http://127.0.0.1:{}/'{}}}}}\n", job.name,
                        trigger, target_port, job.never_ends ? ", wait_for_callback: true" : "");
    if (job.has_dimension) text += "    max_concurrent_runs: 64\n";
    if (!job.announces.empty()) text += fmt::format("    writes: [{}]\n    announce_writes: true\n", job.announces);
  }
  return fmt::format("{}tables:\n  {}: {{}}\n", text, fmt::join(tables, ": {}\n  "));
}

struct BodySource final : RequestSource {
  explicit BodySource(std::function<std::string()> next_body) : next(std::move(next_body)) {}
  void append_body(std::size_t /*connection*/, Time /*due*/, std::string& body) override { body += next(); }

  std::function<std::string()> next;
};

}  // namespace

std::vector<std::string> numbered(std::string_view prefix, std::size_t count) {
  std::vector<std::string> names(count);
  for (std::size_t index = 0; index < count; ++index) names[index] = fmt::format("{}{}", prefix, index);
  return names;
}

std::string commit_body(std::string_view table, std::size_t version, std::size_t hours) {
  std::vector<std::string> partitions(hours);
  for (std::size_t index = 0; index < hours; ++index) partitions[index] = R"({"hour":")" + hour_name(index) + "\"}";
  return fmt::format(R"({{"table":"{}","version":{},"partitions":[{}]}})", table, version, fmt::join(partitions, ","));
}

ConfiguredDaemon::ConfiguredDaemon(const CompareOptions& options, const std::vector<ConfiguredJob>& jobs,
                                   const std::filesystem::path& program)
    : folder_(options.data_dir) {
  const std::filesystem::path config = folder_.path() / "tablecue.yaml";
  write_text(config, yaml_for(jobs, receiver_.port()));
  daemon_.emplace(Program{.arguments = {daemon_program(program), "serve", "--config", config},
                          .log = folder_.path() / "daemon.log",
                          .stop_signal = SIGKILL});  // One that has stalled heeds no other.
  url_ = daemon_->wait_for_url();
  daemon_->wait_until_ready(10ms, [&] { return fetch({.url = url_ + "/healthz"}).status == 200; });
}

void ConfiguredDaemon::reload() const { request("/v1/reload", "{}"); }

void ConfiguredDaemon::set_paused(const std::string& job, bool is_paused) const {
  request("/v1/jobs/" + job + (is_paused ? "/pause" : "/resume"), "{}");
}

void ConfiguredDaemon::backfill(const std::string& job, std::size_t hours, bool list_runs) const {
  const std::string reply =
      request("/v1/jobs/" + job + "/runs", fmt::format(R"({{"partitions":{{"from":"{}","to":"{}"}}{}}})", hour_name(0),
                                                       hour_name(hours - 1), list_runs ? "" : R"(,"list_runs":false)"));
  // Parsing a reply that lists its runs would take a core from what is measured.
  const std::size_t id = reply.find("bf-");
  const std::string path = "/v1/backfills/" + reply.substr(id, reply.find('"', id) - id);
  poll_until("the backfill's runs to be queued", [&] {
    const std::string progress = request(path);
    return number_after(progress, R"("queued":)") + number_after(progress, R"("running":)") ==
           static_cast<double>(hours);
  });
}

void ConfiguredDaemon::open_partitions(const std::string& job, const std::string& table, std::size_t hours) const {
  request("/v1/commits", commit_body(table, 0, hours));
  poll_until("the job to take in the partitions", [&] {
    return number_after(request("/v1/jobs/" + job), R"("open_partitions":)") == static_cast<double>(hours);
  });
}

void ConfiguredDaemon::commit(const std::vector<std::string>& bodies) {
  // The plan outlasts the limit, so that a slow daemon stalls and is not sent fewer.
  send({.connections = 1, .seconds = in_seconds(2 * stall_limit), .max_requests = bodies.size()},
       [next = bodies.begin()]() mutable { return *next++; });
}

void ConfiguredDaemon::await_runs(const std::string& job, std::size_t count) {
  for (const Time began = now();; poller_.turn(began + stall_limit)) {
    for (const Delivery& delivery : receiver_.take()) {
      const boost::json::value run = boost::json::parse(delivery.document);
      const std::string key(run.at("key").as_string());
      if (!keys_.insert(key).second) throw std::runtime_error("the audit failed: " + key + " started twice");
      ++runs_by_job_[std::string(run.at("job").as_string())];
    }
    if (runs_by_job_[job] >= count) return;
    throw_if_stalled(began, fmt::format("{} runs of {}, and got {}", count, job, runs_by_job_[job]));
  }
}

Usage ConfiguredDaemon::usage_at_rest() const {
  constexpr double idle_cpu_seconds = 0.001;
  Usage usage = usage_of(daemon_->pid());
  poll_until("the daemon to rest", [&] {
    pause_for(100ms);
    const Usage before = std::exchange(usage, usage_of(daemon_->pid()));
    return usage.cpu_seconds - before.cpu_seconds < idle_cpu_seconds;
  });
  return usage;
}

double ConfiguredDaemon::longest_wait_millis(const std::function<void()>& work) {
  const auto probe = [&] {
    return send({.connections = 1, .seconds = 0.05, .rate = 1000, .timed_from_send = true},
                [&] { return commit_body(probed_table, probes_++); })
        .reply_millis.percentile(100);
  };
  usage_at_rest();
  probe();  // A table's first commit costs more.
  std::future<void> done = std::async(std::launch::async, work);
  double longest = probe();
  while (done.wait_for(0s) != std::future_status::ready) longest = std::max(longest, probe());
  done.get();
  return std::max(longest, probe());  // The daemon may tidy up after its reply.
}

std::string ConfiguredDaemon::request(const std::string& path, std::string body) const {
  const Time began = now();
  OutboundReply reply = fetch({.method = body.empty() ? "GET" : "POST",
                               .url = url_ + path,
                               .body = std::move(body),
                               .timeout = stall_limit + 1s});
  if (reply.status == 200) return std::move(reply.body);
  throw_if_stalled(began, "an answer to " + path);
  throw std::runtime_error(fmt::format("{} gave {}: {}{:.500}", path, reply.status, reply.error, reply.body));
}

LoadResult ConfiguredDaemon::send(const LoadPlan& plan, std::function<std::string()> next_body) {
  const Endpoint endpoint = parse_url(url_);
  BodySource source(std::move(next_body));
  LoadResult load = drive(poller_, endpoint, post_head(endpoint, "/v1/commits", ""), source, plan,
                          [began = now()](const Tick&) { throw_if_stalled(began, "commits to be acknowledged"); });
  if (load.refused > 0) throw std::runtime_error("a commit was refused. " + load.first_refusal);
  return load;
}

}  // namespace tablecue::bench
