#include "rules/partition/partition.h"

#include "base/refusal.h"
#include "rules/trigger/gates.h"

namespace tablecue {

Partition present_partition(const Job& job, const Partition& partition) try {
  if (job.partition_by() == nullptr || !partition.window || period_of(*partition.window) == Period::hour)
    return partition;
  Partition present = read_partition_name(*job.partition_by(), partition.name);
  return present.name == partition.name && present.window ? present : partition;
} catch (const Refusal&) {
  return partition;  // The job reads other values now.
}

PartitionState& read_partition(Step& step, const Partition& partition) {
  Partitions& partitions = *step.job.partitions;
  const auto [found, is_new] = partitions.loaded.try_emplace(partition.name);
  PartitionState& state = found->second;
  if (is_new) {
    auto stored = step.archive.find_partition(step.job.record.id, partition.name);
    const bool is_stored = stored.has_value();
    if (is_stored) state = *std::move(stored);
    state.has_all_slices = !is_stored;
    state.is_indexed = state.is_open();
    state.review = partitions.review;
    state.partition = present_partition(step.job, partition);
  }
  partitions.visited.insert(partition.name);
  return state;
}

void save_partition(Job& job, const PartitionState& state) {
  job.partitions->visited.insert(state.partition.name);
  job.partitions->unsaved.insert(state.partition.name);
}

PartitionState& change_partition(Step& step, const Partition& partition) {
  PartitionState& state = read_partition(step, partition);
  save_partition(step.job, state);
  rejudge(step.job, partition.name);
  return state;
}

Slice& change_slice(Step& step, PartitionState& state, const TableName& table) {
  const auto [found, is_new] = state.slices.try_emplace(table);
  if (is_new && !state.has_all_slices) {
    found->second = step.archive.find_slice(step.job.record.id, state.partition.name, table).value_or(Slice{});
  }
  save_partition(step.job, state);
  state.unsaved_slices.push_back(table);
  return found->second;
}

void review_slices(Step& step, PartitionState& state) {
  const Job& job = step.job;
  const auto fetch = [&](const TableName& table) {
    if (state.slices.contains(table)) return;
    auto slice = step.archive.find_slice(job.record.id, state.partition.name, table);
    if (slice) state.totals.add(state.slices[table] = *std::move(slice));
  };
  if ((state.revision == 0 || job.spec->deadline) && !std::exchange(state.has_all_slices, true)) {
    step.budget -= std::ssize(job.inputs.items);
    for (const auto& [table, input] : job.inputs.items) fetch(table);
  }
  for (const Gate& gate : job.spec->trigger.gates) {
    fetch(gate.table);
    const Slice* const known = present_slice(state, *job.inputs.items.find(gate.table));
    const Pass pass = known != nullptr ? pass_of(step, gate.table, state.partition.name) : Pass{};
    if (known == nullptr || pass.record <= known->passed) continue;
    Slice& slice = change_slice(step, state, gate.table);
    slice.passed = pass.record;
    if (!slice.held_from || *slice.held_from > pass.record) continue;
    slice.held_from = slice.record > pass.record ? std::optional(slice.record) : std::nullopt;
    slice.is_pending = true;
    slice.changed_at = std::max(slice.changed_at, pass.at);
    state.totals.add(slice);
  }
}

void close_partition(Job& job, PartitionState& state) {
  bool is_held = false;
  for (auto& [table, slice] : state.slices) {
    if (std::exchange(slice.is_pending, false)) state.unsaved_slices.push_back(table);
    is_held = is_held || slice.held_from;
  }
  state.totals = {.last_change = state.totals.last_change};
  if (!is_held) state.pending_since.reset();
  state.forget_readiness();
  state.needs_run = state.has_tick = false;
  state.overdue.reset();
  save_partition(job, state);
}

void note_skipped(Step& step, PartitionState& state) {
  ++state.skipped;
  step.job.partitions->stored.last_skipped = state.partition.name;
  step.job.partitions->stored.skipped_at = step.now.instant;
  step.effects.save_partitioning = true;
}

void rejudge(Job& job, const std::string& name) {
  if (job.partition_by() != nullptr) job.partitions->unjudged.insert(name);
  job.runs.unpark(name);
}

void rejudge_all(Partitions& partitions) {
  ++partitions.review;
  partitions.unjudged_from.emplace();
}

void put_away_partitions(Step& step) {
  Partitions& partitions = *step.job.partitions;
  for (const std::string& name : std::exchange(partitions.unsaved, {})) {
    PartitionState& state = partitions.loaded.at(name);
    std::map<TableName, Slice> changed;
    for (const TableName& table : std::exchange(state.unsaved_slices, {}))
      changed.try_emplace(table, state.slices.at(table));
    state.slices.swap(changed);
    step.effects.save_partitions.push_back(state);
    state.is_indexed = state.is_open();
    state.slices.swap(changed);
  }
  for (const std::string& name : std::exchange(partitions.visited, {})) {
    PartitionState& state = partitions.loaded.at(name);
    partitions.open += state.is_open() ? 1 : 0;
    partitions.open -= std::exchange(state.is_counted, state.is_open()) ? 1 : 0;
    if (!state.is_open()) partitions.loaded.erase(name);
  }
}

void note_first_window(Step& step, const Window& window) {
  auto& first = step.job.partitions->stored.first;
  if (first && *first <= window.start) return;
  first = window.start;
  step.effects.save_partitioning = true;
}

const LogPlace& log_place_of(const Job& job, const TableName& table) {
  static const LogPlace unread;
  const auto found = job.partitions->logs.find(table);
  return found == job.partitions->logs.end() ? unread : found->second;
}

const Slice* present_slice(const PartitionState& state, const Inputs::Item& input) {
  const auto found = state.slices.find(input.first);
  return found != state.slices.end() && found->second.life == input.second.view.position.life ? &found->second
                                                                                              : nullptr;
}

bool is_slice_in(const PartitionState& state, const Inputs::Item& input) {
  const Slice* const slice = present_slice(state, input);
  if (slice == nullptr || !slice->is_whole) return false;
  return !input.second.gated || (slice->passed != Sequence{} && slice->passed >= slice->whole_at);
}

std::vector<Missing::Gap> gaps_in(const PartitionSpec& spec, const PartitionState& state, const Inputs::Item& input) {
  constexpr std::size_t max_gaps = 5;
  const Slice* const slice = present_slice(state, input);
  if (slice == nullptr || slice->is_whole || !state.partition.window) return {};
  const Window& window = *state.partition.window;
  const bool is_daily = period_of(window) == Period::month && spec.columns_of(input.first).period != Period::hour;
  const Period period = is_daily ? Period::day : Period::hour;
  std::vector<Missing::Gap> gaps;
  const auto add_gap = [&](WallTime start, WallTime end) {
    if (start >= end || gaps.size() == max_gaps) return;
    gaps.push_back({partition_at(spec, period, start).name,
                    partition_at(spec, period, std::max(start, end - std::chrono::hours(1))).name});
  };
  WallTime from = window.start;
  for (const VersionSet::Span& span : slice->seconds.spans) {
    add_gap(from, window.start + std::chrono::seconds(span.first.value));
    from = window.start + std::chrono::seconds(span.last.value + 1);
  }
  add_gap(from, window.end);
  return gaps;
}

}  // namespace tablecue
