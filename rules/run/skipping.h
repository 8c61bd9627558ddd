#pragma once
// Passing over a job's pending work. Runs in the state `skipped` record it, so ranges and windows still join.

#include "rules/run/forcing.h"

namespace tablecue {

// True when it is done. Until then, `last_partition` keeps its place. It needs complete views.
bool skip_pending(Step& step, const std::string& token, std::optional<std::string>& last_partition, Forced& skipped);

}  // namespace tablecue
