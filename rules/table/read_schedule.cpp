#include "rules/table/read_schedule.h"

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

// To wake the threads costs more than a poll, so polls are spread over only this many moments of the interval.
constexpr std::size_t poll_moments = 64;

std::optional<Instant> next_poll(const TableSpec& spec, Instant after) {
  if (spec.poll == Duration::zero()) return std::nullopt;
  const Duration place = spec.poll / static_cast<std::int64_t>(poll_moments) *
                         static_cast<std::int64_t>(std::hash<TableName>{}(spec.name) % poll_moments);
  return after + spec.poll - ((after.time_since_epoch() + place) % spec.poll);
}

Duration retry_delay(const ReadSchedule& schedule, const TableSpec& spec, Status status) {
  const Duration interval = spec.poll == Duration::zero() ? longest_retry : std::min(spec.poll, longest_retry);
  // Nobody waits for a mere poll, and thousands may fail together.
  const Duration first = schedule.has_open_notice ? first_retry : std::max(first_retry, interval / 10);
  return doubled(first, schedule.faults,
                 status == Status::failing ? std::max(interval, least_longest_retry) : interval);
}

void keep_earlier(std::optional<Instant>& due, Instant time) { due = std::min(time, due.value_or(time)); }

}  // namespace

ReadSchedule first_schedule(bool is_prompted, Instant now) { return {.due = now, .is_prompted = is_prompted}; }

void on_prompt(ReadSchedule& schedule, const Expectation& expected, Instant now) {
  schedule.is_prompted = true;
  keep_earlier(schedule.due, std::max(now, schedule.rested));
  if (expected.empty()) return;
  schedule.expected.version = std::max(schedule.expected.version, expected.version);
  if (expected.id) schedule.expected.id = expected.id;
  schedule.rechecks = 0;
}

bool begin_read(ReadSchedule& schedule) {
  schedule.has_open_notice = std::exchange(schedule.is_prompted, false) || schedule.has_open_notice;
  return schedule.has_open_notice;
}

Duration note_failure(ReadSchedule& schedule, Status status, Duration took, Instant now) {
  if (status != Status::failing) {
    schedule.failing_since.reset();
  } else if (schedule.failing_since) {
    return now - *schedule.failing_since;
  } else {
    schedule.failing_since = now - took;
  }
  return Duration::zero();
}

void on_read(ReadSchedule& schedule, const TableSpec& spec, const ReadResult& result, Instant now) {
  Duration rest = std::max(result.took, shortest_rest);
  if (result.status != Status::ok && result.status != Status::missing) {
    const Duration delay = retry_delay(schedule, spec, result.status);
    ++schedule.faults;
    schedule.due = now + delay;
    rest = std::max(rest, delay);
  } else if (result.has_more) {
    schedule.faults = 0;
    schedule.due = now;
  } else {
    schedule.faults = 0;
    schedule.due = result.read_again ? now : next_poll(spec, now);
    if (schedule.rechecks == max_rechecks && !schedule.is_prompted) schedule.expected = {};
    schedule.has_open_notice = !schedule.expected.empty();
    if (schedule.has_open_notice && !schedule.is_prompted) {
      keep_earlier(schedule.due, now + std::max(rest, doubled(first_retry, schedule.rechecks++, longest_retry)));
    }
  }
  schedule.rested = now + std::min(rest, longest_rest);
  if (schedule.is_prompted) keep_earlier(schedule.due, schedule.rested);
}

}  // namespace tablecue
