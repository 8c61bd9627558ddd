#include <algorithm>

#include "storage/records/keys.h"
#include "tests/simulation/pipeline_model.h"
#include "tests/simulation/player.h"
#include "tests/simulation/simulation.h"

namespace tablecue::simulation {
namespace {

using std::chrono::seconds;

// Past this, the daemon is taken to be going round in circles.
constexpr std::size_t max_rounds_to_settle = 500;

class PipelineSimulation final : public Player {
 public:
  PipelineSimulation(std::uint64_t seed, bool print_steps) : Player(seed, print_steps, 400) {
    world_.disk.on_write = [this](const Batch& batch) {
      report_.note(batch);
      model_.on_write(batch);
    };
    world_.machine.on_start = [this](const Attempt& attempt) {
      say("start {}", attempt.document);
      model_.on_start(attempt);
    };
  }

 private:
  void begin() override {
    // Small steps put the borders of long work, and crashes between them, into every history.
    world_.items_per_step = dice_.pick<std::ptrdiff_t>({1, 3, 200});
    take_config();
    world_.start(config_);
    world_.come_to_rest();
    // It may be required, which means less while it has named no partition.
    send({new_commit(unnumbered_table, any_day(), 0)});
    world_.come_to_rest();
  }

  void finish() override {
    crashes_ = false;
    settle();
    fill_every_table();
    advance(std::chrono::hours(6));
    settle();
    model_.check_nothing_waits();
  }

  void take_step() override {
    const std::size_t roll = dice_.below(200);
    if (roll < 40) {
      send_commits();
    } else if (roll < 116) {
      end_an_attempt(dice_.one_in(is_gentle_ ? 30 : 5)
                         ? dice_.pick({RunState::failed, RunState::failed, RunState::unknown})
                         : RunState::succeeded);
    } else if (roll < 126) {
      send_a_trailing_notice();
    } else if (roll < 164) {
      advance(dice_.pick<Duration>({Duration(1), seconds(1), seconds(3), seconds(7), seconds(25)}));
    } else if (roll < 172) {
      force();
    } else if (roll < 188) {
      operate();
    } else if (roll < 190) {
      settle();
    } else if (roll < 192) {
      say("reload, unchanged");
      world_.reload(config_);
    } else if (is_gentle_) {
      if (roll < 194) sweep();
    } else if (roll < 193) {
      report_.count(Fault::access_lost);
      send_event(Event::access_lost);
    } else if (roll < 198) {
      rest();
      pipeline_.edit();
      reload();
    } else if (roll < 199) {
      reset_a_table();
    } else {
      restore();
    }
    work(dice_.below(40));
  }

  // The daemon and its machine ----------------------------------------------------------------------------------------

  void check_at_rest() override { model_.on_rest(); }

  void advance(Duration duration) {
    say("advance {}", format_duration(duration));
    for (rest(); duration > Duration::zero(); rest()) duration -= world_.advance_at_most(duration);
  }

  void crash() override {
    kill_daemon();
    if (!is_gentle_ && dice_.one_in(6)) world_.machine.lose_power();
    if (dice_.one_in(2)) end_an_attempt(RunState::succeeded);
    world_.monotonic += dice_.pick({seconds(0), seconds(0), seconds(2), seconds(30)});
    start_daemon();
  }

  // From a backup of this very moment.
  void restore() {
    rest();
    say("restore");
    report_.count(Fault::restored);
    world_.crash();
    world_.machine.lose_power();
    world_.start(config_, "restored");
    world_.come_to_rest();
  }

  void take_config() {
    config_ = pipeline_.current();
    for (const auto& job : config_.jobs) {
      const TriggerSpec& trigger = job->trigger;
      const PartitionSpec spec = trigger.partition_by ? *trigger.partition_by : PartitionSpec{.time_zone = "whole"};
      say("job {}: {} start={} complete_after={} allow_empty={} ignore={} within={} all={} past={} quiet={} "
          "interval={} "
          "max_wait={} slots={} writes={} announce={} paused={} first={} last={}",
          job->name, spec.time_zone, spec.start.has_value(), format_duration(spec.complete_after), spec.allow_empty,
          spec.ignores_late_data, format_duration(spec.late_data_within),
          trigger.condition == TriggerSpec::Condition::all_updated, job->depends_on_past,
          format_duration(trigger.quiet), format_duration(trigger.min_interval), format_duration(trigger.max_wait),
          job->max_concurrent_runs, job->writes.size(), job->announce_writes, trigger.paused,
          trigger.entries.front().name, trigger.entries.back().name);
    }
    model_.configure(config_);
  }

