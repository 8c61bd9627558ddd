#pragma once

#include <chrono>
#include <string>

namespace tablecue {

using Duration = std::chrono::microseconds;

// Calendar time, for the record. No timer depends on it.
using WallTime = std::chrono::sys_time<Duration>;

// The time of timers. It follows the monotonic clock within a process and the wall clock across a restart, and it
// never runs backwards, so it can be stored.
struct TimerEpoch;
using Instant = std::chrono::time_point<TimerEpoch, Duration>;

// One reading of both clocks.
struct Moment {
  Instant instant{};
  WallTime wall{};

  WallTime wall_at(Instant other) const { return wall + (other - instant); }
  bool operator==(const Moment&) const = default;
};

// From `start` up to, but not including, `end`.
struct Window {
  WallTime start{};
  WallTime end{};

  bool overlaps(const Window& other) const { return start < other.end && other.start < end; }
  auto operator<=>(const Window&) const = default;
};

// A longer wait is taken in steps, which keeps far deadlines out of the queue of timers.
constexpr Duration longest_sleep = std::chrono::hours(1);

// Safe to read from any thread.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Moment now() const = 0;
};

// Where timers stand when a process starts at `wall`, given the last reading that an earlier one stored.
Instant resume_timers(Moment stored, WallTime wall);

// RFC 3339 in UTC, with milliseconds unless they are zero.
std::string format_time(WallTime time);

// "90 s", "0.25 s".
std::string format_duration(Duration duration);

}  // namespace tablecue
