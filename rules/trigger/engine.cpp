#include "rules/trigger/engine.h"

#include "rules/chain/chain.h"
#include "rules/partition/partition.h"
#include "rules/trigger/deadlines.h"
#include "rules/trigger/gates.h"
#include "rules/trigger/nodes.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

const std::string& partition_name_of(const PartitionState* partition) {
  static const std::string whole;
  return partition != nullptr ? partition->partition.name : whole;
}

std::vector<Missing> known_missing_under(const Job& job, const PartitionState& partition, const Branch& node,
                                         const Facts& facts) {
  if (node.spec->kind == TriggerNode::Kind::tables) return details_of(job, &partition, node.condition, facts);
  std::vector<Missing> missing;
  for (const Branch& child : node.children) {
    const std::vector<Missing> own = known_missing_under(job, partition, child, facts);
    if (own.empty() && node.spec->kind == TriggerNode::Kind::any_of) return {};
    std::ranges::copy_if(own, std::back_inserter(missing),
                         [&](const Missing& item) { return std::ranges::count(missing, item) == 0; });
  }
  return missing;
}

// The first gated table that holds changes back.
std::optional<Reason> gate_reason(const Job& job, const PartitionState* partition) {
  for (const Gate& gate : job.spec->trigger.special->gates) {
    const Inputs::Item& item = *job.inputs.items.find(gate.table);
    const Slice* const slice = partition != nullptr ? present_slice(*partition, item) : nullptr;
    const bool waits = partition == nullptr ? !awaited_gates(item.second).empty()
                                            : slice != nullptr && (slice->held_from ||
                                                                   (slice->is_whole && !is_slice_in(*partition, item)));
    if (!waits) continue;
    Reason reason{.kind = Reason::Kind::gate, .detail = gate.table.value};
    for (const auto& [id, each] : item.second.gated->gates) reason.names.push_back(each->job);
    return reason;
  }
  return std::nullopt;
}

}  // namespace

bool has_pending_work(const Job& job) { return job.inputs.has_changed() || has_pending_tick(job) || is_overdue(job); }

Evaluation evaluate(const Job& job, const PartitionState* partition, Moment now) {
  using enum Reason::Kind;
  if (partition != nullptr ? !partition->is_open() : !has_pending_work(job)) return {.reason = idle};
  const auto& known_ready = progress_of(job, partition).ready;
  if (partition != nullptr ? partition->overdue.has_value() : is_overdue(job))
    return {.holds = true, .ready = known_ready.value_or(now.instant), .due = now.instant, .reason = turn};
  TreeStanding standing = stand_tree(job, partition, now);
  const auto complete =
      partition != nullptr ? complete_at(*job.partition_by(), partition->partition.window) : std::nullopt;
  const bool is_complete = !(complete > now.wall);
  Evaluation result{.reason = missing_inputs};
  if (is_complete) result.node_ready = std::move(standing.node_ready);
  if (standing.truth != Truth::met) return result;
  if (!is_complete) {
    // It wakes in steps, since the wall clock may be set meanwhile.
    return {.wake = now.instant + std::min(*complete - now.wall, longest_sleep),
            .due = now.instant + (*complete - now.wall),
            .reason = timer,
            .setting = "complete_after_seconds"};
  }

  const bool is_tree = job.root.spec->kind != TriggerNode::Kind::tables;
  result.ready = is_tree ? known_ready.value_or(standing.ready) : standing.ready;
  if (standing.due != Instant::max()) result.due = standing.due;
  result.setting = standing.setting;
  const Instant gives_up = standing.max_wait == Duration::max() ? Instant::max() : *result.ready + standing.max_wait;
  if (partition == nullptr && !is_tree && job.inputs.lacks_data()) {
    result.reason = no_data;
  } else if (gives_up > now.instant && awaits_upstream(job, partition_name_of(partition))) {
    result.reason = upstream;
    if (result.due && gives_up != Instant::max()) result.wake = std::max(*result.due, gives_up);
  } else if (result.due > now.instant) {
    result.reason = timer;
    result.wake = result.due;
  } else {
    result.reason = turn;
    result.holds = result.due.has_value();
  }
  return result;
}

bool keep_readiness(Progress& progress, const Evaluation& result) {
  if (progress.ready == result.ready && progress.node_ready == result.node_ready) return false;
  progress.ready = result.ready;
  progress.node_ready = result.node_ready;
  return true;
}

