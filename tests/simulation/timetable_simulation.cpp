#include "app/config/load.h"
#include "tests/simulation/player.h"
#include "tests/simulation/simulation.h"
#include "tests/simulation/timetable_model.h"

namespace tablecue::simulation {
namespace {

using std::chrono::minutes;
using std::chrono::seconds;

constexpr std::array<const char*, 6> job_names{"ticker", "both", "hourly", "check", "publish", "due"};

Timetables random_timetables(Dice& dice) {
  Timetables timetables{.catch_up = static_cast<TriggerSpec::CatchUp>(dice.below(3)), .slots = 1 + dice.below(2)};
  for (const char* const name : job_names) timetables.max_concurrent_runs[name] = 1 + dice.below(2);
  for (const char* const name : {"ticker", "both", "check"}) timetables.priorities[name] = dice.pick({-1, 0, 5});
  return timetables;
}

Config config_of(const Timetables& timetables) {
  const auto every = [](seconds period) { return fmt::format("every_seconds: {}", period.count()); };
  std::string text = fmt::format("tables: {{a: {{}}, b: {{}}}}\npools:\n  p:\n    slots: {}\n", timetables.slots);
  text += fmt::format("    closed: [{{{}, for_seconds: {}}}]\njobs:\n", every(Timetables::closure_period),
                      seconds(Timetables::closure_length).count());
  const auto add = [&](const std::string& name, const std::string& trigger, const std::string& more = "") {
    text += fmt::format("  {}: {{trigger: {{{}}}, run: {{command: [x]}}, max_concurrent_runs: {}{}", name, trigger,
                        timetables.max_concurrent_runs.at(name), more);
    if (timetables.priorities.contains(name))
      text += fmt::format(", pool: p, priority: {}", timetables.priorities.at(name));
    text += "}\n";
  };
  add("ticker", fmt::format("schedule: {{cron: '*/{} * * * *', catch_up: {}}}", Timetables::ticker_period.count(),
                            std::array{"merge", "each", "skip"}.at(static_cast<std::size_t>(timetables.catch_up))));
  add("both",
      fmt::format("all_of: [{{schedule: {{{}}}}}, {{table_update: {{table_names: [a]}}}}]",
                  every(Timetables::both_period)),
      ", max_retries: 1, min_retry_interval_millis: 300000");
  add("hourly", fmt::format("schedule: {{cron: '{} * * * *'}}, partition_by: hour", Timetables::hourly_delay.count()));
  add("check", "table_update: {table_names: [a]}");
  add("publish", "table_update: {table_names: [a], passed: [check]}");
  add("due", "table_update: {table_names: [a, b], condition: ALL_UPDATED}",
      fmt::format(", deadline: {{{}, then: run}}", every(Timetables::deadline_period)));
  return load_config_text(std::move(text), "/tablecue.yaml", {});
}

class TimetableSimulation final : public Player {
 public:
  TimetableSimulation(std::uint64_t seed, bool print_steps) : Player(seed, print_steps, 200) {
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
    world_.items_per_step = dice_.pick<std::ptrdiff_t>({1, 3, 200});
    config_ = config_of(timetables_);
    world_.start(config_);
    world_.come_to_rest();
  }

  void take_step() override {
    const std::size_t roll = dice_.below(100);
    if (roll < 18) {
      commit(dice_.pick({"a", "a", "b"}));
    } else if (roll < 68) {
      end_an_attempt(dice_.one_in(4) ? RunState::failed : RunState::succeeded);
    } else if (roll < 86) {
      advance(dice_.pick<Duration>({Duration(1), minutes(1), minutes(7), minutes(25)}));
    } else if (roll < 96) {
      operate();
    } else if (roll < 99) {
      rest();
      jump_clock();
      world_.advance_at_most({});
      rest();
    } else {
      change_slots();
    }
    work(dice_.below(20));
  }

