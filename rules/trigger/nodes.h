#pragma once
// How the nodes of a trigger stand, for one partition, or with a null `partition` for a job that has none.

#include "rules/trigger/reason.h"
#include "rules/trigger/step.h"

namespace tablecue {

// How a node stands. One that is silent has what it needs, but no work to start.
struct NodeStanding {
  Truth truth{Truth::missing};
  // Unless it is missing or silent:
  Instant ready{};
  Instant due{};  // Instant::max() while the minimum interval waits for a run's end.
  std::string_view setting{};
};

struct TreeStanding : NodeStanding {
  std::map<std::string, Instant> node_ready{};
  Duration max_wait{};  // The shortest of the nodes that are met, or Duration::max().
};

TreeStanding stand_tree(const Job& job, const PartitionState* partition, Moment now);
// What the tree waits for; null if it holds.
std::optional<Reason> explain_tree(const Job& job, const PartitionState* partition, Moment now);
// For a trigger that is one node of tables.
std::vector<Missing> missing_at_root(const Job& job, const PartitionState* partition, Instant now);

const Progress& progress_of(const Job& job, const PartitionState* partition);
// The entries that keep the condition from being met, with the parts that they lack.
std::vector<Missing> details_of(const Job& job, const PartitionState* partition, const Condition& condition,
                                const Facts& facts);

}  // namespace tablecue
