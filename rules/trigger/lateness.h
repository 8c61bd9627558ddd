#pragma once

// expect_every_seconds: a table that has not changed, or a job that has not succeeded, for too long.

#include "rules/trigger/job.h"

namespace tablecue {

// Raises one alert when something becomes late, and has the job woken when the next could.
void watch_lateness(Step& step, bool views_are_current);

// A sentence for each thing that is late.
std::vector<std::string> lateness_warnings(const Job& job, Moment now);

}  // namespace tablecue
