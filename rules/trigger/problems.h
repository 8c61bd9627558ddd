#pragma once
// What is wrong with a job. Unlike its state, no later commit and no pause hides it.

#include <array>
#include <bitset>

#include "rules/trigger/reason.h"
#include "rules/trigger/step.h"

namespace tablecue {

// The worst first.
enum class Problem : std::uint8_t { failed, unknown, retrying, late, unprocessed };
inline constexpr std::array all_problems{Problem::failed, Problem::unknown, Problem::retrying, Problem::late,
                                         Problem::unprocessed};

std::string_view name_of(Problem problem);

struct Problems {
  std::bitset<all_problems.size()> bits{};

  bool has(Problem problem) const { return bits[static_cast<std::size_t>(problem)]; }
  void set(Problem problem, bool is_there) { bits[static_cast<std::size_t>(problem)] = is_there; }
};

// Cheap enough for every step.
Problems problems_of(const Job& job);

// One or more for each, but for the runs that `told` names already.
std::vector<Reason> explain_problems(const Job& job, Moment now, const std::vector<Reason>& told);

// `partition` is null for the job as a whole.
void note_missed_deadline(Step& step, PartitionState* partition, WallTime due);

// Of work in a job with partitions that no run will take. `sentence` says which, and why.
void note_unprocessed(Step& step, std::string sentence);

// Forgets the missed deadlines and unprocessed work that the step's runs have made good.
void close_problems(Step& step);

// An operator's skip gives them all up.
void dismiss_problems(Step& step);

}  // namespace tablecue
