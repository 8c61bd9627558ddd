#pragma once

#include <map>
#include <set>

#include "connectors/targets/launcher.h"

namespace tablecue::testing {

// Stands in for shims and HTTP targets. What it runs outlives the daemon, and a launch follows the real order of
// recovery: adopt what runs, report what has ended, start only what has no trace.
class Machine final : public Launcher {
 public:
  struct Work {
    Attempt attempt{};
    std::optional<Outcome> outcome{};
    AttemptObserver observer{};  // Empty while no daemon follows it.

    bool has_files{true};
    bool is_command() const { return std::holds_alternative<CommandTarget>(attempt.target); }
  };

  std::function<void(const Attempt&)> on_start{};  // A command really starts, or a request really goes out.
  std::function<void(const Attempt&)> on_adopt{};
  std::function<void(const Attempt&, RunState)> on_end{};
  std::function<bool()> has_lease{};  // Without it, a start waits for the end of the process.
  std::string name{};

  void launch(Attempt attempt, AttemptObserver observer) override;
  void cancel(const AttemptId& id) override;
  void release(const AttemptId& id) override { work_.erase(id); }
  std::string files_id() const override { return name + std::to_string(losses_); }

  // Those that have not ended.
  std::vector<const Work*> running() const;
  void end(const AttemptId& id, Outcome outcome);

  void lose_daemon();
  void lose_power();
  // While no daemon is up.
  void lose_files();
  // As remove_stale_attempts.
  std::set<AttemptId> remove_all_but(const std::set<AttemptId>& open);

 private:
  std::map<AttemptId, Work> work_;
  int losses_{};
};

}  // namespace tablecue::testing
