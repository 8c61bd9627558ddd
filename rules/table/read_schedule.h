#pragma once

// When a readable table is read: at once for a notice, again after a fault, and otherwise at its place in the interval.
// None of this is stored, since every table is read after a start.

#include "rules/table/reading.h"

namespace tablecue {

// Notices get a table read no sooner than this after its last reading; a slow reading lengthens the rest.
constexpr Duration shortest_rest = std::chrono::milliseconds(50);
constexpr Duration longest_rest = std::chrono::seconds(5);
// Waits after faults start here, and double up to the longest.
constexpr Duration first_retry = std::chrono::milliseconds(250);
constexpr Duration longest_retry = std::chrono::seconds(60);
// What a notice named, and the log does not show, is looked for this many more times. Then it is left to the polls.
constexpr unsigned max_rechecks = 4;

struct ReadSchedule {
  std::optional<Instant> due{};  // Null if only a notice will have the table read.
  Instant rested{};
  bool is_prompted{};      // A notice has come since the last reading began.
  bool has_open_notice{};  // An earlier notice has not had its answer.
  Expectation expected{};
  unsigned rechecks{};
  unsigned faults{};  // In a row.
  std::optional<Instant> failing_since{};
};

struct ReadResult {
  Reading::Status status{};
  bool has_more{};
  Duration took{};
  bool read_again{};
};

ReadSchedule first_schedule(bool is_prompted, Instant now);

void on_prompt(ReadSchedule& schedule, const Expectation& expected, Instant now);

// Returns whether the reading goes before polls.
bool begin_read(ReadSchedule& schedule);

// Returns for how long readings have been failing. One failure alone has not lasted, however slow it was.
Duration note_failure(ReadSchedule& schedule, Reading::Status status, Duration took, Instant now);

// Sets `due`. What the log has shown must be gone from `expected`.
void on_read(ReadSchedule& schedule, const TableSpec& spec, const ReadResult& result, Instant now);

}  // namespace tablecue
