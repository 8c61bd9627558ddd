#include "app/cluster/member.h"

#include <random>

#include <spdlog/spdlog.h>

#include "app/cluster/left_commands.h"
#include "app/daemon/wait.h"
#include "base/lease.h"
#include "connectors/targets/attempt_files.h"
#include "storage/maintenance/backup.h"
#include "storage/postgres/postgres_log.h"

namespace tablecue {
namespace {

using namespace std::chrono_literals;

constexpr Duration follow_interval = 100ms;
constexpr Duration pause_after_error = 100ms;
constexpr Duration report_interval = 500ms;
constexpr Duration snapshot_check_interval = 5s;
constexpr Duration snapshot_patience = 5min;
// After an outage of the database, the last leader gets this long to come back. It has the files of its commands.
constexpr Duration head_start = 1s;

class DatabaseStore final : public LocalStore {
 public:
  DatabaseStore(DataDirectory& directory, Database& database) : directory_(directory), database_(database) {}

  const Reader& reader() const override { return database_; }
  JournalMark mark() const override { return database_.mark(); }
  void write(std::span<const Batch> batches, const Batch& last, Sequence sequence, Moment moment) override {
    database_.write_unsynced(batches, last, sequence, moment);
  }
  void sync() override { database_.sync_high_water(); }
  std::string set_aside() override {
    const std::filesystem::path folder = directory_.path() / fmt::format("lost-writes-{}", database_.mark().writes);
    back_up_with_links(directory_, database_, folder);
    return folder;
  }
  std::optional<std::string> restore_note() const override { return directory_.restore_note(); }
  void clear_restore_note() override { directory_.set_restore_note(std::nullopt); }