  void reload() {
    report_.count(Fault::reload);
    take_config();
    world_.reload(config_);
    rest();
  }

  // What is swept is forgotten, so a repeat of it would rightly be news.
  void sweep() {
    rest();
    say("sweep");
    report_.count(Fault::history_swept);
    world_.sweep(seconds(30));
    std::erase_if(sent_, [](const Notice& notice) { return !notice.commit.version; });
    requests_.clear();
    model_.on_sweep();
  }

  void end_an_attempt(RunState state) {
    const Attempt* const attempt = any_running_attempt();
    if (attempt == nullptr) return;
    say("{} ends as {}", attempt->id.key, name_of(state));
    world_.machine.end(attempt->id, {.state = state});
  }

  // Senders -----------------------------------------------------------------------------------------------------------

  Day any_day() { return static_cast<Day>(dice_.below(day_count)); }

  Notice new_commit(const TableName& table, Day day, int shift) {
    Notice notice{table, {.partitions = partitions_of(table, day, shift)}};
    ++commits_;
    if (table == daily_table || table == hourly_table) {
      notice.commit.version = Version{commits_};
    } else {
      notice.commit.id = fmt::format("commit-{}", commits_);
    }
    return notice;
  }

  void send_commits() {
    std::vector<Notice> request;
    for (std::size_t count = 1 + dice_.below(3); count > 0; --count) {
      if (!sent_.empty() && dice_.one_in(3)) {
        // A repeat, a commit that was held back, or either with one more day.
        Notice& notice = sent_[dice_.below(sent_.size())];
        auto& partitions = notice.commit.partitions;
        if (!partitions.empty() && dice_.one_in(4)) {
          std::ranges::copy(partitions_of(notice.table, any_day(), 0), std::back_inserter(partitions));
        }
        request.push_back(notice);
        continue;
      }
      const TableName table = dice_.pick({daily_table, unnumbered_table, hourly_table, hourly_table});
      const Day day = any_day();
      Notice& notice = sent_.emplace_back(new_commit(table, day, static_cast<int>(dice_.below(shifts))));
      if (dice_.one_in(20)) notice.commit.partitions.clear();
      notice.commit.data_change = !dice_.one_in(20);
      if (!dice_.one_in(6)) request.push_back(notice);
    }
    send(std::move(request));
  }

  void send_event(Event event) { send({{daily_table, {.event = event}}}); }

  // As the table of a job without announce_writes would.
  void send_a_trailing_notice() {
    const JobSpec& job = any_job();
    if (!job.writes.empty() && !job.announce_writes) send({new_commit(job.writes.front().name, any_day(), 0)});
  }

  void fill_every_table() {
    std::vector<Notice> request;
    for (const TableSpec& table : config_.tables) {
      for (Day day = 0; day < day_count; ++day) {
        for (int shift = 0; shift < (table.name == hourly_table ? shifts : 1); ++shift) {
          request.push_back(new_commit(table.name, day, shift));
        }
      }
    }
    send(std::move(request));
  }

  void send(std::vector<Notice> request) {
    for (const Notice& notice : request) {
      const Commit& commit = notice.commit;
      std::string values;
      for (const PartitionValues& partition : commit.partitions) values += " " + *partition.begin()->second;
      say("send {} {} {} {}{}{}", notice.table, name_of(commit.event), commit.version.value_or(no_version), commit.id,
          values, commit.data_change ? "" : ", no data");
    }
    world_.scheduler().ingest(std::move(request), commits_source,
                              [this](const Tally& tally) { report_.commits_acknowledged += tally.accepted; });
  }

  void reset_a_table() {
    rest();
    const TableName table = dice_.pick({daily_table, hourly_table});
    say("reset {}", table);
    report_.count(Fault::table_made_again);
    std::erase_if(sent_, [&](const Notice& notice) { return notice.table == table; });
    world_.scheduler().reset_table(table, [](const Result<TableStatus>&) {});
    if (dice_.one_in(2)) send({new_commit(table, any_day(), 0)});
    world_.come_to_rest();
  }

  // The operator ------------------------------------------------------------------------------------------------------

  const JobSpec& any_job() { return *config_.jobs[dice_.below(config_.jobs.size())]; }

