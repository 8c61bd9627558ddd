#pragma once

#include <map>
#include <set>

#include "bench/child.h"
#include "bench/compare.h"
#include "bench/load.h"
#include "bench/receiver.h"
#include "bench/usage.h"

namespace tablecue::bench {

constexpr std::size_t hours_in_a_year = 8760;

// A job with an HTTP target. Its tables are declared for it.
struct ConfiguredJob {
  std::string name{};
  std::vector<std::string> tables{};
  std::string ticks{};  // A Quartz expression, in place of tables.
  bool needs_all{};
  bool is_hourly{};
  bool has_dimension{};     // It goes by region and day, 64 at a time.
  std::string announces{};  // A table that another job watches, or empty.
  bool never_ends{};        // Its first run waits for a callback that does not come.
};

// PREFIX0, PREFIX1 and so on.
std::vector<std::string> numbered(std::string_view prefix, std::size_t count);

// The body of a commit that names so many hours, from the one at which a backfill starts.
std::string commit_body(std::string_view table, std::size_t version, std::size_t hours = 0);

// A new daemon with the given jobs, for the rows whose jobs are not those of a Workload. Whatever waits for it throws
// Stalled after half a minute. The const members are safe on any thread, and the target answers only within the others.
class ConfiguredDaemon {
 public:
  // An empty `program` is the one beside the harness.
  ConfiguredDaemon(const CompareOptions& options, const std::vector<ConfiguredJob>& jobs,
                   const std::filesystem::path& program = {});

  // Each returns once the daemon has taken all of it in.
  void reload() const;
  void set_paused(const std::string& job, bool is_paused) const;
  void backfill(const std::string& job, std::size_t hours, bool list_runs = false) const;
  void open_partitions(const std::string& job, const std::string& table, std::size_t hours) const;

  // One at a time, so that no two share a sync.
  void commit(const std::vector<std::string>& bodies);

  // Until the job has had `count` runs in all. Throws if a key comes twice.
  void await_runs(const std::string& job, std::size_t count);
  std::size_t runs() const { return keys_.size(); }

  // Once it has stopped working.
  Usage usage_at_rest() const;

  // Does `work` on another thread, and meanwhile commits every millisecond to a table that no job watches.
  double longest_wait_millis(const std::function<void()>& work);

 private:
  // A GET if `body` is empty. Throws unless the answer is 200.
  std::string request(const std::string& path, std::string body = {}) const;
  LoadResult send(const LoadPlan& plan, std::function<std::string()> next_body);

  Scratch folder_;
  Poller poller_;
  Receiver receiver_{poller_, 0};
  std::optional<Child> daemon_;
  std::string url_;
  std::set<std::string> keys_;
  std::map<std::string, std::size_t> runs_by_job_;
  std::size_t probes_{};
};

}  // namespace tablecue::bench
