#pragma once

// One node of several: the real Replica, scheduler and actors. In place of the threads of app/cluster, it takes their
// decisions in turns.

#include "tests/simulation/memory_store.h"
#include "tests/simulation/simulated_log.h"
#include "tests/world/world.h"

namespace tablecue::simulation {

// Thrown from `meanwhile`, it ends the node's process in the middle of a call.
struct Killed : std::exception {};

std::vector<Run> open_runs_in(const Reader& reader);

class ClusterNode {
 public:
  // `meanwhile` is called wherever it waits for the database or its disk.
  ClusterNode(std::string name, testing::World& world, LogServer& server, const Config& config,
              const std::function<void(ClusterNode&)>& meanwhile);
  ClusterNode(const ClusterNode&) = delete;
  ClusterNode& operator=(const ClusterNode&) = delete;

  void start();
  void kill();
  // As on SIGTERM.
  void stop(Duration drain);
  // While it is down.
  void lose_disk();

  // Lets one of its threads go on a little.
  void take_turn();
  // Lets those that work at intervals go on.
  void tick();

  bool is_up() const { return process_.has_value(); }
  bool is_awake() const { return is_up() && !is_in_turn_ && server_.now >= frozen_until; }
  bool is_busy() const;
  // As far as it knows.
  bool serves() const { return is_up() && process_->role == Role::serving; }
  bool is_deposed() const { return process_->term != server_.tables.lease; }
  bool has_drained() const { return is_up() && process_->has_drained; }

  const std::string name;
  testing::World& world;
  MemoryStore store;
  Duration frozen_until{};

 private:
  enum class Role { following, taking_over, starting, serving, closing };

  struct Group {
    std::size_t count{};
    std::vector<Batch> batches{};
    Sequence sequence{};
    Moment moment{};
  };

  // All that its end forgets.
  struct Process {
    explicit Process(LocalStore& store) : replica(store) {}

    Replica replica;
    Role role{};
    bool is_behind{true};
    std::optional<Duration> answering_since;
    std::optional<std::set<AttemptId>> left_commands;
    std::map<AttemptId, std::optional<Outcome>> adopted;
    Term term;
    Duration lease_end{};
    std::optional<std::string> known_note;
    std::optional<Group> group;  // It is sent until the answer is known.
    std::optional<Duration> drain_end;
    int drain_answers{};
    bool has_drained{};
  };

  // Each of these returns false if the lease is lost.
  void run_thread(bool (ClusterNode::*thread)());
  bool follow();
  bool take_over();
  bool lead();
  bool write_group();
  bool renew();
  bool keep_house();

  bool may_take_lease(const Replica::Progress& progress);
  void adopt_left_commands();
  void report_left_commands(const Term& term);
  void drain();
  bool is_left_here(const Run& run) const;

  LogServer& server_;
  const Config& config_;
  SimulatedLog log_;
  std::optional<Process> process_;
  bool is_in_turn_{};
  int terms_{};
};

}  // namespace tablecue::simulation
