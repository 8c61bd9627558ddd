// tablecue-simulation SEEDS [FIRST]: runs that many seeds on every core. A single seed prints its steps.
// Of six seeds, one each plays the pipeline, the timetables, the rollup and several nodes; two play lone jobs.
// Exits 1 on a violation, or if several seeds never met some kind of fault.

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>
#include <vector>

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "tests/simulation/simulation.h"

namespace {

using namespace tablecue::simulation;

constexpr std::array plays{simulate_pipeline, simulate,        simulate_timetables,
                           simulate,          simulate_rollup, simulate_cluster};

// Made in advance, for a failed TC_CHECK to print.
thread_local std::string abort_note;

void print_abort_note(int /*signal*/) { _exit(write(STDERR_FILENO, abort_note.data(), abort_note.size()) < 0 ? 3 : 1); }

int run(std::uint64_t seeds, std::uint64_t first) {
  std::atomic<std::uint64_t> next{first};
  std::mutex mutex;
  Report total;
  std::string violation;
  const auto work = [&] {
    for (std::uint64_t seed = next++; seed < first + seeds; seed = next++) {
      abort_note = fmt::format("violation: seed {} broke an invariant\n", seed);
      try {
        const Report report = plays.at(seed % plays.size())(seed, default_steps, seeds == 1);
        const std::lock_guard lock(mutex);
        for (std::size_t kind = 0; kind < fault_names.size(); ++kind) total.faults.at(kind) += report.faults.at(kind);
        total.commits_acknowledged += report.commits_acknowledged;
        total.runs += report.runs;
      } catch (const Violation& error) {
        const std::lock_guard lock(mutex);
        violation = error.what();
        next = first + seeds;
      }
    }
  };
  {
    std::vector<std::jthread> threads(std::max(1U, std::thread::hardware_concurrency()));
    for (std::jthread& thread : threads) thread = std::jthread(work);
  }
  if (!violation.empty()) {
    fmt::print("violation: {}\n", violation);
    return 1;
  }
  fmt::print("{} seeds of {} steps: {} commits acknowledged, {} runs, no violation\n", seeds, default_steps,
             total.commits_acknowledged, total.runs);
  bool met_all = true;
  for (std::size_t kind = 0; kind < fault_names.size(); ++kind) {
    fmt::print("{:>12}  {}\n", total.faults.at(kind), fault_names.at(kind));
    met_all = met_all && total.faults.at(kind) > 0;
  }
  if (met_all || seeds == 1) return 0;
  fmt::print("some kind of fault never occurred\n");
  return 1;
}

}  // namespace

int main(int count, char** words) try {
  spdlog::set_level(spdlog::level::off);
  std::signal(SIGABRT, print_abort_note);
  if (count < 2 || count > 3) throw std::invalid_argument("arguments");
  return run(std::stoull(words[1]), count == 3 ? std::stoull(words[2]) : 1);
} catch (const std::exception&) {
  std::fputs("usage: tablecue-simulation SEEDS [FIRST]\n", stderr);
  return 2;
}
