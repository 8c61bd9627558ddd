#pragma once

#include <set>

#include "bench/system.h"
#include "bench/workload.h"

namespace tablecue::bench {

// What was sent to one table: the versions after `base`, in order.
struct TableLedger {
  std::int64_t base{-1};
  std::vector<Time> due{};
  std::set<std::int64_t> unacknowledged{};

  std::int64_t last_sent() const { return base + std::ssize(due); }
  std::int64_t last_acknowledged() const;  // `base` if there is none.
};

struct Ledger {
  std::vector<TableLedger> tables{};
  std::size_t accepted{};  // The sum over the daemon's replies.
};

// The versions after `from`, up to and including `to`.
struct CoveredRange {
  std::size_t table{};
  std::int64_t from{};
  std::int64_t to{};
};

// A run as its target saw it.
struct StartedRun {
  std::string key{};
  std::size_t job{};
  std::vector<CoveredRange> ranges{};
  Time at{};
};

struct Audit {
  std::size_t runs{};
  std::size_t acknowledged{};         // Distinct commits.
  std::size_t lost{};                 // A commit counts once for each of its jobs that no run took it to.
  std::size_t repeated_keys{};        // Starts after a key's first.
  std::vector<std::string> faults{};  // A sentence for each kind that was found, with an example.

  bool passed() const { return faults.empty(); }
};

// Passes if runs started, every acknowledged commit reached each of its jobs in exactly one run, no key started
// twice, no run names a version that was never sent, and the daemon accepted each commit once.
Audit audit(const Workload& workload, const Ledger& ledger, const std::vector<StartedRun>& runs);

}  // namespace tablecue::bench
