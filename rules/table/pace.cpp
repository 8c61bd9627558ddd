#include "rules/table/pace.h"

#include <algorithm>

namespace tablecue {
namespace {

using Status = Reading::Status;

// A failing store is left alone for this long at least, once the waits have grown, however short the interval.
constexpr Duration least_longest_retry = std::chrono::seconds(5);

Duration doubled(Duration first, unsigned times, Duration longest) {
  constexpr unsigned max_doublings = 16;
  return std::min(first * (1U << std::min(times, max_doublings)), longest);
}

// Each table has its own place in the interval, so that polls are spread over it.
std::optional<Instant> next_poll(const TableSpec& spec, Instant after) {
  if (spec.poll == Duration::zero()) return std::nullopt;
  const auto interval = static_cast<std::size_t>(spec.poll.count());
  const Duration place(std::hash<TableName>{}(spec.name) % interval);
  return after + spec.poll - ((after.time_since_epoch() + place) % spec.poll);
}

Duration retry_delay(const Pace& pace, const TableSpec& spec, Status status) {
  const Duration interval = spec.poll == Duration::zero() ? longest_retry : std::min(spec.poll, longest_retry);
  // Nobody waits for a mere poll, and thousands may fail together.
  const Duration first = pace.is_owed ? first_retry : std::max(first_retry, interval / 10);
  return doubled(first, pace.faults, status == Status::failing ? std::max(interval, least_longest_retry) : interval);
}

void keep_earlier(std::optional<Instant>& due, Instant time) { due = std::min(time, due.value_or(time)); }

}  // namespace

Pace first_pace(bool is_prompted, Instant now) { return {.due = now, .is_prompted = is_prompted}; }

void on_prompt(Pace& pace, const Expectation& expected, Instant now) {
  pace.is_prompted = true;
  keep_earlier(pace.due, std::max(now, pace.rested));
  if (expected.empty()) return;
  pace.expected.version = std::max(pace.expected.version, expected.version);
  if (expected.id) pace.expected.id = expected.id;
  pace.rechecks = 0;
}

bool begin_read(Pace& pace) {
  pace.is_owed = std::exchange(pace.is_prompted, false) || pace.is_owed;
  return pace.is_owed;
}

Duration note_failure(Pace& pace, Status status, Duration took, Instant now) {
  if (status != Status::failing) {
    pace.failing_since.reset();
  } else if (pace.failing_since) {
    return now - *pace.failing_since;
  } else {
    pace.failing_since = now - took;
  }
  return Duration::zero();
}

void on_read(Pace& pace, const TableSpec& spec, const ReadResult& result, Instant now) {
  Duration rest = std::max(result.took, shortest_rest);
  if (result.status != Status::ok && result.status != Status::missing) {
    const Duration delay = retry_delay(pace, spec, result.status);
    ++pace.faults;
    pace.due = now + delay;
    rest = std::max(rest, delay);
  } else if (result.has_more) {
    pace.faults = 0;
    pace.due = now;
  } else {
    pace.faults = 0;
    pace.due = next_poll(spec, now);
    if (pace.rechecks == max_rechecks && !pace.is_prompted) pace.expected = {};
    pace.is_owed = !pace.expected.empty();
    if (pace.is_owed && !pace.is_prompted) {
      keep_earlier(pace.due, now + std::max(rest, doubled(first_retry, pace.rechecks++, longest_retry)));
    }
  }
  pace.rested = now + std::min(rest, longest_rest);
  if (pace.is_prompted) keep_earlier(pace.due, pace.rested);
}

}  // namespace tablecue
