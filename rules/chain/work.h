#pragma once
// The work of a job in a chain, in order of window, for the waits from downstream.

#include "rules/chain/state.h"
#include "rules/trigger/step.h"

namespace tablecue {

// Brings it up to date with what the step has changed. Doing so twice is harmless.
void note_work(Step& step);

struct Obstacle {
  std::string partition{};
  std::optional<Instant> until{};
  bool is_hopeful{};  // It counts only under the job's present outlook.
};

// The last piece of work up to the bound that concerns the wait, and will end without anyone's help.
std::optional<Obstacle> find_obstacle(const Step& step, const Wait& wait, Chain::Mark bound);
Chain::Outlook outlook_of(const Job& job);

}  // namespace tablecue
