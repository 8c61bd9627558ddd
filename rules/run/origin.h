#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace tablecue {

// A backfill that asks for some work, in its own job or further down a chain.
struct Claimant {
  std::string backfill{};
  bool reaches_down{};  // It was asked for with `downstream`.

  bool operator==(const Claimant&) const = default;
};

struct Origin {
  std::vector<Claimant> claimants{};  // The first gives a run its `backfill`.
  bool has_live_work{};               // Something else asks for the work too.

  // Work that is live yields to none, and no cancel drops it.
  bool is_live() const { return claimants.empty() || has_live_work; }
  bool has(const std::string& backfill) const {
    return std::ranges::count(claimants, backfill, &Claimant::backfill) > 0;
  }

  // For work that both ask for.
  void merge(const Origin& other) {
    has_live_work = is_live() || other.is_live();
    for (const Claimant& claimant : other.claimants) {
      if (!has(claimant.backfill)) claimants.push_back(claimant);
    }
  }

  bool operator==(const Origin&) const = default;
};

}  // namespace tablecue