 private:
  DataDirectory& directory_;
  Database& database_;
};

Term new_term() {
  std::random_device random;
  return {fmt::format("{:08x}{:08x}", random(), random())};
}

}  // namespace

Member::Member(const Config& config, DataDirectory& directory, Database& database,
               std::function<void(const std::string&)> on_deposed)
    : spec_(config.journal),
      instance_(config.instance),
      data_dir_(config.data_dir),
      node_(FilesId(data_dir_).get()),
      store_(std::make_unique<DatabaseStore>(directory, database)),
      replica_(*store_),
      log_(make_postgres_log(spec_, instance_, spec_.lease)),
      status_{.current_at = time_since_boot()},
      lease_(make_postgres_log(spec_, instance_, spec_.lease / 2), spec_.lease, replica_, std::move(on_deposed)) {}

Member::~Member() = default;

bool Member::follow(bool refuses_mistakes, const std::stop_token& stop) {
  LeftCommands left_commands(data_dir_, store_->reader());
  bool is_checked = false;
  for (Duration pause{}; sleep_for(pause, stop);) {
    try {
      if (!is_checked) check_postgres(spec_);
      is_checked = true;
      const Replica::Progress progress = replica_.follow(*log_);
      note_answer(progress);
      if (may_take_lease(progress) && take_lease()) return true;
      // Until another node has opened its term, a row of this node's own may still be on its way.
      const bool is_led = progress.log.last.term == progress.log.lease && progress.log.holder != node_;
      if (progress.standing == Replica::Standing::current && is_led)
        left_commands.look_after(*log_, progress.log.lease);
      pause = progress.standing == Replica::Standing::behind ? Duration{} : follow_interval;
    } catch (const LogError& error) {
      if (error.is_mistake() && refuses_mistakes && !is_checked) throw;
      note_error(error);
      answering_since_ = Duration::max();
      pause = error.is_mistake() ? spec_.lease : pause_after_error;
    }
  }
  return false;
}

bool Member::may_take_lease(const Replica::Progress& progress) const {
  const auto& [log, standing] = progress;
  if (standing != Replica::Standing::current && standing != Replica::Standing::ahead) return false;
  // The data directory is locked, so the holder was an earlier process, and is gone.
  if (log.holder == node_) return true;
  // A node that has never had the journal must not seed an empty one before those that have.
  const bool is_vacant = log.is_released && (!log.cluster.empty() || replica_.has_history());
  return is_vacant || (log.is_expired && time_since_boot() - answering_since_ >= head_start);
}

bool Member::take_lease() {
  const Term term = new_term();
  const Duration asked_at = time_since_boot();
  if (!log_->take_lease(node_, term)) return false;
  lease_.keep(term, asked_at);
  insist([&] {
    if (replica_.last_row().term != term && !replica_.take_over(*log_, term)) return false;
    restore_note_ = log_->status(0).restore_note;
    return true;
  });
  lease_.watch_for_lost_writes(restore_note_);
  const std::lock_guard lock(mutex_);
  status_.is_leader = true;
  status_.rows_behind = 0;
  return true;
}

void Member::insist(const std::function<bool()>& call) {
  for (std::optional<Duration> failing_since;;) {
    try {
      if (!call()) break;
      const std::lock_guard lock(mutex_);
      if (!std::exchange(status_.error, "").empty()) spdlog::info("PostgreSQL answers again");
      return;
    } catch (const LogError& error) {
      note_error(error);
      std::this_thread::sleep_for(pause_after_error);
      // As with a full disk, the lease may be renewed though nothing else can be written.
      failing_since = failing_since.value_or(time_since_boot());
      if (time_since_boot() - *failing_since > spec_.lease) lease_.lose(error.what());
      require_lease();
    }
  }
  lease_.lose("another node has the lease, or PostgreSQL has lost writes");
  require_lease();
}

void Member::append(std::span<const Batch> batches, Sequence sequence, Moment moment) {
  insist([&] { return replica_.append(*log_, batches, sequence, moment); });
}

void Member::barrier() {
  insist([&] { return replica_.barrier(*log_); });
}

std::optional<std::string> Member::restore_note() const {
  return restore_note_.empty() ? std::nullopt : std::optional(restore_note_);
}

// On a connection of its own, since the journal's thread has the other by now.
void Member::clear_restore_note() {
  const auto log = make_postgres_log(spec_, instance_, spec_.lease);
  insist([&] { return log->clear_restore_note(replica_.last_row().term, restore_note_), true; });
  lease_.watch_for_lost_writes("");
}

void Member::keep_house(const std::function<void(const CommandReport&)>& on_report, const std::stop_token& stop) {
  const auto log = make_postgres_log(spec_, instance_, snapshot_patience);
  RowId checked;
  std::string last_error;
  for (Duration next_check{}; sleep_for(report_interval, stop);) {
    try {
      const RowId last = replica_.last_row();
      for (const std::string& report : log->take_reports(last.term)) on_report(decode<CommandReport>(report));
      if (time_since_boot() < next_check || last == checked) continue;
      next_check = time_since_boot() + snapshot_check_interval;
      if (log->is_snapshot_due()) replica_.write_snapshot(*log);
      checked = last;
      last_error.clear();
    } catch (const LogError& error) {
      if (std::exchange(last_error, error.what()) != error.what())
        spdlog::warn("cannot look after the journal in PostgreSQL, and will keep trying: {}", error.what());
    }
  }
}

ClusterStatus Member::status() const {
  std::unique_lock lock(mutex_);
  ClusterStatus status = status_;
  lock.unlock();
  status.lease_left = lease_.time_left();
  status.last_row = replica_.last_row().index;
  return status;
}

void Member::note_answer(const Replica::Progress& progress) {
  answering_since_ = std::min(answering_since_, time_since_boot());
  const std::uint64_t last_row = replica_.last_row().index;
  const std::string trouble = progress.standing == Replica::Standing::partial
                                  ? "PostgreSQL holds no journal, and this node has only a part of it. Start a node "
                                    "that has it all, or restore a backup"
                                  : "";
  const std::lock_guard lock(mutex_);
  if (std::exchange(status_.error, trouble) != trouble)
    spdlog::warn(trouble.empty() ? "PostgreSQL answers again" : trouble);
  status_.rows_behind = progress.log.last.index - std::min(last_row, progress.log.last.index);
  if (progress.standing == Replica::Standing::current) status_.current_at = time_since_boot();
}

void Member::note_error(const LogError& error) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(status_.error, error.what()) != error.what()) spdlog::error("{}", error.what());
}

}  // namespace tablecue