Evaluation judge(Step& step, PartitionState* partition) {
  Job& job = step.job;
  const Evaluation result = evaluate(job, partition, step.now);
  if (partition == nullptr) {
    if (keep_readiness(job.trigger, result)) step.effects.save_trigger = true;
  } else if (keep_readiness(*partition, result)) {
    save_partition(job, *partition);
  }
  static const Partition whole;
  const Partition& judged = partition != nullptr ? partition->partition : whole;
  if (!result.ready) forget_wait(job, judged.name);
  return result.ready && ask_upstream(step, judged) ? evaluate(job, partition, step.now) : result;
}

Reason explain(const Job& job, const PartitionState* partition, Moment now) {
  const Evaluation result = evaluate(job, partition, now);
  Reason reason{.kind = result.reason, .detail = std::string(result.setting)};
  if (auto gate = result.ready ? std::nullopt : gate_reason(job, partition)) {
    if (partition != nullptr) gate->partition = partition->partition.name;
    return *std::move(gate);
  }
  if (partition != nullptr) reason.partition = partition->partition.name;
  if (job.root.spec->kind != TriggerNode::Kind::tables) {
    const bool waits_for_nodes =
        result.reason == Reason::Kind::missing_inputs || (result.reason == Reason::Kind::timer && result.ready);
    if (auto part = waits_for_nodes ? explain_tree(job, partition, now) : std::nullopt) {
      reason.kind = Reason::Kind::nodes;
      reason.parts.push_back(*std::move(part));
      return reason;
    }
  } else if (!result.ready) {
    reason.missing = missing_at_root(job, partition, now.instant);
  }
  if (reason.kind == Reason::Kind::timer) {
    reason.time = now.wall_at(*result.due);
  } else {
    reason.time = partition != nullptr ? partition->pending_since.value_or(now.wall)
                                       : now.wall_at(result.ready.value_or(job.first_change));
  }
  if (reason.kind == Reason::Kind::upstream) {
    reason.names = awaited_jobs(job, partition_name_of(partition));
  } else if (partition == nullptr) {
    for (const auto& [table, input] : job.inputs.items) {
      if (reason.kind == Reason::Kind::no_data ? input.lacks_data() : input.changed())
        reason.names.push_back(table.value);
    }
  }
  return reason;
}

std::vector<TableName> missing_in(const Reason& reason) {
  std::vector<TableName> entries;
  for (const Missing& input : reason.missing) entries.push_back(input.entry);
  for (const Reason& part : reason.parts) {
    std::ranges::copy_if(missing_in(part), std::back_inserter(entries),
                         [&](const TableName& entry) { return std::ranges::count(entries, entry) == 0; });
  }
  return entries;
}

std::vector<Missing> known_missing_inputs(const Job& job, const PartitionState& partition) {
  const auto& window = partition.partition.window;
  std::vector<Missing> unpassed;
  if (job.inputs.is_failing()) {
    for (const auto& [table, input] : job.inputs.items) {
      if (input.in_use() && input.is_failing()) unpassed.push_back({.entry = table, .is_failing = true});
    }
    return unpassed;
  }
  for (const Gate& gate : job.spec->trigger.special->gates) {
    const Inputs::Item& item = *job.inputs.items.find(gate.table);
    const Slice* const slice = present_slice(partition, item);
    if (slice != nullptr && slice->passed == Sequence{} && (unpassed.empty() || unpassed.back().entry != gate.table))
      unpassed.push_back({gate.table});
  }
  if (!unpassed.empty() || partition.revision > 0 || (job.partition_by()->allow_empty && window)) return unpassed;
  const auto of_leaf = [&](const Condition& leaf) {
    if (is_slice_in(partition, *leaf.input)) return Truth::met;
    const LogPlace& log = log_place_of(job, leaf.input->first);
    if (leaf.kind == Condition::Kind::required && !log.has_values) return Truth::silent;
    const bool is_known =
        partition.pending_since || leaf.input->second.gated || (log.earliest && window && *log.earliest < window->end);
    return is_known ? Truth::missing : Truth::silent;
  };
  return known_missing_under(job, partition, job.root, {of_leaf});
}

std::optional<WallTime> complete_at(const PartitionSpec& spec, const std::optional<Window>& window) {
  if (!window || spec.complete_after == Duration::zero()) return std::nullopt;
  return window->end + spec.complete_after;
}

}  // namespace tablecue
