#include "tests/simulation/player.h"

namespace tablecue::simulation {

Report Player::play(std::size_t steps) try {
  world_.max_awake_triggers = dice_.pick<std::size_t>({0, 0, 1, 1000});
  for (begin(); step_ < steps; ++step_) take_step();
  finish();
  return report_;
} catch (const std::exception& error) {
  throw Violation(fmt::format("seed {}, step {}: {}", seed_, step_, error.what()));
}

void Player::work(std::size_t turns) {
  for (; turns > 0; --turns) {
    if (crashes_ && dice_.one_in(turns_per_crash_)) return crash();
    const std::size_t runnable = world_.runtime().runnable();
    const std::size_t unsynced = world_.journal().unsynced();
    if (world_.is_at_rest()) return;
    if (runnable == 0 || (unsynced > 0 && dice_.one_in(5))) {
      world_.journal().sync(1 + dice_.below(unsynced), true);
    } else {
      world_.runtime().deliver(dice_.below(runnable));
    }
  }
}

void Player::rest() {
  constexpr std::size_t max_turns = 100'000;
  for (std::size_t turns = 0; !world_.is_at_rest(); ++turns) {
    REQUIRE(turns < max_turns, "the daemon never comes to rest");
    work(1);
  }
  check_at_rest();
}

void Player::kill_daemon() {
  const std::size_t unsynced = world_.journal().unsynced();
  const std::size_t landed = dice_.below(unsynced + 1);
  report_.count(Fault::crash);
  if (landed < unsynced) report_.count(Fault::crash_lost_writes);
  if (landed > 0) report_.count(Fault::crash_kept_unacknowledged_writes);
  if (!world_.is_configured()) report_.count(Fault::crash_while_configuring);
  world_.crash(landed);
  say("crash, with {} of {} batches landed", landed, unsynced);
}

void Player::start_daemon() {
  world_.start(config_);
  while (!world_.is_configured()) work(1);
}

const Attempt* Player::any_running_attempt() {
  const auto running = world_.machine.running();
  return running.empty() ? nullptr : &running[dice_.below(running.size())]->attempt;
}

}  // namespace tablecue::simulation
