#include <deque>

#include "storage/records/scan.h"
#include "tests/simulation/cluster_audit.h"
#include "tests/simulation/cluster_node.h"
#include "tests/simulation/player.h"
#include "tests/simulation/simulation.h"

namespace tablecue::simulation {
namespace {

using std::chrono::seconds;

// The player's own world is the first node's, and its time everyone's.
class ClusterSimulation final : public Player {
 public:
  ClusterSimulation(std::uint64_t seed, bool print_steps) : Player(seed, print_steps, 0) {}

 private:
  void begin() override {
    config_ = jobs_.config();
    other_worlds_.resize(1 + dice_.below(2));
    add_node(world_);
    for (testing::World& world : other_worlds_) add_node(world);
    if (dice_.one_in(4)) step_of_loss_ = 60 + dice_.below(default_steps - 60);
  }

  void add_node(testing::World& world) {
    ClusterNode& node = nodes_.emplace_back(std::string(1, static_cast<char>('A' + nodes_.size())), world, server_,
                                            config_, [this](ClusterNode& waiting) { meanwhile(waiting); });
    world.machine.on_start = [this, &node](const Attempt& attempt) {
      say("{} starts {} attempt {} of {}", node.name, attempt.id.key, attempt.id.attempt, attempt.job);
      REQUIRE(!node.is_deposed() || server_.tables.holder == node.world.machine.files_id() || has_lost_writes_,
              "{} started {} after it was deposed", node.name, attempt.id.key);
      REQUIRE(!node.has_drained() || attempt.job == "call", "{} started a command after its drain", node.name);
      audit_.on_start(attempt, world_.wall());
    };
    world.machine.on_end = [this](const Attempt& attempt, RunState state) {
      say("{} attempt {} ends as {}", attempt.id.key, attempt.id.attempt, name_of(state));
      audit_.on_end(attempt.id, state, world_.wall());
    };
    node.store.after_write = [this, &node] { compare_replica(node); };
    node.start();
  }

  void take_step() override {
    if (step_ + standby_lag_ == step_of_loss_) standby_ = server_.tables;
    if (step_ == step_of_loss_) promote_standby();
    const std::size_t roll = dice_.below(100);
    if (roll < 25) {
      send();
    } else if (roll < 48) {
      end_an_attempt(dice_.one_in(4) ? RunState::failed : RunState::succeeded);
    } else if (roll < 72) {
      pass(dice_.pick({1, 1, 2, 4}));
    } else if (roll < 80) {
      operate();
    } else if (roll < 90) {
      any_node().start();
    } else if (roll < 94) {
      server_.land_a_late_statement();
    } else {
      crash();
    }
    take_turns(dice_.below(30));
    REQUIRE(server_.tables.restore_note.empty() || has_lost_writes_, "a false alarm: {}", server_.tables.restore_note);
  }

  // Some fault, most often the leader's.
  void crash() override {
    ClusterNode* const leader = any_leader();
    if (leader != nullptr && dice_.one_in(2)) retry_failed_runs(*leader);
    ClusterNode& node = leader != nullptr && dice_.one_in(2) ? *leader : any_node();
    const std::size_t roll = dice_.below(10);
    if (roll < 1) {
      say("the database goes away");
      report_.count(Fault::database_away);
      server_.away_until = world_.monotonic + seconds(dice_.pick({1, 3, 9}));
    } else if (roll < 3) {
      say("{} freezes", node.name);
      node.frozen_until = world_.monotonic + seconds(dice_.pick({3, 6, 9}));
    } else if (roll < 5) {
      say("{} stops", node.name);
      node.stop(seconds(dice_.pick({0, 0, 10})));
    } else {
      say("{} crashes", node.name);
      report_.count(Fault::crash);
      node.kill();
      // Lost writes can be noticed only by a node that still has them.
      if (roll > 6 && !has_lost_writes_) wreck(node, roll == 9);
    }
  }

  void wreck(ClusterNode& node, bool loses_disk) {
    say("{} loses its {}", node.name, loses_disk ? "disk" : "power");
    if (!loses_disk || dice_.one_in(2)) node.world.machine.lose_power();
    if (loses_disk) {
      report_.count(Fault::disk_lost);
      node.lose_disk();
    } else if (node.store.lose_power(dice_) > 0) {
      report_.count(Fault::replica_lost_writes);
    }
  }

  // While a node is in the middle of a call, the others go on.
  void meanwhile(ClusterNode& node) {
    if (!crashes_) return;
    if (dice_.one_in(1500)) {
      say("{} crashes in a call", node.name);
      throw Killed();
    }
    if (std::exchange(is_nested_, true)) return;
    if (dice_.one_in(10)) server_.land_a_late_statement();
    if (dice_.one_in(10)) take_turns(dice_.below(4));
    if (dice_.one_in(700)) {
      say("{} freezes in a call", node.name);
      pass(dice_.pick({6, 7, 9}));
      if (node.serves()) send_to(node, old_commit());
    }
    is_nested_ = false;
  }

