#pragma once
// The firing engine. It judges one partition, or with a null `partition` a job that has none.

#include "rules/trigger/reason.h"
#include "rules/trigger/step.h"

namespace tablecue {

struct Evaluation {
  bool holds{};                    // It may fire, as soon as its job may.
  std::optional<Instant> wake{};   // When that may change with no event.
  std::optional<Instant> ready{};  // What Progress::ready should be.
  std::optional<Instant> due{};    // When its own timers run out.
  Reason::Kind reason{};
  std::string_view setting{};  // Of a timer.
  std::map<std::string, Instant> node_ready{};
};

// Of a job without partitions: a change, a tick or a deadline.
bool has_pending_work(const Job& job);

Evaluation evaluate(const Job& job, const PartitionState* partition, Moment now);
// Whether the result differs from what it had.
bool keep_readiness(Progress& progress, const Evaluation& result);
// Evaluates, stores a new `ready`, and has whatever has become ready wait for the jobs upstream.
Evaluation judge(Step& step, PartitionState* partition);
// The reason of `evaluate` with its details, which cost a pass over the inputs.
Reason explain(const Job& job, const PartitionState* partition, Moment now);

// The entries that a reason and its parts name as missing.
std::vector<TableName> missing_in(const Reason& reason);

// What keeps a forced run of the partition waiting. A table that may have had it before its log began is not among
// them.
std::vector<Missing> known_missing_inputs(const Job& job, const PartitionState& partition);

// The time before which complete_after_seconds lets no run of the window start.
std::optional<WallTime> complete_at(const PartitionSpec& spec, const std::optional<Window>& window);

}  // namespace tablecue