  void finish() override {
    crashes_ = false;
    for (const char* const job : job_names)
      world_.scheduler().set_paused(job, {false, [](const Result<JobStatus>&) {}});
    // Twice, since what a job is at when the first change comes may keep it from that change's tick.
    for (int round = 0; round < 2; ++round) {
      commit("a");
      const WallTime end = std::max(latest_, world_.wall()) + Timetables::closure_period;
      while (world_.wall() < end) {
        advance(minutes(20));
        for (; any_running_attempt() != nullptr; rest()) end_an_attempt(RunState::succeeded);
      }
    }
    model_.check_all_done();
  }

  void check_at_rest() override {
    latest_ = std::max(latest_, world_.wall());
    model_.on_rest();
  }

  void crash() override {
    kill_daemon();
    model_.on_crash();
    if (dice_.one_in(2)) end_an_attempt(RunState::succeeded);
    // Not back, since the model would not know whether the daemon had seen the later time.
    const Duration outage = dice_.pick<Duration>({seconds(0), seconds(0), seconds(2), minutes(15), minutes(130)});
    say("the outage lasts {}", format_duration(outage));
    world_.monotonic += outage;
    start_daemon();
    if (outage > Duration::zero()) rest();
  }

  void advance(Duration duration) {
    say("advance {}", format_duration(duration));
    for (rest(); duration > Duration::zero(); rest()) duration -= world_.advance_at_most(duration);
  }

  void jump_clock() {
    const Duration jump = dice_.pick({minutes(-90), minutes(-5), minutes(5), minutes(90)});
    say("the wall clock jumps {}", format_duration(jump));
    report_.count(jump > Duration::zero() ? Fault::clock_jumped_forward : Fault::clock_jumped_back);
    if (dice_.one_in(3)) kill_daemon();
    world_.wall_error += jump;
    if (!world_.is_up()) start_daemon();
  }

  void change_slots() {
    rest();
    timetables_.slots = 1 + dice_.below(3);
    say("the pool gets {} slots", timetables_.slots);
    report_.count(Fault::reload);
    config_ = config_of(timetables_);
    world_.reload(config_);
    rest();
  }

  void commit(const std::string& table) {
    say("send {} {}", table, ++commits_);
    world_.scheduler().ingest({{{table}, {.version = Version{commits_}}}}, commits_source,
                              [this](const Tally& tally) { report_.commits_acknowledged += tally.accepted; });
  }

  void end_an_attempt(RunState state) {
    const Attempt* const attempt = any_running_attempt();
    if (attempt == nullptr) return;
    say("{} ends as {}", attempt->id.key, name_of(state));
    world_.machine.end(attempt->id, {.state = state});
  }

  void operate() {
    const std::string job = job_names.at(dice_.below(job_names.size()));
    if (const auto failed = model_.failed_runs(); !failed.empty() && dice_.one_in(6)) {
      const RunKey& key = failed[dice_.below(failed.size())];
      say("retry {}", key);
      world_.scheduler().change_run({key, ChangeRun::Action::retry, {}, [](const Result<Run>&) {}});
    } else if (job != "due" && dice_.one_in(3)) {
      say("skip {}", job);
      world_.scheduler().force(job, {{.token = std::to_string(step_), .skips = true}, [](const Result<Forced>&) {}});
    } else {
      const bool pauses = dice_.one_in(4);
      say("{} {}", pauses ? "pause" : "resume", job);
      world_.scheduler().set_paused(job, {pauses, [](const Result<JobStatus>&) {}});
    }
  }

  Timetables timetables_{random_timetables(dice_)};
  TimetableModel model_{timetables_, report_, world_};
  WallTime latest_;
  std::int64_t commits_{};
};

}  // namespace

Report simulate_timetables(std::uint64_t seed, std::size_t steps, bool print_steps) {
  return TimetableSimulation(seed, print_steps).play(steps);
}

}  // namespace tablecue::simulation
