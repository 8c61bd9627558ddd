#pragma once

// What the simulations share: a daemon whose messages and syncs come in a seeded order, and that crashes between them.

#include <fmt/core.h>

#include "tests/simulation/faults.h"
#include "tests/world/world.h"

namespace tablecue::simulation {

class Player {
 public:
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
  virtual ~Player() = default;

  // Throws a Violation that names the seed and the step.
  Report play(std::size_t steps);

 protected:
  // It crashes before one turn in `turns_per_crash`.
  Player(std::uint64_t seed, bool print_steps, std::size_t turns_per_crash)
      : dice_(seed), seed_(seed), print_steps_(print_steps), turns_per_crash_(turns_per_crash) {}

  virtual void begin() = 0;
  virtual void take_step() = 0;
  virtual void finish() = 0;
  virtual void crash() = 0;
  virtual void check_at_rest() = 0;

  template <class... Arguments>
  void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    if (!print_steps_) return;
    fmt::print("{:4} {:>8} {}\n", step_, format_duration(world_.monotonic),
               fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  // Each turn delivers one message or syncs some batches.
  void work(std::size_t turns);
  void rest();
  // Some of the unsynced batches land.
  void kill_daemon();
  void start_daemon();
  // Null if none runs.
  const Attempt* any_running_attempt();

  Dice dice_;
  Report report_;
  Config config_;
  testing::World world_;
  std::size_t step_{};
  bool crashes_{true};

 private:
  std::uint64_t seed_;
  bool print_steps_;
  std::size_t turns_per_crash_;
};

}  // namespace tablecue::simulation
