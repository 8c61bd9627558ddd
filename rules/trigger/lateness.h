#pragma once
// expect_every_seconds: a table that has not changed, or a job that has not succeeded, for too long.

#include "rules/trigger/step.h"

namespace tablecue {

// Raises one alert when something becomes late, and has the job woken when the next could. Of the inputs it checks
// those that have `changed`, and those whose time is up.
void watch_lateness(Step& step, const std::vector<Inputs::Item*>& changed, Views views);

// A sentence for each thing that is late.
std::vector<std::string> lateness_warnings(const Job& job, Moment now);

}  // namespace tablecue