  void force() {
    if (requests_.empty() || !dice_.one_in(3)) {
      ForceRequest request{.token = fmt::format("token-{}", step_), .named_by_token = dice_.one_in(2)};
      if (!dice_.one_in(6)) {
        const auto [from, to] = std::minmax({any_day(), any_day()});
        request.partitions = {name_of_day(from), name_of_day(to)};
        request.ignores_missing = dice_.one_in(5);
      }
      requests_.emplace_back(any_job().name.front(), std::move(request));
    }
    auto [letter, request] = requests_[requests_.size() - 1 - dice_.below(std::min<std::size_t>(requests_.size(), 2))];
    if (!request.named_by_token) request.token = fmt::format("random-{}", step_);
    const auto job = std::ranges::find(config_.jobs, letter, [](const auto& spec) { return spec->name.front(); });
    if (job == config_.jobs.end()) return;
    const auto range = request.partitions.value_or(std::pair("", ""));
    say("force {} {} {} {}{}", letter, range.first, range.second, request.token,
        request.ignores_missing ? " anyway" : "");
    const auto reply = [this, letter = letter, request = request](const Result<Forced>& result) {
      if (const auto* const forced = std::get_if<Forced>(&result)) model_.on_forced(letter, request, *forced);
    };
    world_.scheduler().force((*job)->name, {request, reply});
  }

  void change_run(const Run& run, ChangeRun::Action action, RunState ruling = {}) {
    constexpr std::array verbs{"retry", "cancel", "resolve"};
    say("{} {} {}", verbs.at(static_cast<std::size_t>(action)), run.key, name_of(ruling));
    world_.scheduler().change_run({run.key, action, {.state = ruling}, [](const Result<Run>&) {}});
  }

  void mend(const Run& run) {
    if (dice_.one_in(2)) return change_run(run, ChangeRun::Action::retry);
    change_run(run, ChangeRun::Action::resolve, dice_.pick({RunState::succeeded, RunState::failed}));
  }

  void set_paused(const std::string& job, std::optional<bool> pause) {
    say("{} {}", !pause ? "describe" : *pause ? "pause" : "resume", job);
    const auto ignore = [](const Result<JobStatus>&) {};
    pause ? world_.scheduler().set_paused(job, {*pause, ignore}) : world_.scheduler().describe_job(job, {ignore});
  }

  void operate() {
    const std::vector<Run> runs = model_.open_runs();
    if (runs.empty() || dice_.one_in(3)) {
      const auto pause = dice_.pick<std::optional<bool>>({!is_gentle_, false, false, false, std::nullopt});
      return set_paused(any_job().name, pause);
    }
    const Run& run = runs[dice_.below(runs.size())];
    if (!run.unfinished()) {
      mend(run);
    } else if (!run.backfill.empty() && dice_.one_in(4)) {
      REQUIRE(world_.disk.get(keys::backfill(run.backfill)), "the backfill of run {} was forgotten", run.key);
      say("cancel the backfill of {}", run.key);
      report_.count(Fault::backfill_cancelled);
      world_.scheduler().cancel_backfill({run.backfill, [](const Result<bool>&) {}});
    } else if (dice_.one_in(4)) {
      change_run(run, ChangeRun::Action::cancel);
    }
  }

  // Frees every job and lets it catch up, with no new data.
  void settle() {
    const bool crashes = std::exchange(crashes_, false);
    rest();
    if (std::ranges::any_of(config_.jobs, [](const auto& job) { return job->trigger.paused; })) {
      pipeline_.unpause_all();
      reload();
    }
    send_event(Event::access_restored);
    for (const auto& job : config_.jobs) set_paused(job->name, false);
    for (std::size_t round = 0;; ++round) {
      REQUIRE(round < max_rounds_to_settle, "runs never stop starting");
      const auto before = model_.order();
      for (const Run& run : model_.open_runs()) {
        if (!run.unfinished() && !run.resolved) mend(run);
      }
      while (!world_.machine.running().empty()) end_an_attempt(RunState::succeeded);
      rest();
      if (model_.order() == before) advance(seconds(40));
      if (model_.order() == before) break;
    }
    model_.check_settled();
    crashes_ = crashes;
  }

  // Few failures and no edits, since a job need not await one that is paused, blocked or edited.
  bool is_gentle_{dice_.one_in(2)};
  PipelineConfig pipeline_{dice_, report_};
  PipelineModel model_{report_, world_};
  std::vector<Notice> sent_;
  std::int64_t commits_{};
  std::vector<std::pair<char, ForceRequest>> requests_;
};

}  // namespace

Report simulate_pipeline(std::uint64_t seed, std::size_t steps, bool print_steps) {
  return PipelineSimulation(seed, print_steps).play(steps);
}

}  // namespace tablecue::simulation
