#include "rules/partition/partition.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/prose.h"
#include "base/refusal.h"

namespace tablecue {
namespace {

using Condition = TriggerSpec::Condition;
using std::chrono::seconds;

// Null if the table's present life has brought nothing.
const Slice* slice_of(const Job& job, const PartitionState& state, const TableName& table) {
  const auto found = state.slices.find(table);
  const bool is_there =
      found != state.slices.end() && found->second.life == job.trigger.inputs.at(table).view.position.life;
  return is_there ? &found->second : nullptr;
}

bool is_whole(const Slice* slice) { return slice != nullptr && slice->is_whole; }

// The hours or days between the parts that are in.
std::string describe_gaps(const PartitionSpec& spec, const TableName& table, const Window& window, const Slice& slice) {
  constexpr std::size_t max_shown = 4;
  const bool is_daily = period_of(window) == Period::month && spec.columns_of(table).period != Period::hour;
  const Period period = is_daily ? Period::day : Period::hour;
  std::vector<std::string> gaps;
  const auto add_gap = [&](WallTime start, WallTime end) {
    if (start >= end) return;
    const std::string first = partition_at(spec, period, start).name;
    const std::string last = partition_at(spec, period, std::max(start, end - std::chrono::hours(1))).name;
    gaps.push_back(first == last ? first : first + " to " + last);
  };
  WallTime from = window.start;
  for (const VersionSet::Span& span : slice.seconds.spans) {
    add_gap(from, window.start + seconds(span.first.value));
    from = window.start + seconds(span.last.value + 1);
  }
  add_gap(from, window.end);
  const bool has_more = gaps.size() > max_shown;
  gaps.resize(std::min(gaps.size(), max_shown));
  return fmt::format("{}{}", fmt::join(gaps, ", "), has_more ? " and more" : "");
}

Missing missing_entry(const Job& job, const PartitionState& state, const TriggerEntry& entry) {
  for (const TableName& table : entry.tables) {
    const Slice* const slice = slice_of(job, state, table);
    if (slice != nullptr && !slice->is_whole && state.partition.window) {
      return {entry.name, describe_gaps(*job.partition_by(), table, *state.partition.window, *slice)};
    }
  }
  return {entry.name};
}

const LogPlace& log_of(const Job& job, const TableName& table) {
  static const LogPlace unread;
  const auto found = job.partitions->stored.logs.find(table);
  return found == job.partitions->stored.logs.end() ? unread : found->second;
}

bool lets_missing_pass(const Job& job, const PartitionState& state) {
  return job.partition_by()->allow_empty && state.partition.window;
}

}  // namespace

void PartitionState::close() {
  for (auto& [table, slice] : slices) slice.is_pending = false;
  pending_since.reset();
  ready.reset();
  is_owed = false;
}

Partition present_slot(const Job& job, const Partition& slot) try {
  if (job.partition_by() == nullptr || !slot.window || period_of(*slot.window) == Period::hour) return slot;
  Partition present = read_partition_name(*job.partition_by(), slot.name);
  return present.name == slot.name && present.window ? present : slot;
} catch (const Refusal&) {
  return slot;  // The job reads other values now.
}

const PartitionState& read_partition(Step& step, const Partition& slot) {
  Partitions& partitions = *step.job.partitions;
  const auto [found, is_new] = partitions.loaded.try_emplace(slot.name);
  if (is_new) {
    step.archive.load_partition(step.job.record.id, slot.name, found->second);
    found->second.partition = present_slot(step.job, slot);
  }
  partitions.visited.insert(slot.name);
  return found->second;
}

PartitionState& change_partition(Step& step, const Partition& slot) {
  Partitions& partitions = *step.job.partitions;
  read_partition(step, slot);
  partitions.unsaved.insert(slot.name);
  partitions.unjudged.insert(slot.name);
  return partitions.loaded.at(slot.name);
}

void rejudge_all(Partitions& partitions) {
  for (const auto& [name, state] : partitions.loaded) partitions.unjudged.insert(partitions.unjudged.end(), name);
}

void put_away_partitions(Step& step) {
  Partitions& partitions = *step.job.partitions;
  for (const std::string& name : std::exchange(partitions.unsaved, {})) {
    step.effects.save_partitions.push_back(std::make_shared<const PartitionState>(partitions.loaded.at(name)));
  }
  for (const std::string& name : std::exchange(partitions.visited, {})) {
    const PartitionState& state = partitions.loaded.at(name);
    // New data may release a forced run, which only a judging finds out.
    if (state.is_open() || (!state.unfinished.empty() && partitions.unjudged.contains(name))) continue;
    partitions.unjudged.erase(name);
    partitions.loaded.erase(name);
  }
}

std::vector<Missing> missing_inputs(const Job& job, const PartitionState& state) {
  const TriggerSpec& spec = job.spec->trigger;
  std::vector<Missing> missing;
  const bool passes = state.is_owed || lets_missing_pass(job, state);
  const bool needs_all = spec.condition == Condition::all_updated && state.revision == 0;
  Instant latest{};
  for (const auto& [table, slice] : state.slices) latest = std::max(latest, slice.changed_at);

  bool has_whole_change = false;
  for (const TriggerEntry& entry : spec.entries) {
    bool is_in = false;
    bool is_pending = false;
    for (const TableName& table : entry.tables) {
      const Slice* const slice = slice_of(job, state, table);
      if (slice == nullptr) continue;
      const bool has_expired = spec.expire_after != Duration::zero() && latest - slice->changed_at > spec.expire_after;
      is_in = is_in || (slice->is_whole && !has_expired);
      is_pending = is_pending || slice->is_pending;
      has_whole_change = has_whole_change || (slice->is_whole && slice->is_pending);
    }
    if (!passes && (needs_all ? !is_in : is_pending)) missing.push_back(missing_entry(job, state, entry));
  }
  if (!needs_all && has_whole_change) missing.clear();

  // A required table that has no such partitions, as a dimension has none, needs only to have data.
  for (const TableName& table : spec.required) {
    const bool is_in = log_of(job, table).has_values
                           ? passes || state.revision > 0 || is_whole(slice_of(job, state, table))
                           : job.trigger.inputs.at(table).view.position.has_data();
    if (!is_in) missing.push_back(missing_entry(job, state, {table, {table}}));
  }
  return missing;
}

std::vector<Missing> known_missing_inputs(const Job& job, const PartitionState& state) {
  std::vector<Missing> missing;
  if (state.revision > 0 || lets_missing_pass(job, state)) return missing;
  const auto is_in = [&](const TableName& table) { return is_whole(slice_of(job, state, table)); };
  const auto is_known = [&](const TableName& table) {
    const auto& earliest = log_of(job, table).earliest;
    return state.pending_since || (earliest && state.partition.window && *earliest < state.partition.window->end);
  };
  const TriggerSpec& spec = job.spec->trigger;
  bool has_any = false;
  for (const TriggerEntry& entry : spec.entries) {
    if (std::ranges::any_of(entry.tables, is_in)) {
      has_any = true;
    } else if (std::ranges::any_of(entry.tables, is_known)) {
      missing.push_back(missing_entry(job, state, entry));
    }
  }
  if (spec.condition == Condition::any_updated && has_any) missing.clear();
  for (const TableName& table : spec.required) {
    if (log_of(job, table).has_values && !is_in(table) && is_known(table)) {
      missing.push_back(missing_entry(job, state, {table, {table}}));
    }
  }
  return missing;
}

std::string describe(const std::vector<Missing>& missing) {
  std::vector<std::string> items;
  items.reserve(missing.size());
  for (const auto& [entry, parts] : missing) {
    items.push_back(parts.empty() ? entry.value : fmt::format("{} (which lacks {})", entry, parts));
  }
  return list_of(items);
}

std::string why_held(const std::vector<Missing>& missing) {
  return missing.empty() ? "" : "waiting for " + describe(missing);
}

std::optional<WallTime> complete_at(const PartitionSpec& spec, const std::optional<Window>& window) {
  if (!window || spec.complete_after == Duration::zero()) return std::nullopt;
  return window->end + spec.complete_after;
}

}  // namespace tablecue
