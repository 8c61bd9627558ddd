#include "bench/audit.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include <fmt/core.h>

namespace tablecue::bench {
namespace {

// Faults of one kind.
struct Tally {
  std::size_t count{};
  std::string example{};

  void add(std::size_t more, std::size_t job, std::size_t table, std::int64_t version) {
    if (count == 0) example = fmt::format("version {} of {}{} for {}{}", version, table_prefix, table, job_prefix, job);
    count += more;
  }

  void report(std::string_view what, Audit& audit) const {
    if (count > 0) audit.faults.push_back(fmt::format("{} {}, such as {}", count, what, example));
  }
};

struct Coverage {
  Tally lost{};
  Tally doubled{};
  Tally invented{};

  void check(std::size_t job, std::size_t table, const TableLedger& sent, std::vector<CoveredRange>& ranges) {
    std::ranges::sort(ranges, {}, &CoveredRange::from);
    std::int64_t reached = sent.base;
    const auto skip_to = [&](std::int64_t end) {
      for (std::int64_t version = reached + 1; version <= std::min(end, sent.last_sent()); ++version) {
        if (!sent.unacknowledged.contains(version)) lost.add(1, job, table, version);
      }
    };
    for (const CoveredRange& range : ranges) {
      skip_to(range.from);
      const std::int64_t from = std::max(range.from, sent.base);
      if (const auto end = std::min(range.to, reached); from < end) doubled.add(end - from, job, table, from + 1);
      if (range.to > sent.last_sent()) invented.add(1, job, table, range.to);
      reached = std::max(reached, range.to);
    }
    skip_to(sent.last_sent());
  }
};

}  // namespace

std::int64_t TableLedger::last_acknowledged() const {
  std::int64_t version = last_sent();
  while (unacknowledged.contains(version)) --version;
  return version;
}

Audit audit(const Workload& workload, const Ledger& ledger, const std::vector<StartedRun>& runs) {
  Audit result{.runs = runs.size()};
  if (runs.empty()) result.faults.emplace_back("no run started");

  Tally repeated;
  std::unordered_set<std::string_view> keys;
  std::map<std::pair<std::size_t, std::size_t>, std::vector<CoveredRange>> by_job_and_table;
  for (const StartedRun& run : runs) {
    if (keys.insert(run.key).second) {
      for (const CoveredRange& range : run.ranges) by_job_and_table[{run.job, range.table}].push_back(range);
    } else if (repeated.count++ == 0) {
      repeated.example = run.key;
    }
  }

  Coverage coverage;
  std::size_t unacknowledged = 0;
  for (std::size_t table = 0; table < workload.tables; ++table) {
    const TableLedger& sent = ledger.tables[table];
    result.acknowledged += sent.due.size() - sent.unacknowledged.size();
    unacknowledged += sent.unacknowledged.size();
    for (std::size_t index = 0; index < workload.watchers; ++index) {
      const std::size_t job = workload.watcher(table, index);
      coverage.check(job, table, sent, by_job_and_table[{job, table}]);
    }
  }

  result.lost = coverage.lost.count;
  result.repeated_keys = repeated.count;
  coverage.lost.report("acknowledged commit(s) reached no run", result);
  repeated.report("start(s) repeated a key", result);
  coverage.doubled.report("commit(s) went into two runs of one job", result);
  coverage.invented.report("run(s) named a version that was never sent", result);
  // After a refusal, a duplicate may have been the first of its version to arrive.
  if (unacknowledged == 0 && ledger.accepted != result.acknowledged) {
    result.faults.push_back(
        fmt::format("the replies accepted {} commit(s), but {} were distinct", ledger.accepted, result.acknowledged));
  }
  return result;
}

}  // namespace tablecue::bench
