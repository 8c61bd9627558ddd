#pragma once
// Passing over a job's pending work. Runs in the state `skipped` record it, so ranges and windows still join.

#include "rules/trigger/step.h"

namespace tablecue {

struct Forced;

// One request, which takes as many steps as its size needs.
class Skipping {
 public:
  // True when it is done. It needs complete views.
  bool advance(Step& step, const std::string& token, Forced& skipped);

 private:
  std::optional<std::string> last_partition_;
  // At the limit of waiting partitions, each round through them makes room for more of the changes and ticks.
  bool was_at_limit_{};
  int round_{};
};

}  // namespace tablecue