  void promote_standby() {
    const auto has_journal = [](const ClusterNode& node) { return node.store.position().index > 0; };
    // With an empty database, a node that has nothing could start a journal that the others refuse.
    if (standby_.rows.empty() || dice_.one_in(6)) {
      if (!std::ranges::all_of(nodes_, has_journal)) return;
      standby_ = {};
    }
    say("the database goes back from row {} to {}", server_.tables.last().index, standby_.last().index);
    server_.tables = standby_;
    server_.late.clear();
    has_lost_writes_ = true;
    audit_.on_lost_writes();
    // One row more may be one that its leader is still sending.
    must_pause_ = std::ranges::any_of(
        nodes_, [&](const ClusterNode& node) { return node.store.position().index > standby_.last().index + 1; });
  }

  void compare_replica(const ClusterNode& node) {
    const ReplicaPosition position = node.store.position();
    if (position.index == 0) return;
    const auto known = digests_.emplace(std::pair(position.index, position.term), node.store.digest()).first;
    REQUIRE(known->second == node.store.digest(), "two replicas differ at row {}", position.index);
  }

  void take_turns(std::size_t turns) {
    std::vector<ClusterNode*> busy;
    for (; turns > 0; --turns, busy.clear()) {
      for (ClusterNode& node : nodes_) {
        if (node.is_busy()) busy.push_back(&node);
      }
      if (busy.empty()) return;
      busy[dice_.below(busy.size())]->take_turn();
    }
  }

  void pass(int count) {
    for (; count > 0; --count) {
      world_.monotonic += seconds(1);
      for (ClusterNode& node : nodes_) {
        node.world.monotonic = world_.monotonic;
        // What was sent to it has waited in its socket.
        if (node.frozen_until != world_.monotonic || !node.serves()) continue;
        send_to(node, old_commit());
        take_turns(dice_.below(12));
      }
      const std::size_t first = dice_.below(nodes_.size());
      for (std::size_t index = 0; index < nodes_.size(); ++index) nodes_[(first + index) % nodes_.size()].tick();
      take_turns(crashes_ ? dice_.pick({5, 100, 100}) : 10'000);
    }
  }

  ClusterNode& any_node() { return nodes_[dice_.below(nodes_.size())]; }

  // Any that takes itself for the leader, or null.
  ClusterNode* any_leader() {
    const std::size_t first = dice_.below(nodes_.size());
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      if (ClusterNode& node = nodes_[(first + index) % nodes_.size()]; node.serves()) return &node;
    }
    return nullptr;
  }

  SentCommit new_commit(const std::string& table) { return {table, ++versions_[table]}; }

  SentCommit old_commit() {
    const std::string table = dice_.pick({"a", "b"});
    const std::int64_t last = versions_[table];
    return last == 0 ? new_commit(table)
                     : SentCommit{table, std::max<std::int64_t>(1, last - dice_.pick({0, 1, 2, 5}))};
  }

  void send() {
    if (ClusterNode* const node = any_leader())
      send_to(*node, dice_.one_in(3) ? old_commit() : new_commit(dice_.pick({"a", "b"})));
  }

  void send_to(ClusterNode& node, const SentCommit& commit) {
    say("send {} {} to {}", commit.table, commit.version, node.name);
    const bool is_repeat = audit_.on_sent(commit, world_.wall());
    const bool is_deposed = node.is_deposed();
    if (is_deposed) report_.count(Fault::deposed_leader_asked);
    Notice notice{{commit.table}, {.version = Version{commit.version}}};
    // A duplicate that names none writes nothing, so only the barrier fences it.
    if (commit.table == "a") notice.commit.partitions = {{{"day", commit.day()}}};
    node.world.scheduler().ingest({notice}, commits_source, [=, this, &node](const Tally& tally) {
      REQUIRE(!is_deposed || has_lost_writes_, "{} acknowledged a commit that came after it was deposed", node.name);
      audit_.on_acknowledged(commit, is_repeat, tally);
    });
  }

  void end_an_attempt(RunState state) {
    std::vector<std::pair<testing::Machine*, AttemptId>> running;
    for (ClusterNode& node : nodes_) {
      for (const auto* const work : node.world.machine.running())
        running.emplace_back(&node.world.machine, work->attempt.id);
    }
    if (running.empty()) return;
    const auto& [machine, id] = running[dice_.below(running.size())];
    machine->end(id, {.state = state});
  }

  void operate() {
    ClusterNode* const leader = any_leader();
    const std::vector<Run> runs = leader != nullptr ? open_runs_in(leader->world.disk) : std::vector<Run>{};
    if (runs.empty()) return;
    const Run& run = runs[dice_.below(runs.size())];
    if (run.is_elsewhere) report_.count(Fault::foreign_command_ruled_on);
    run.unfinished() ? change_run(*leader, run, ChangeRun::Action::cancel) : rule_on(*leader, run);
  }

