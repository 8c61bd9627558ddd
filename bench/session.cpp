#include "bench/session.h"

#include <fmt/format.h>

#include "bench/daemon_api.h"
#include "bench/progress.h"
#include "connectors/client/fetch.h"

namespace tablecue::bench {
namespace {

using namespace std::chrono_literals;

// Past the quiet period. What has not started by then counts as lost.
constexpr Span longest_gap_between_runs = 30s;
// After the last run that is owed, for a start too many to show itself.
constexpr Span linger = 200ms;

}  // namespace

std::vector<std::string> slow_sync_environment(double millis) {
  if (millis == 0) return {};
  return {"LD_PRELOAD=" + beside_this_program("tablecue-slow-sync.so"),
          fmt::format("TABLECUE_SLOW_SYNC_MS={}", millis)};
}

Session::Session(Subject subject, const Workload& workload, const Traffic& traffic)
    : subject_(std::move(subject)), workload_(workload), batch_(traffic.batch) {
  if (!subject_.url.empty()) {
    source_.emplace(traffic, find_positions(parse_url(subject_.url).url(), subject_.token, workload));
    return;
  }
  folder_.emplace(subject_.data_dir);
  write_text(folder_->path() / "tablecue.yaml",
             "listen: 127.0.0.1:0\ninclude: ['more*.yaml']\n" + config_text(workload, receiver_.port()));
  restart();
  source_.emplace(traffic, std::vector<std::int64_t>(workload.tables, -1));
}

void Session::restart() {
  show_progress("starting the daemon");
  daemon_.emplace(
      Program{.arguments = {daemon_program(subject_.program), "serve", "--config", folder_->path() / "tablecue.yaml"},
              .log = folder_->path() / "daemon.log",
              .environment = slow_sync_environment(subject_.slow_sync_millis)});
  subject_.url = daemon_->wait_for_url();
  start_up_millis_ = in_millis(now() - daemon_->spawned_at());
  subject_.pid = daemon_->pid();
}

double Session::restart_millis() {
  restart();
  load({.connections = 1, .max_requests = 1});
  return in_millis(now() - daemon_->spawned_at());
}

void Session::include(const std::string& text) const {
  write_text(folder_->path() / "more.yaml", text);
  post("/v1/reload", "{}");
}

void Session::post(const std::string& path, std::string body) const {
  const OutboundReply reply = fetch({.method = "POST", .url = subject_.url + path, .body = std::move(body)});
  if (reply.status != 200)
    throw std::runtime_error(fmt::format("{} gave {}: {}{:.500}", path, reply.status, reply.error, reply.body));
}

LoadResult Session::load(const LoadPlan& plan, const OnTick& on_tick) try {
  const Endpoint endpoint = parse_url(subject_.url);
  return drive(poller_, endpoint, post_head(endpoint, "/v1/commits", subject_.token), *source_, plan,
               [&](const Tick& tick) {
                 show_progress(fmt::format("{:.1f} s: {:.0f} commits a second", tick.seconds,
                                           tick.requests_per_second * static_cast<double>(batch_)));
                 if (on_tick) on_tick(tick);
               });
} catch (const std::runtime_error& error) {
  if (!daemon_) throw;
  throw std::runtime_error(fmt::format("{}\nThe daemon's log:\n{:.4000}", error.what(), daemon_->log()));
}

Audit Session::settle() {
  std::size_t owed = 0;
  for (const TableLedger& table : source_->ledger().tables) {
    if (table.last_acknowledged() > table.base) owed += workload_.watchers;
  }
  const Span patience = span_of(workload_.quiet_seconds) + longest_gap_between_runs;
  std::size_t done = caught_up(0);
  for (Time give_up = now() + patience; done < owed && now() < give_up;) {
    show_progress(fmt::format("letting the jobs fire: {} of {}", done, owed));
    poller_.run_for(50ms);
    const std::size_t known = runs_.size();
    collect_runs();
    done += caught_up(known);
    if (runs_.size() > known) give_up = now() + patience;
  }
  poller_.run_for(linger);
  collect_runs();
  show_progress("");
  return audit(workload_, source_->ledger(), runs_);
}

void Session::settle_or_throw() {
  const Audit result = settle();
  if (!result.passed()) throw std::runtime_error(fmt::format("the audit failed: {}", fmt::join(result.faults, "; ")));
}

Samples Session::start_millis() const {
  Samples samples;
  for (const StartedRun& run : runs_) {
    Time newest{};
    for (const CoveredRange& range : run.ranges) {
      const TableLedger& sent = source_->ledger().tables[range.table];
      if (range.to > sent.base && range.to <= sent.last_sent()) {
        newest = std::max(newest, sent.due[range.to - sent.base - 1]);
      }
    }
    if (newest != Time{}) samples.add(in_millis(run.at - newest));
  }
  return samples;
}

std::optional<Usage> Session::usage() const {
  if (subject_.pid == 0) return std::nullopt;
  return usage_of(subject_.pid);
}

std::size_t Session::caught_up(std::size_t first_run) const {
  std::size_t count = 0;
  for (std::size_t index = first_run; index < runs_.size(); ++index) {
    for (const CoveredRange& range : runs_[index].ranges) {
      const TableLedger& sent = source_->ledger().tables[range.table];
      const std::int64_t last = sent.last_acknowledged();
      if (last > sent.base && range.from < last && last <= range.to) ++count;
    }
  }
  return count;
}

void Session::collect_runs() {
  for (const Delivery& delivery : receiver_.take()) runs_.push_back(parse_run(delivery, workload_));
}

}  // namespace tablecue::bench
