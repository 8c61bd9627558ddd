#include "rules/partition/partition.h"

#include "base/refusal.h"
#include "base/seams.h"
#include "base/text.h"
#include "rules/partition/coverage.h"
#include "rules/trigger/gates.h"

namespace tablecue {
namespace {

// What a partition has without a commit of its own. It is found again at each review, so it need not be stored.
void add_given_slices(const Step& step, PartitionState& state) {
  const Job& job = step.job;
  const PartitionSpec& spec = *job.partition_by();
  const auto add = [&](const TableName& table, auto fill) {
    const Life life = job.inputs.items.at(table).view.position.life;
    const auto own = state.slices.find(table);
    if (own != state.slices.end() && own->second.life != life && own->second.has_work()) return;
    Slice slice = own != state.slices.end() && own->second.life == life ? own->second : Slice{.life = life};
    fill(slice);
    if (slice.is_whole || !slice.seconds.spans.empty() || !slice.members.empty())
      state.totals.add(state.slices[table] = std::move(slice));
  };
  for (const TableName& table : job.partitions->shared_tables)
    add(table, [&](Slice& slice) { inherit_shared(step, state.partition, table, slice); });
  if (!spec.start || !state.partition.window) return;
  for (const auto& [table, columns] : spec.tables) {
    if (columns.last_offset < 0 && needs_nothing(spec, columns, *state.partition.window))
      add(table, [](Slice& slice) { slice.is_whole = true; });
  }
}

}  // namespace

Partition present_partition(const Job& job, const Partition& partition) try {
  const PartitionSpec* const spec = job.partition_by();
  if (spec == nullptr) return partition;
  // One that is stored without a window may be from before dimensions and years had any.
  const bool is_settled = partition.window ? period_of(*partition.window) == Period::hour &&
                                                 partition.series.empty() != job.has_dimensions()
                                           : !was_read_by_values(spec->columns);
  if (is_settled) return partition;
  Partition present = read_partition_name(*spec, partition.name);
  return present.name == partition.name && present.window ? present : Partition{partition.name, partition.window};
} catch (const Refusal&) {
  return {partition.name, partition.window};  // The job reads other values now.
}

Partition partition_of(const Run& run) { return {run.partition.value_or(""), run.window, run.series}; }

Partition partition_holding(const Job& job, Period period, WallTime time) {
  const PartitionSpec& spec = *job.partition_by();
  if (period != Period::hour) return partition_at(spec, period, time);
  // In a zone such as India's, hours begin at half past in UTC.
  const std::string& zone = spec.columns.hour_zone;
  const Duration offset = zone == "UTC" ? -job.partitions->stored.hour_phase : offset_at(time, zone);
  return partition_at(spec, period, std::chrono::floor<std::chrono::hours>(time + offset) - offset);
}

std::vector<Partition> in_each_series(const Job& job, const Partition& dated) {
  if (!job.has_dimensions()) return {dated};
  std::vector<Partition> partitions;
  for (const auto& [name, series] : job.partitions->series) {
    if (series.first < dated.window->end) partitions.push_back(in_series(*job.partition_by(), dated, name));
  }
  return partitions;
}

void note_series(Step& step, const std::string& series, WallTime start) {
  constexpr std::size_t max_series = 100'000;
  auto& known = step.job.partitions->series;
  const auto found = known.find(series);
  if (found != known.end() && found->second.first <= start) return;
  if (found == known.end() && known.size() >= max_series) {
    throw Refusal(Refusal::Kind::too_large,
                  fmt::format("{} is past the limit of {} values of a job's dimensions", quote(series), max_series));
  }
  known[series].first = start;
  step.effects.save_series.insert(series);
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

Slice& change_shared_slice(Step& step, const Partition& pattern, const TableName& table) {
  Partitions& partitions = *step.job.partitions;
  LogPlace& log = partitions.logs[table];
  if (const auto wildcards = wildcards_in(pattern.series); std::ranges::count(log.wildcards, wildcards) == 0)
    log.wildcards.push_back(wildcards);
  partitions.shared_tables.insert(table);
  const auto [found, is_new] = step.effects.save_shared_slices.try_emplace({pattern.name, table});
  if (is_new) found->second = step.archive.find_slice(step.job.record.id, pattern.name, table).value_or(Slice{});
  if (found->second.life != log.life) found->second = {.life = log.life};
  return found->second;
}

void inherit_shared(const Step& step, const Partition& partition, const TableName& table, Slice& slice) {
  if (slice.is_whole || partition.series.empty() || TC_PLANTED("shared-table-forgotten-by-new-value")) return;
  const PartitionSpec& spec = *step.job.partition_by();
  for (const std::uint32_t wildcards : log_place_of(step.job, table).wildcards) {
    const Partition dated = partition_at(spec, period_of(*partition.window), partition.window->start);
    const std::string name = in_series(spec, dated, with_wildcards(partition.series, wildcards)).name;
    const auto unsaved = step.effects.save_shared_slices.find({name, table});
    const auto shared = unsaved != step.effects.save_shared_slices.end()
                            ? unsaved->second
                            : step.archive.find_slice(step.job.record.id, name, table);
    if (!shared || shared->life != slice.life || !add_shared(spec, table, partition, *shared, slice)) continue;
    slice.changed_at = std::max(slice.changed_at, shared->changed_at);
    slice.whole_at = std::max(slice.whole_at, shared->whole_at);
  }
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
  if (state.revision == 0 || job.spec->deadline) add_given_slices(step, state);
  for (const Gate& gate : job.spec->trigger.special->gates) {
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
  if (!is_held) state.origin = {};
  state.forget_readiness();
  state.needs_run = state.has_tick = false;
  state.overdue.reset();
  save_partition(job, state);
}

void note_skipped(Step& step, PartitionState& state, SkipCause cause) {
  ++state.skipped;
  step.job.partitions->stored.skip_cause = cause;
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

}  // namespace tablecue
