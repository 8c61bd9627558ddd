#pragma once

#include "tests/simulation/faults.h"

namespace tablecue::simulation {

constexpr std::size_t default_steps = 200;

// Runs the daemon through `steps` random events, then lets every job catch up, checking it against the model all the
// way. The same seed gives the same run. Throws a Violation that names the step.
Report simulate(std::uint64_t seed, std::size_t steps, bool print_steps = false);

// The same for a pipeline with partitions, backfills and chains, against its own model.
Report simulate_pipeline(std::uint64_t seed, std::size_t steps, bool print_steps = false);

// The same for jobs with schedules, deadlines, a pool and a gate.
Report simulate_timetables(std::uint64_t seed, std::size_t steps, bool print_steps = false);

// The same for hours, weeks, dimensions and offsets, and for backfills through a chain.
Report simulate_rollup(std::uint64_t seed, std::size_t steps, bool print_steps = false);

// The same for two or three nodes that share a journal, judged by what senders and targets saw.
Report simulate_cluster(std::uint64_t seed, std::size_t steps, bool print_steps = false);

}  // namespace tablecue::simulation
