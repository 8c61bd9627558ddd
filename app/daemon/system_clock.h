#pragma once

#include <chrono>

#include "base/time.h"

namespace tablecue {

class SystemClock final : public Clock {
 public:
  // `stored` is the last reading that an earlier process wrote, or zero.
  explicit SystemClock(Moment stored) : base_(resume_timers(stored, wall_now()) - monotonic_now()) {}

  Moment now() const override { return {base_ + monotonic_now(), wall_now()}; }

 private:
  static WallTime wall_now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }
  static Duration monotonic_now() {
    return std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch());
  }

  Instant base_;
};

}  // namespace tablecue
