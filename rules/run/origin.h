#pragma once

#include <string>

namespace tablecue {

// The backfill that has caused some work, in its own job or further down a chain.
struct Origin {
  std::string backfill{};  // Empty if none has.
  bool reaches_down{};     // It was asked for with `downstream`.
  bool has_live_work{};    // Something else asks for the work too, so it yields to none, and no cancel drops it.

  bool is_live() const { return backfill.empty() || has_live_work; }

  // For work that both ask for.
  void merge(const Origin& other) {
    has_live_work = is_live() || other.is_live() || backfill != other.backfill;
    reaches_down = reaches_down || other.reaches_down;
    if (!other.backfill.empty()) backfill = other.backfill;
  }
};

}  // namespace tablecue
