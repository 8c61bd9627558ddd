#include "app/cluster/left_commands.h"

#include "app/daemon/process.h"
#include "base/lease.h"
#include "connectors/targets/attempt_files.h"
#include "connectors/targets/make_launcher.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

constexpr Duration look_interval = std::chrono::milliseconds(250);
constexpr Duration output_sweep_interval = std::chrono::hours(1);

bool may_be_left_to(const std::string& files_id, const Run& run) {
  return run.files_id == files_id && (run.is_elsewhere || run.phase == Phase::starting || run.phase == Phase::running);
}

}  // namespace

LeftCommands::LeftCommands(std::string data_dir, const Reader& reader)
    : data_dir_(std::move(data_dir)), reader_(reader), files_id_(FilesId(data_dir_).get()) {}

void LeftCommands::look_after(SharedLog& log, const Term& term) {
  const Duration now = time_since_boot();
  if (now < next_look_) return;
  next_look_ = now + look_interval;
  if (now >= next_sweep_) {
    next_sweep_ = now + output_sweep_interval;
    remove_old_output();
  }
  // A follower gets no new ones.
  if (!std::exchange(has_looked_, true)) find_and_adopt();

  for (auto at = open_.begin(); at != open_.end();) {
    const AttemptId id = *at++;
    const auto run = find_run(reader_, id.key);
    if (!run || run->attempt != id.attempt || !may_be_left_to(files_id_, *run)) {
      if (launched_.contains(id)) launcher_->release(id);
      open_.erase(id);
      continue;
    }
    if (run->cancel_requested && launched_.contains(id)) launcher_->cancel(id);
    std::unique_lock lock(mutex_);
    const auto ended = outcomes_.find(id);
    const CommandReport report{id.key, id.attempt,
                               ended == outcomes_.end() ? std::nullopt : std::optional(ended->second)};
    lock.unlock();
    if (run->is_elsewhere && (report.outcome || !launched_.contains(id))) log.report(term, encode(report));
  }
}

void LeftCommands::find_and_adopt() {
  std::set<AttemptId> started;
  scan_runs(reader_, keys::prefix(keys::Kind::open_run), Sequence{}, Direction::newer, [&](const Run& run) {
    if (!may_be_left_to(files_id_, run)) return true;
    open_.insert(run.attempt_id());
    if (run.started_at) started.insert(run.attempt_id());
    return true;
  });
  launched_ = remove_stale_attempts(data_dir_, open_);
  launched_.merge(started);
  if (launched_.empty()) return;
  launcher_ = make_launcher({data_dir_, shim_path()});
  for (const AttemptId& id : launched_) {
    const auto note = [this, id](Outcome outcome) {
      const std::lock_guard lock(mutex_);
      outcomes_.emplace(id, std::move(outcome));
    };
    launcher_->launch({.id = id, .target = CommandTarget{}, .is_resumed = true, .only_adopt = true},
                      {.on_started = [] {}, .on_ended = note});
  }
}

// The leader removes only the output that lies on its own disk.
void LeftCommands::remove_old_output() const {
  remove_output_unless(data_dir_, [&](const RunKey& key) { return reader_.get(keys::run(key)).has_value(); });
}

}  // namespace tablecue
