#pragma once

#include <functional>
#include <random>

#include "tests/system/crash/receivers.h"
#include "tests/system/crash/senders.h"

namespace tablecue::testing {

struct CrashTotals {
  std::size_t acknowledged_commits{};
  std::size_t resent_requests{};
  std::size_t command_starts{};
  std::size_t http_requests{};
  std::size_t repeated_http_requests{};
  std::size_t dropped_replies{};
  std::size_t callbacks{};
  std::size_t retries{};
  std::size_t unknown_after_daemon_kills{};
  std::size_t unknown_after_shim_kills{};
};

// Rounds on one data directory. Each starts the daemon on what the last one left, and ends with it dead of SIGKILL.
// A round throws if its crash point does not fire, or if the daemon ends in any other way.
class Campaign {
 public:
  explicit Campaign(std::uint32_t seed) : random_(seed) {}

  void kill_under_load();
  void kill_while_starting();
  void kill_daemon_at(std::string_view point);
  void kill_shims_at(std::string_view point);

  // Lets a last daemon finish all the work, and returns what the audit finds.
  std::vector<std::string> finish(CrashTotals& totals);

 private:
  // Sends commits and callbacks until `is_over`, and then kills the daemon under them.
  void run_round(const Environment& environment, std::string_view what, const std::function<bool()>& is_over);
  void require_killed(int status) const;

  // As an operator would: resolves an unknown run whose work was done, and retries any other.
  void rule_on_unknown_runs();

  std::vector<std::string> settle_and_audit(Coverage coverage);
  bool is_at_rest() const;
  Evidence evidence() const;

  std::mt19937 random_;
  TestDaemon daemon_{""};
  Receivers receivers_{daemon_};
  Senders senders_{daemon_};
  std::chrono::steady_clock::duration start_time_{};  // How long the last start took.
  std::size_t unknown_outcomes_{};
  bool shims_were_killed_{};
};

}  // namespace tablecue::testing
