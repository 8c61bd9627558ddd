#pragma once

// Lists patterns and looks up named tables, once for `check` and `reload`, and again and again for the daemon.

#include <condition_variable>
#include <mutex>
#include <thread>

#include "connectors/stores/caller.h"
#include "http/api/discovery_status.h"
#include "rules/definition/spec.h"

namespace tablecue {

// Makes the configuration's searches that have had no answer and are not among `skipped`, and waits. `load` makes the
// configuration anew from what has been found. A search that fails adds to its `warnings`, but for a listing that is
// refused, which throws a ConfigError.
Config with_searches_made(Config config, const Searches& skipped, const std::function<Config(const Found&)>& load,
                          const Caller& caller);

// Each catalog and location has threads of its own, so one that hangs holds up no other. Safe from any thread.
class Discovery {
 public:
  using Edit = std::function<void(Found&, const Searches&)>;
  // Puts in force what the edit makes of what has been found, and waits. Throws a ConfigError if that does not fit.
  using Apply = std::function<void(const Edit&)>;
  // Called once when a pattern's listings have failed for limits.max_read_failure.
  using OnLost = std::function<void(const std::string& source, const std::string& cause)>;

  Discovery(Apply apply, OnLost on_lost, RunQuery run_query)
      : apply_(std::move(apply)), on_lost_(std::move(on_lost)), run_query_(std::move(run_query)) {}
  ~Discovery() { stop(); }

  // For each configuration that is put in force.
  void configure(const Config& config);
  void stop();

  DiscoveryStatus status() const;

 private:
  using SteadyTime = std::chrono::steady_clock::time_point;

  struct Snapshot {
    Searches searches{};
    Found found{};
    Duration retention{};
    Duration max_failure{};
    std::vector<std::string> left_out{};
  };

  // Calls `round` whenever the time that it returned has come, or the configuration has changed.
  void repeat(const std::stop_token& stop, const std::function<SteadyTime(const Snapshot&)>& round);
  void list_patterns(const std::string& source, const std::stop_token& stop);
  // Returns the cause if it fails.
  std::optional<std::string> list(const DiscoverySpec& pattern, const Snapshot& snapshot, const std::stop_token& stop);
  void look_up_tables(const std::string& catalog, const std::stop_token& stop);
  void apply_answers(const std::vector<std::pair<NamedTable, std::optional<FoundTable>>>& answers);

  Apply apply_;
  OnLost on_lost_;
  RunQuery run_query_;
  mutable std::mutex mutex_;
  std::condition_variable_any is_configured_;
  std::shared_ptr<const Snapshot> snapshot_{std::make_shared<const Snapshot>()};
  std::map<std::string, PatternStatus> statuses_;  // By pattern_id.
  bool is_stopped_{};
  std::map<std::pair<std::string, bool>, std::jthread> threads_;  // By source, and whether it lists.
};

}  // namespace tablecue
