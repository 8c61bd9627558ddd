#include "app/simulate/replay.h"

#include <algorithm>
#include <limits>

#include "actors/scheduler/scheduler.h"
#include "app/simulate/manual_runtime.h"
#include "app/simulate/memory_journal.h"
#include "base/refusal.h"
#include "connectors/documents/run_document.h"

namespace tablecue {
namespace {

// How far timers are followed past the last arrival: enough for a month's partition to become complete.
constexpr Duration aftermath = std::chrono::days(40);

// Ends each attempt once its job's time is up.
class PretendLauncher final : public Launcher {
 public:
  PretendLauncher(const Duration& now, const ReplayPlan& plan) : now_(now), plan_(plan) {}

  std::vector<ReplayedRun> runs{};

  void launch(Attempt attempt, AttemptObserver observer) override {
    if (launches_++ == plan_.max_runs) {
      throw Refusal(Refusal::Kind::too_large,
                    fmt::format("the replay makes more than {} runs. Give a later `since`.", plan_.max_runs));
    }
    const RunState state = plan_.failing_jobs.contains(attempt.job) ? RunState::failed : RunState::succeeded;
    const auto run_time = plan_.run_times.find(attempt.job);
    ends_.emplace(now_ + (run_time == plan_.run_times.end() ? Duration() : run_time->second),
                  std::bind_front(std::move(observer.on_ended), Outcome{state}));
    if (attempt.id.attempt == 1)
      runs.push_back({std::move(attempt.job), WallTime(now_), std::move(attempt.document), state});
    observer.on_started();
  }

  // Only an operator cancels, and a replay has none.
  void cancel(const AttemptId& /*id*/) override {}
  void release(const AttemptId& /*id*/) override {}

  std::optional<Duration> next_end() const {
    return ends_.empty() ? std::nullopt : std::optional(ends_.begin()->first);
  }

  void end_due() {
    while (!ends_.empty() && ends_.begin()->first <= now_) ends_.extract(ends_.begin()).mapped()();
  }

 private:
  const Duration& now_;
  const ReplayPlan& plan_;
  std::size_t launches_{};
  std::multimap<Duration, std::function<void()>> ends_;
};

// Its monotonic time is the wall time since 1970.
class Replay final : public Clock {
 public:
  Replay(const ReplayPlan& plan, Window span) : plan_(plan), span_(span), now_(span.start.time_since_epoch()) {}

  Moment now() const override { return {Instant(WallTime(now_) - span_.start), WallTime(now_)}; }

  // On the disk that the last daemon left.
  void start_daemon(const Config& config) {
    daemon_.reset();
    daemon_ = std::make_unique<Daemon>(*this, config);
    daemon_->context.daemon.last_tick = span_.end;
    daemon_->context.on_step = [this](const Step& step) { note(step.effects); };
    daemon_->scheduler.start(recover(disk_), config, std::nullopt, [] {});
    come_to_rest();
  }

  void ingest(std::vector<Notice> notices, std::string_view source) {
    daemon_->scheduler.ingest(std::move(notices), source, [](const Tally&) {});
  }

  void advance_to(WallTime time) {
    const Duration end = time.time_since_epoch();
    for (come_to_rest(); next_event() <= end; come_to_rest()) {
      now_ = std::max(now_, next_event());
      launcher_.end_due();
      daemon_->runtime.send_due_timers();
    }
    now_ = end;
  }

  Replayed result() && { return {std::move(launcher_.runs), std::move(missed_deadlines_)}; }

 private:
  struct Daemon {
    Daemon(Replay& replay, const Config& config)
        : journal(replay.disk_, replay),
          context{journal, replay, {config.instance, "replay"}},
          runtime(replay.now_, replay),
          scheduler(context, runtime, replay.launcher_, config.limits) {}

    MemoryJournal journal;
    Context context;
    ManualRuntime runtime;
    Scheduler scheduler;
  };

  // What never reaches the launcher.
  void note(const Effects& effects) {
    for (const RunKey& key : effects.new_runs) {
      const Run& run = effects.save_runs.at(key);
      if (run.phase == Phase::skipped)
        launcher_.runs.push_back({run.job, run.created_at, run_document(run), run.state()});
    }
    std::ranges::copy_if(effects.alerts, std::back_inserter(missed_deadlines_),
                         [](const Alert& alert) { return alert.kind == Alert::Kind::deadline_missed; });
  }

  Duration next_event() const {
    return std::min(daemon_->runtime.next_timer().value_or(Duration::max()),
                    launcher_.next_end().value_or(Duration::max()));
  }

  void come_to_rest() {
    while (daemon_->runtime.runnable() > 0 || daemon_->journal.unsynced() > 0) {
      if (daemon_->runtime.runnable() > 0) daemon_->runtime.deliver(0);
      daemon_->journal.sync(daemon_->journal.unsynced(), true);
      if (disk_.keys.size() > plan_.max_records) {
        throw Refusal(Refusal::Kind::too_large,
                      fmt::format("the replay keeps more than {} records. Give a later `since`, or fewer jobs.",
                                  plan_.max_records));
      }
      if (std::chrono::steady_clock::now() < deadline_) continue;
      throw Refusal(Refusal::Kind::too_large,
                    fmt::format("the replay takes more than {} s. Give a later `since`, or fewer jobs.",
                                plan_.max_real_time.count()));
    }
  }

  const ReplayPlan& plan_;
  std::chrono::steady_clock::time_point deadline_{std::chrono::steady_clock::now() + plan_.max_real_time};
  Window span_;
  Duration now_;
  MemoryDisk disk_;
  PretendLauncher launcher_{now_, plan_};
  std::vector<Alert> missed_deadlines_;
  std::unique_ptr<Daemon> daemon_;
};

// What a job writes to a table that was read is in the history already, so the job must not announce it.
void keep_read_tables_unannounced(Config& config, const std::set<TableName>& read_tables) {
  for (auto& job : config.jobs) {
    if (job->writes.empty()) continue;
    JobSpec spec = *job;
    for (WrittenTable& table : spec.writes) table.readable = table.readable || read_tables.contains(table.name);
    job = std::make_shared<const JobSpec>(std::move(spec));
  }
}

}  // namespace

Replayed replay(Config config, History history, Window span, const ReplayPlan& plan) {
  keep_read_tables_unannounced(config, history.read_tables);
  config.limits.max_running_commands = std::numeric_limits<std::size_t>::max();
  Config no_jobs{.instance = config.instance};
  std::map<TableName, std::string> senders;
  for (TableSpec& table : config.tables) {
    table.readable = false;
    no_jobs.tables.push_back({.name = table.name});
    senders[table.name] = table.source.empty() ? commits_source : table.source;
  }

  // A request to several tables was stored as several records, microseconds apart. No job may fire between them.
  constexpr Duration same_request = std::chrono::microseconds(500);
  WallTime time = span.start;
  Replay replay(plan, span);
  replay.start_daemon(no_jobs);
  replay.ingest(std::move(history.before), commits_source);
  replay.advance_to(time);
  replay.start_daemon(config);
  for (Arrival& arrival : history.arrivals) {
    if (arrival.at - time > same_request) replay.advance_to(time = arrival.at);
    const std::string& source = arrival.source.empty() ? senders.at(arrival.notices.front().table) : arrival.source;
    replay.ingest(std::move(arrival.notices), source);
  }
  replay.advance_to(std::max(time, span.end) + aftermath);
  return std::move(replay).result();
}

}  // namespace tablecue
