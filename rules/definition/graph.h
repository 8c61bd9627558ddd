#pragma once

// Which jobs feed which, by their `writes`.

#include <vector>

#include "rules/definition/spec.h"

namespace tablecue {

// For each job, the places in `jobs` of those that write a table that it watches. Empty if no job writes any.
using Upstreams = std::vector<std::vector<std::size_t>>;
Upstreams upstreams_of(const std::vector<std::shared_ptr<const JobSpec>>& jobs);

// Jobs of which each feeds the next, and the last the first. Empty if there is no cycle.
std::vector<std::size_t> find_cycle(const Upstreams& upstreams);

}  // namespace tablecue
