#pragma once
// A job's schedules: which ticks have come, and the runs that take them.

#include "rules/trigger/step.h"

namespace tablecue {

// Follows a new definition.
void configure_timetable(Step& step);

// Notes the ticks that have come. In a job with partitions, they open those that they are for.
void notice_ticks(Step& step);
// Ends settle: has the job woken at the next tick that can make a difference.
void await_tick(Step& step);

// For a job without partitions.
bool has_pending_tick(const Job& job);
bool has_pending_tick(const Job& job, const Schedule& schedule);
// Gives the run its window, and returns whether there was a tick to take. With `obeys_each`, that may be only the
// first.
bool take_ticks(Step& step, Run& run, bool obeys_each);

// Over all the job's schedules.
std::optional<WallTime> first_tick_after(const Job& job, WallTime time, WallTime until = WallTime::max());
std::optional<WallTime> last_tick_until(const Job& job, WallTime time);
// The next that will start something.
std::optional<WallTime> coming_tick(const Job& job, WallTime now);
std::string tick_zone_of(const Job& job);

// The first at or after its window's end.
std::optional<WallTime> tick_of_window(const Schedule& schedule, const Window& window);
std::optional<WallTime> tick_of_partition(const Job& job, const Partition& partition);
// The first whose window ends after `time`, and is not before the job's `start`.
Partition partition_from(const Job& job, WallTime time);

}  // namespace tablecue