  // So that a takeover finds retries that wait for a slot.
  void retry_failed_runs(ClusterNode& leader) {
    for (const Run& run : open_runs_in(leader.world.disk)) {
      if (run.uncovered()) rule_on(leader, run);
    }
    take_turns(100);
  }

  // The operator finds out the truth, and first ends what still runs.
  void rule_on(ClusterNode& leader, const Run& run) {
    const bool is_unknown = run.phase == Phase::unknown;
    if (is_unknown) {
      for (ClusterNode& node : nodes_) node.world.machine.end(run.attempt_id(), {.state = RunState::failed});
    }
    if (is_unknown && audit_.state_of(run.attempt_id()) == RunState::succeeded)
      return change_run(leader, run, ChangeRun::Action::resolve, RunState::succeeded);
    if (is_unknown && dice_.one_in(2)) return change_run(leader, run, ChangeRun::Action::resolve, RunState::failed);
    audit_.on_retried_by_hand(run.key);
    change_run(leader, run, ChangeRun::Action::retry);
  }

  void change_run(ClusterNode& leader, const Run& run, ChangeRun::Action action, RunState state = {}) {
    say("{} {} at {}", std::array{"retry", "cancel", "resolve"}.at(static_cast<std::size_t>(action)), run.key,
        leader.name);
    leader.world.scheduler().change_run({run.key, action, {.state = state}, [](const Result<Run>&) {}});
  }

  void finish() override {
    say("the faults stop");
    crashes_ = server_.drops_calls = false;
    while (!server_.late.empty()) server_.land_a_late_statement();
    // Longer than a freeze, a drain and a lease.
    for (int second = 0; second < 30; ++second, pass(1)) std::ranges::for_each(nodes_, &ClusterNode::start);
    ClusterNode* const leader = any_leader();
    REQUIRE(leader != nullptr && !leader->is_deposed(), "no node leads");
    if (has_lost_writes_) resume_jobs(*leader);
    for (std::int64_t day = 0; day < 3; ++day) send_to(*leader, new_commit("a"));
    send_to(*leader, new_commit("b"));
    pass(ClusterJobs::quiet_time.count());
    for (int round = 0; pass(1), !finish_runs(*leader); ++round) {
      REQUIRE(round < 100, "run {} never finishes", open_runs_in(leader->world.disk).front().key);
    }
    audit_.check_all_done(world_.wall());
    check_at_rest();
  }

  void resume_jobs(ClusterNode& leader) {
    scan(leader.world.disk, keys::prefix(keys::Kind::job), [&](std::string_view, std::string_view value) {
      const auto job = decode<JobRecord>(value);
      REQUIRE(job.paused || !must_pause_, "the database lost writes, and job {} is not paused", job.name);
      leader.world.scheduler().set_paused(job.name, {false, [](const Result<JobStatus>&) {}});
      return true;
    });
    if (must_pause_) report_.count(Fault::lost_writes_noticed);
    audit_.on_lost_writes();
  }

  // Returns whether none was left. A command whose node still has its disk needs no operator.
  bool finish_runs(ClusterNode& leader) {
    REQUIRE(leader.serves(), "{} lost its lease for no reason", leader.name);
    const std::vector<Run> runs = open_runs_in(leader.world.disk);
    for (const Run& run : runs) {
      const auto has_files = [&](const ClusterNode& node) { return node.world.machine.files_id() == run.files_id; };
      if (!run.unfinished() && !(run.is_elsewhere && std::ranges::any_of(nodes_, has_files))) rule_on(leader, run);
      end_an_attempt(RunState::succeeded);
    }
    return runs.empty();
  }

  void check_at_rest() override {
    for (ClusterNode& node : nodes_) {
      node.tick();
      take_turns(10'000);
      REQUIRE(node.store.position().index == server_.tables.last().index, "{} never catches up", node.name);
    }
  }

  ClusterJobs jobs_{1 + dice_.below(2), 1 + dice_.below(2), dice_.pick<std::size_t>({1, 100})};
  ClusterAudit audit_{jobs_, report_};
  LogServer server_{world_.monotonic, dice_, report_};
  std::deque<testing::World> other_worlds_;
  std::deque<ClusterNode> nodes_;
  std::map<std::string, std::int64_t> versions_;
  std::map<std::pair<std::uint64_t, std::string>, std::size_t> digests_;  // By row.
  bool is_nested_{};

  // In one seed of four, a standby that is behind takes the database's place.
  std::optional<std::size_t> step_of_loss_;
  std::size_t standby_lag_{dice_.pick<std::size_t>({2, 8, 40})};
  LogTables standby_;
  bool has_lost_writes_{};
  bool must_pause_{};
};

}  // namespace

Report simulate_cluster(std::uint64_t seed, std::size_t steps, bool print_steps) {
  return ClusterSimulation(seed, print_steps).play(steps);
}

}  // namespace tablecue::simulation
