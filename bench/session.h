#pragma once

#include "bench/child.h"
#include "bench/commits.h"
#include "bench/receiver.h"
#include "bench/usage.h"

namespace tablecue::bench {

// Which daemon is measured.
struct Subject {
  // One that runs already, if `url` is given.
  std::string url{};
  std::string token{};
  pid_t pid{};  // 0 if unknown.
  std::uint16_t target_port{};

  // Else one is started, with its files in a new folder in `data_dir`.
  std::filesystem::path data_dir{};
  double slow_sync_millis{};
  std::filesystem::path program{};  // If empty, the one beside the harness.
};

// The variables that make each sync of a program last that much longer. None for 0.
std::vector<std::string> slow_sync_environment(double millis);

// One daemon, the targets of its jobs, and the record of all that was sent to it and came back.
class Session {
 public:
  Session(Subject subject, const Workload& workload, const Traffic& traffic);

  LoadResult load(const LoadPlan& plan, const OnTick& on_tick = {});

  // Lets the jobs fire, until all acknowledged commits have reached them or runs stop coming. Audits all loads so far.
  Audit settle();
  // The same, and throws if the audit fails.
  void settle_or_throw();

  // These two are as of the last `settle`.
  const std::vector<StartedRun>& runs() const { return runs_; }
  Samples start_millis() const;  // From each run's newest commit, so with the quiet period.

  // Null if the daemon's process is unknown.
  std::optional<Usage> usage() const;

  // These are for a daemon that the session started. Start-up lasts from the spawn until it listens.
  void restart();
  double start_up_millis() const { return start_up_millis_; }
  // From the spawn until it has acknowledged a commit.
  double restart_millis();
  // Puts more tables and jobs in force, as the text of an included file.
  void include(const std::string& text) const;
  std::filesystem::path data_folder() const { return folder_->path() / "data"; }

  // Safe on any thread. Throws unless the answer is 200.
  void post(const std::string& path, std::string body) const;
  // It turns only during a load, or while the session settles.
  Poller& poller() { return poller_; }

 private:
  // How many jobs have been told of a table's last acknowledged commit by the runs from `first_run` on.
  std::size_t caught_up(std::size_t first_run) const;
  void collect_runs();

  Subject subject_;
  Workload workload_;
  std::size_t batch_;
  Poller poller_;
  Receiver receiver_{poller_, subject_.target_port};
  std::optional<Scratch> folder_;
  std::optional<Child> daemon_;
  double start_up_millis_{};
  std::optional<CommitSource> source_;
  std::vector<StartedRun> runs_;
};

}  // namespace tablecue::bench
