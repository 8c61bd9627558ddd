#pragma once

// The real rules, actors and codecs on one thread, with a virtual clock, disk and machine.

#include "actors/scheduler/scheduler.h"
#include "app/simulate/manual_runtime.h"
#include "app/simulate/memory_journal.h"
#include "tests/world/machine.h"

namespace tablecue::testing {

class World final : public Clock {
 public:
  Duration monotonic{};
  Duration wall_error{};  // How far the wall clock has been set off.
  std::ptrdiff_t items_per_step{Surroundings{}.items_per_step};
  std::size_t max_awake_triggers{};  // So every job sleeps whenever it can.
  MemoryDisk disk{};
  Machine machine{};
  bool has_other_nodes{};
  LogReads* reads{};  // Needed only if a table is readable.

  WallTime wall() const;
  Moment now() const override { return {timer_base_ + monotonic, wall()}; }

  // The daemon takes requests once it `is_configured`, which needs messages delivered and batches synced.
  void start(const Config& config, const std::optional<std::string>& restore_note = std::nullopt);
  void reload(const Config& config);
  bool is_up() const { return daemon_ != nullptr; }
  bool is_configured() const { return is_up() && daemon_->configurations_pending == 0; }

  // The oldest `landed` of the unsynced batches turn out to have reached the disk.
  void crash(std::size_t landed = 0);

  // While it is up.
  Scheduler& scheduler() { return daemon_->scheduler; }
  ManualRuntime& runtime() { return daemon_->runtime; }
  MemoryJournal& journal() { return daemon_->journal; }
  bool is_at_rest() const { return daemon_->runtime.runnable() == 0 && daemon_->journal.unsynced() == 0; }
  void come_to_rest();
  void sweep(Duration retention);

  // Moves time on, but no further than the next timer, which it sends. Returns how far.
  Duration advance_at_most(Duration duration);

 private:
  struct Daemon {
    Daemon(World& world, const Config& config);

    MemoryJournal journal;
    Context context;
    ManualRuntime runtime;
    Scheduler scheduler;
    int configurations_pending{1};
  };

  void store_definitions(const Config& config);

  Instant timer_base_;
  std::unique_ptr<Daemon> daemon_;
};

}  // namespace tablecue::testing
