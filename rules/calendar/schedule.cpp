#include "rules/calendar/schedule.h"

#include <cctz/time_zone.h>

#include "rules/calendar/zone.h"

namespace tablecue {
namespace {

// The calendar repeats after 400 years, but leap days and weekdays have met in every way within this many.
constexpr int max_years_between_ticks = 40;

bool is_excepted(const Schedule& schedule, cctz::civil_day day) {
  return schedule.except.contains(std::chrono::sys_days(std::chrono::days(day - cctz::civil_day())));
}

// The first local time from `at` on that the expression names.
std::optional<cctz::civil_second> next_local_time(const Schedule& schedule, cctz::civil_second at) {
  const Cron& cron = schedule.cron;
  const auto last_year = cron.years.empty() ? at.year() + max_years_between_ticks : *cron.years.rbegin();
  for (bool is_day_checked = false; at.year() <= last_year;) {
    const cctz::civil_day day(at);
    if (!cron.months[at.month()]) {
      at = cctz::civil_month(at) + 1;
    } else if (!is_day_checked &&
               (!cron.has_day(static_cast<int>(at.year()), at.month(), at.day()) || is_excepted(schedule, day))) {
      at = day + 1;
    } else if (!cron.hours[at.hour()]) {
      at = cctz::civil_hour(at) + 1;
    } else if (!cron.minutes[at.minute()]) {
      at = cctz::civil_minute(at) + 1;
    } else if (!cron.seconds[at.second()]) {
      ++at;
    } else {
      return at;
    }
    is_day_checked = cctz::civil_day(at) == day;
  }
  return std::nullopt;
}

// From one change of the clocks to the next, local time runs evenly.
std::optional<WallTime> next_cron_tick(const Schedule& schedule, WallTime time) {
  using std::chrono::seconds;
  const cctz::time_zone zone = zone_named(schedule.time_zone);
  auto passed = std::chrono::floor<seconds>(time);  // The changes up to here are behind.
  auto start = passed + seconds(1);
  cctz::civil_second local_start = cctz::convert(passed, zone) + 1;
  while (true) {
    const auto local = next_local_time(schedule, local_start);
    if (!local) return std::nullopt;
    const auto tick = start + seconds(*local - local_start);
    cctz::time_zone::civil_transition change;
    if (zone.next_transition(passed, &change) && zone.lookup(change.to).trans <= tick) {
      passed = start = zone.lookup(change.to).trans;
      if (*local < change.to) return start;
      local_start = change.to;
    } else if (schedule.cron.hours.all() || zone.lookup(*local).pre == tick) {
      return tick;
    } else {
      start = tick + seconds(1);
      local_start = *local + 1;
    }
  }
}

WallTime next_multiple(const Schedule& schedule, WallTime time) {
  while (true) {
    const WallTime tick(((time.time_since_epoch() / schedule.every) + 1) * schedule.every);
    if (schedule.except.empty()) return tick;
    const cctz::time_zone zone = zone_named(schedule.time_zone);
    const cctz::civil_day day(cctz::convert(std::chrono::floor<std::chrono::seconds>(tick), zone));
    if (!is_excepted(schedule, day)) return tick;
    time = std::max<WallTime>(tick, cctz::convert(day + 1, zone) - Duration(1));
  }
}

}  // namespace

std::optional<WallTime> next_tick(const Schedule& schedule, WallTime time) {
  return schedule.every == Duration::zero() ? next_cron_tick(schedule, time) : next_multiple(schedule, time);
}

// Looks ever further back for some tick, and then halves the stretch that may hold a later one.
std::optional<WallTime> latest_tick(const Schedule& schedule, WallTime time) {
  const auto first_after = [&](WallTime start) {
    const auto tick = next_tick(schedule, start);
    return tick <= time ? tick : std::nullopt;
  };
  std::optional<WallTime> latest;
  for (Duration back = schedule.every == Duration::zero() ? std::chrono::hours(1) : schedule.every; !latest;
       back *= 25) {
    latest = first_after(std::max(time - back, WallTime{}));
    if (!latest && time - back <= WallTime{}) return std::nullopt;
  }
  for (WallTime end = time; const auto later = first_after(*latest);) {
    const WallTime middle = *later + ((end - *later) / 2);
    latest = first_after(middle).value_or(*later);
    if (latest == later) end = middle;
  }
  return latest;
}

}  // namespace tablecue
