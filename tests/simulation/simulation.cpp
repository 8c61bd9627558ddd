#include "tests/simulation/simulation.h"

#include <algorithm>

#include "tests/simulation/configs.h"
#include "tests/simulation/model.h"
#include "tests/simulation/player.h"
#include "tests/simulation/sender.h"

namespace tablecue::simulation {
namespace {

using std::chrono::seconds;
using testing::Machine;

class Simulation final : public Player {
 public:
  Simulation(std::uint64_t seed, bool print_steps) : Player(seed, print_steps, 100) {
    world_.disk.on_write = [this](const Batch& batch) {
      report_.note(batch);
      model_.on_write(batch, world_.wall());
    };
    world_.machine.on_start = [this](const Attempt& attempt) {
      say("start {} attempt {}: {}", attempt.id.key, attempt.id.attempt, attempt.document);
      model_.on_start(attempt);
    };
    world_.machine.on_adopt = [this](const Attempt&) { report_.count(Fault::command_adopted); };
  }

 private:
  void begin() override {
    config_ = random_config(dice_);
    model_.configure(config_);
    world_.start(config_);
    rest();
  }

  void finish() override {
    catch_up();
    model_.check_all_processed();
  }

  void take_step() override {
    const std::size_t roll = dice_.below(100);
    if (roll < 38) {
      send(sender_.next_request(model_.now()));
    } else if (roll < 58) {
      end_an_attempt(dice_.one_in(4) ? dice_.pick({RunState::failed, RunState::failed, RunState::unknown})
                                     : RunState::succeeded);
    } else if (roll < 78) {
      advance(dice_.pick<Duration>({Duration(1), seconds(1), seconds(3), seconds(7), seconds(25)}));
    } else if (roll < 90) {
      operate();
    } else if (roll < 93) {
      jump_clock();
    } else if (roll < 97) {
      reload();
    } else if (roll < 98) {
      make_a_table_again();
    } else {
      say("sweep");
      report_.count(Fault::history_swept);
      world_.sweep(retention);
    }
    work(dice_.below(12));
  }

  void check_at_rest() override {
    std::vector<AttemptId> running;
    std::size_t commands = 0;
    for (const Machine::Work* work : world_.machine.running()) {
      running.push_back(work->attempt.id);
      commands += work->is_command() ? 1 : 0;
    }
    if (commands > config_.limits.max_running_commands) throw Violation("more commands run than the limit allows");
    model_.check_at_rest(running, commands >= config_.limits.max_running_commands);
  }

  // Stops at each of the model's deadlines, so that a late timer is caught as surely as an early one.
  void advance(Duration duration) {
    say("advance {}", format_duration(duration));
    for (rest(); duration > Duration::zero(); rest()) {
      const auto deadline = model_.next_deadline();
      const Duration moved = world_.advance_at_most(deadline ? std::min(duration, *deadline - model_.now()) : duration);
      model_.pass(moved);
      duration -= moved;
    }
  }

  void crash() override {
    kill_daemon();
    if (dice_.one_in(4)) {
      report_.count(Fault::power_cut);
      world_.machine.lose_power();
    }
    if (dice_.one_in(8)) {
      report_.count(Fault::attempt_files_lost);
      world_.machine.lose_files();
    }
    if (dice_.one_in(2)) end_an_attempt(RunState::succeeded);
    if (dice_.one_in(10)) jump_clock();
    world_.monotonic += dice_.pick({seconds(0), seconds(0), seconds(2), seconds(30)});
    model_.restart(world_.wall());
    start_daemon();
  }

  void jump_clock() {
    const Duration jump = dice_.pick({seconds(-86400), seconds(-10), seconds(10), seconds(86400)});
    say("the wall clock jumps {}", format_duration(jump));
    report_.count(jump > Duration::zero() ? Fault::clock_jumped_forward : Fault::clock_jumped_back);
    world_.wall_error += jump;
  }

  // Returns a flag that is set when the request is acknowledged.
  std::shared_ptr<bool> send(std::vector<Notice> request) {
    for (const Notice& notice : request) {
      say("send {} {} {} {} ({}{})", notice.table, name_of(notice.commit.event),
          notice.commit.version.value_or(no_version), notice.commit.id, notice.commit.operation,
          notice.commit.data_change ? "" : ", no data");
    }
    auto acknowledged = std::make_shared<bool>();
    std::vector<Notice> copy = request;
    world_.scheduler().ingest(std::move(copy), commits_source,
                              [this, request = std::move(request), acknowledged](const Tally&) {
                                model_.on_acknowledged(request);
                                *acknowledged = true;
                              });
    return acknowledged;
  }

