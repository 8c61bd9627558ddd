#include "tests/simulation/cluster_node.h"

#include <fmt/core.h>

#include "storage/records/scan.h"

namespace tablecue::simulation {

std::vector<Run> open_runs_in(const Reader& reader) {
  std::vector<Run> runs;
  scan_runs(reader, keys::prefix(keys::Kind::open_run), Sequence{}, Direction::newer, [&](Run run) {
    if (!run.closed()) runs.push_back(std::move(run));
    return true;
  });
  return runs;
}

ClusterNode::ClusterNode(std::string name, testing::World& world, LogServer& server, const Config& config,
                         const std::function<void(ClusterNode&)>& meanwhile)
    : name(std::move(name)),
      world(world),
      store(world.disk),
      server_(server),
      config_(config),
      log_(server, [this, meanwhile] { meanwhile(*this); }) {
  world.has_other_nodes = true;
  world.machine.name = this->name;
  world.machine.has_lease = [this] {
    if (server_.now < process_->lease_end) return true;
    process_->lease_end = {};  // The watcher has seen it too, so no renewal helps.
    return false;
  };
  store.before_write = [this, meanwhile] { meanwhile(*this); };
  store.format(world.machine.files_id());
}

void ClusterNode::start() {
  if (!is_up()) process_.emplace(store);
}

void ClusterNode::kill() {
  world.is_up() ? world.crash() : world.machine.lose_daemon();
  process_.reset();
}

void ClusterNode::stop(Duration drain) {
  if (!serves()) return kill();
  process_->drain_end = server_.now + drain;
  this->drain();
}

void ClusterNode::drain() {
  world.scheduler().drain_commands({[this](const Result<std::size_t>& running) {
    Process& process = *process_;
    if (++process.drain_answers < 2) return;
    process.has_drained = process.has_drained || std::get<std::size_t>(running) == 0;
    if (process.has_drained || server_.now >= process.drain_end) process.role = Role::closing;
  }});
}

void ClusterNode::lose_disk() {
  world.machine.lose_files();
  store.format(world.machine.files_id());
}

bool ClusterNode::is_busy() const {
  if (!is_awake() || server_.now < server_.away_until) return false;
  if (process_->role == Role::following) return process_->is_behind;
  return !serves() || !world.is_at_rest();
}

void ClusterNode::take_turn() {
  if (!is_awake()) return;
  if (process_->role == Role::following) return run_thread(&ClusterNode::follow);
  run_thread(process_->role == Role::taking_over ? &ClusterNode::take_over : &ClusterNode::lead);
}

void ClusterNode::tick() {
  if (!is_awake()) return;
  if (process_->role == Role::following) return take_turn();
  if (world.is_up()) world.runtime().send_due_timers();
  run_thread(&ClusterNode::renew);
  if (serves()) run_thread(&ClusterNode::keep_house);
  if (serves() && process_->drain_end) drain();
}

void ClusterNode::run_thread(bool (ClusterNode::*thread)()) {
  // After a freeze, the other threads may get far before the lease's watcher.
  const bool is_out_of_time =
      process_->role != Role::following && server_.now >= process_->lease_end && server_.dice.one_in(12);
  bool goes_on = true;
  is_in_turn_ = true;
  try {
    goes_on = !is_out_of_time && (this->*thread)();
  } catch (const LogError&) {
    process_->answering_since.reset();
  } catch (const Killed&) {
    kill();
  }
  is_in_turn_ = false;
  if (goes_on) return;
  const bool is_stopping = process_->drain_end.has_value();
  if (!is_stopping) server_.report.count(Fault::leader_deposed);
  kill();
  if (!is_stopping) start();
}

bool ClusterNode::follow() {
  Process& process = *process_;
  const Replica::Progress progress = process.replica.follow(log_);
  process.is_behind = progress.standing == Replica::Standing::behind;
  if (may_take_lease(progress)) {
    process.term = {fmt::format("{}-{}", name, ++terms_)};
    process.lease_end = server_.now + lease_length;
    if (log_.take_lease(world.machine.files_id(), process.term)) {
      process.role = Role::taking_over;
      world.machine.lose_daemon();
      return true;
    }
  }
  const bool is_led = progress.log.last.term == progress.log.lease && progress.log.holder != world.machine.files_id();
  if (progress.standing == Replica::Standing::current && is_led) report_left_commands(progress.log.lease);
  return true;
}

bool ClusterNode::may_take_lease(const Replica::Progress& progress) {
  constexpr Duration head_start = std::chrono::seconds(1);
  const auto& [log, standing] = progress;
  const Duration since = *(process_->answering_since = process_->answering_since.value_or(server_.now));
  if (standing != Replica::Standing::current && standing != Replica::Standing::ahead) return false;
  if (log.holder == world.machine.files_id()) return true;
  const bool is_vacant = log.is_released && (!log.cluster.empty() || process_->replica.has_history());
  return is_vacant || (log.is_expired && server_.now - since >= head_start);
}

bool ClusterNode::take_over() {
  Process& process = *process_;
  if (process.replica.last_row().term != process.term && !process.replica.take_over(log_, process.term)) return false;
  process.known_note = log_.status(0).restore_note;
  process.role = Role::starting;
  server_.report.count(Fault::takeover);
  world.start(config_, process.known_note->empty() ? std::nullopt : process.known_note);
  return true;
}

bool ClusterNode::lead() {
  Process& process = *process_;
  if (process.role == Role::starting && world.is_configured()) {
    if (!process.known_note->empty()) log_.clear_restore_note(process.term, *process.known_note);
    process.known_note = "";
    process.role = Role::serving;
  }
  const std::size_t runnable = process.role == Role::closing ? 0 : world.runtime().runnable();
  const std::size_t unsynced = world.journal().unsynced();
  if (unsynced > 0 && (runnable == 0 || server_.dice.one_in(5))) return write_group();
  if (runnable > 0) world.runtime().deliver(server_.dice.below(runnable));
  if (process.role != Role::closing) return true;
  process.lease_end = {};
  log_.release_lease(process.term);
  server_.report.count(Fault::clean_stop);
  return false;
}

bool ClusterNode::write_group() {
  MemoryJournal& journal = world.journal();
  std::optional<Group>& group = process_->group;
  if (!group) {
    const std::size_t count = 1 + server_.dice.below(journal.unsynced());
    group = {count, journal.oldest(count), journal.next_sequence(), world.now()};
  }
  Replica& replica = process_->replica;
  if (group->batches.empty() ? !replica.barrier(log_)
                             : !replica.append(log_, group->batches, group->sequence, group->moment))
    return false;
  for (const Batch& batch : group->batches) server_.report.note(batch);
  journal.confirm(std::exchange(group, std::nullopt)->count);
  return true;
}

bool ClusterNode::renew() {
  Process& process = *process_;
  if (process.lease_end == Duration{}) return false;
  const Duration asked_at = server_.now;
  const auto note = log_.renew_lease(process.term, process.known_note ? process.replica.last_row() : RowId{});
  if (!note || (process.known_note && !note->empty() && note != process.known_note)) return false;
  process.lease_end = asked_at + lease_length;
  return true;
}

bool ClusterNode::keep_house() {
  for (const std::string& bytes : log_.take_reports(process_->term)) {
    const auto report = decode<CommandReport>(bytes);
    if (!find_run(world.disk, report.key)) continue;
    server_.report.count(report.outcome ? Fault::outcome_reported : Fault::unstarted_command_reported);
    world.scheduler().take_report({{report.key, report.attempt}, report.outcome});
  }
  if (log_.is_snapshot_due()) process_->replica.write_snapshot(log_);
  return true;
}

bool ClusterNode::is_left_here(const Run& run) const {
  return run.files_id == world.machine.files_id() &&
         (run.is_elsewhere || run.phase == Phase::starting || run.phase == Phase::running);
}

void ClusterNode::adopt_left_commands() {
  std::set<AttemptId>& open = process_->left_commands.emplace();
  std::set<AttemptId> launched;
  for (const Run& run : open_runs_in(world.disk)) {
    if (!is_left_here(run)) continue;
    open.insert(run.attempt_id());
    if (run.started_at) launched.insert(run.attempt_id());
  }
  launched.merge(world.machine.remove_all_but(open));
  for (const AttemptId& id : launched) {
    process_->adopted[id];
    const auto note = [this, id](Outcome outcome) { process_->adopted[id] = std::move(outcome); };
    world.machine.launch({.id = id, .target = CommandTarget{}, .only_adopt = true},
                         {.on_started = [] {}, .on_ended = note});
  }
}

void ClusterNode::report_left_commands(const Term& term) {
  if (!process_->left_commands) adopt_left_commands();
  for (const AttemptId& id : std::set(*process_->left_commands)) {
    const bool is_launched = process_->adopted.contains(id);
    const auto run = find_run(world.disk, id.key);
    if (!run || run->attempt != id.attempt || !is_left_here(*run)) {
      if (is_launched) world.machine.release(id);
      process_->left_commands->erase(id);
      continue;
    }
    if (run->cancel_requested && is_launched) world.machine.cancel(id);
    const CommandReport report{id.key, id.attempt, is_launched ? process_->adopted[id] : std::nullopt};
    if (run->is_elsewhere && (report.outcome || !is_launched)) log_.report(term, encode(report));
  }
}

}  // namespace tablecue::simulation
