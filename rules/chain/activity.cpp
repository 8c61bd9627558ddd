#include "rules/chain/activity.h"

#include <utility>
#include <vector>

namespace tablecue {

bool Activity::is_at_rest(JobId job) const {
  const auto found = nodes_.find(job);
  return found != nodes_.end() && found->second.reasons == 0;
}

void Activity::set_upstream(JobId job, const Neighbours& neighbours) {
  Node& node = nodes_[job];
  for (const auto& [other, name] : std::exchange(node.upstream, neighbours.upstream)) {
    nodes_[other].downstream.erase(job);
    if (!is_at_rest(other)) add(job, -1);
  }
  for (const auto& [other, name] : neighbours.upstream) {
    const bool counts = !is_at_rest(other);
    nodes_[other].downstream.insert(job);
    if (counts) add(job, 1);
  }
  if (!std::exchange(node.is_set, true)) add(job, -1);
}

// On a stack of its own, since a chain may be longer than a thread's stack allows.
void Activity::add(JobId job, int reasons) {
  for (std::vector<std::pair<JobId, int>> changes{{job, reasons}}; !changes.empty();) {
    const auto [id, change] = changes.back();
    changes.pop_back();
    Node& node = nodes_[id];
    const bool was_at_rest = node.reasons == 0;
    node.reasons += change;
    if (was_at_rest == (node.reasons == 0)) continue;
    for (const JobId below : node.downstream) changes.emplace_back(below, was_at_rest ? 1 : -1);
  }
}

}  // namespace tablecue