  void send_until_acknowledged(std::vector<Notice> request) {
    for (bool done = false; !done;) {
      sender_.stamp(request);
      const auto acknowledged = send(request);
      rest();
      done = *acknowledged;
    }
  }

  void make_a_table_again() {
    rest();
    const bool delta = dice_.one_in(2);
    const Version highest = model_.highest_version({delta ? "delta" : "dense"});
    if (highest == no_version) return;  // With no first life, nothing tells the second from it.
    // A crash may set the clock past retention between two sends, after which a resend would be news.
    const bool crashes = std::exchange(crashes_, crashes_ && !delta);
    for (Notice& notice : sender_.make_again(delta, highest)) send_until_acknowledged({std::move(notice)});
    crashes_ = crashes;
  }

  void end_an_attempt(RunState state) {
    const Attempt* const running = any_running_attempt();
    if (running == nullptr) return;
    const Attempt attempt = *running;
    say("{} ends as {}", attempt.id.key, name_of(state));
    if (state == RunState::succeeded) model_.on_success(attempt.id.key);
    if (state == RunState::failed) report_.count(Fault::attempt_failed);
    if (attempt.callback_token.empty() || state == RunState::unknown) {
      world_.machine.end(attempt.id, {.state = state});
    } else {
      change_run({attempt.id.key, ChangeRun::Action::resolve, {state, "", attempt.callback_token}});
    }
  }

  void change_run(ChangeRun request) {
    request.reply = [](const Result<Run>&) {};
    try {
      world_.scheduler().change_run(std::move(request));
    } catch (const Refusal& refusal) {
      say("refused: {}", refusal.what());  // Retention has removed the run.
    }
  }

  void resolve(const RunKey& key, RunState state) {
    say("resolve {} as {}", key, name_of(state));
    if (state == RunState::succeeded) model_.on_success(key);
    change_run({key, ChangeRun::Action::resolve, {.state = state}});
  }

  void set_paused(const std::string& job, std::optional<bool> pause) {
    say("{} {}", !pause ? "describe" : *pause ? "pause" : "resume", job);
    const auto ignore = [](const Result<JobStatus>&) {};
    pause ? world_.scheduler().set_paused(job, {*pause, ignore}) : world_.scheduler().describe_job(job, {ignore});
  }

  void operate() {
    const std::vector<Run> runs = model_.runs_in_need();
    if (!runs.empty() && dice_.one_in(2)) {
      const Run& run = runs[dice_.below(runs.size())];
      if (!run.unfinished() && dice_.one_in(2)) {
        resolve(run.key, dice_.pick({RunState::succeeded, RunState::failed}));
      } else {
        say("{} {}", run.unfinished() ? "cancel" : "retry", run.key);
        change_run({run.key, run.unfinished() ? ChangeRun::Action::cancel : ChangeRun::Action::retry});
      }
      return;
    }
    if (config_.jobs.empty()) return;
    const std::string& job = config_.jobs[dice_.below(config_.jobs.size())]->name;
    if (dice_.one_in(4)) {
      const ForceRequest request{dice_.one_in(4), fmt::format("token-{}", step_), dice_.one_in(2)};
      say("force {}{}", job, request.full ? " in full" : "");
      world_.scheduler().force(job, {request, [](const Result<Forced>&) {}});
    } else {
      set_paused(job, dice_.pick<std::optional<bool>>({true, false, false, false, std::nullopt}));
    }
  }

  void reload() {
    report_.count(Fault::reload);
    if (dice_.one_in(2)) {
      say("reload, unchanged");
      world_.reload(config_);
      return;
    }
    rest();
    edit_config(config_, dice_, report_);
    apply_config();
  }

  void apply_config() {
    say("reload");
    model_.configure(config_);
    world_.reload(config_);
    rest();
  }

  // With no more faults, and one more commit to wake every job.
  void catch_up() {
    crashes_ = false;
    rest();
    unpause_all(config_);
    apply_config();
    for (const auto& job : config_.jobs) set_paused(job->name, false);
    finish_runs();
    send_until_acknowledged(sender_.commit_everywhere());
    finish_runs();
    send_until_acknowledged(sender_.commit_everywhere());
    finish_runs();
  }

  void finish_runs() {
    for (bool is_busy = true; is_busy;) {
      advance(seconds(60));
      is_busy = !world_.machine.running().empty();
      for (const Run& run : model_.runs_in_need()) {
        if (run.unfinished() || run.resolved) continue;
        resolve(run.key, RunState::failed);
        is_busy = true;
      }
      end_an_attempt(RunState::succeeded);
    }
  }

  Sender sender_{dice_, report_};
  Model model_{report_};
};

}  // namespace

Report simulate(std::uint64_t seed, std::size_t steps, bool print_steps) {
  return Simulation(seed, print_steps).play(steps);
}

}  // namespace tablecue::simulation
