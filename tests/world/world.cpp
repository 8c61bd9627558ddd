#include "tests/world/world.h"

#include "storage/records/definitions.h"
#include "storage/records/retention.h"

namespace tablecue::testing {

World::Daemon::Daemon(World& world, const Config& config)
    : journal(world.disk, world),
      context{
          journal, world, {.instance = config.instance, .secret = "secret", .items_per_step = world.items_per_step}},
      runtime(world.monotonic, world),
      scheduler(context, runtime, world.machine, config.limits) {
  context.reads = world.reads;
  context.max_awake_triggers = world.max_awake_triggers;
  context.daemon.has_other_nodes = world.has_other_nodes;
}

WallTime World::wall() const {
  using std::chrono::January;
  return std::chrono::sys_days(std::chrono::year(2026) / January / 1) + monotonic + wall_error;
}

void World::start(const Config& config, const std::optional<std::string>& restore_note) {
  timer_base_ = resume_timers(disk.moment, wall()) - monotonic;
  daemon_ = std::make_unique<Daemon>(*this, config);
  Recovered recovered = recover(disk);
  recovered.launched_commands = machine.remove_all_but(recovered.attempts_under_way());
  store_definitions(config);
  scheduler().start(std::move(recovered), config, restore_note, [this] { --daemon_->configurations_pending; });
}

void World::reload(const Config& config) {
  ++daemon_->configurations_pending;
  store_definitions(config);
  scheduler().reload(config, [this] { --daemon_->configurations_pending; });
}

void World::store_definitions(const Config& config) {
  for (Batch& batch : definition_changes(disk, config.definitions)) journal().submit(std::move(batch), {});
}

void World::crash(std::size_t landed) {
  journal().sync(landed, false);
  machine.lose_daemon();
  daemon_.reset();
}

void World::come_to_rest() {
  while (!is_at_rest()) {
    while (runtime().runnable() > 0) runtime().deliver(0);
    journal().sync(journal().unsynced(), true);
  }
}

void World::sweep(Duration retention) {
  const Instant cutoff = now().instant - retention;
  const auto erase = [&](Batch batch) {
    journal().submit(std::move(batch), {});
    journal().sync(journal().unsynced(), true);
    return true;
  };
  const auto forget = [&](const TableName& table, std::vector<Version> versions) {
    scheduler().forget_log_files(table, {std::move(versions), cutoff});
  };
  run_sweep(disk, {cutoff, erase, [](const Run&) {}, forget});
}

Duration World::advance_at_most(Duration duration) {
  const auto timer = is_up() ? runtime().next_timer() : std::nullopt;
  if (timer) duration = std::clamp(*timer - monotonic, Duration::zero(), duration);
  monotonic += duration;
  if (timer) runtime().send_due_timers();
  return duration;
}

}  // namespace tablecue::testing
