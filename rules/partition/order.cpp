#include "rules/partition/order.h"

namespace tablecue {
namespace {

using List = OpenRuns::List;

const std::string* first_in(const Partitions::Line& line, const std::string& series) {
  const auto first = line.lower_bound({series, ""});
  return first != line.end() && first->first == series ? &first->second : nullptr;
}

}  // namespace

bool PartitionOrder::follows_unfinished_correction(const Partition& partition) const {
  const auto& corrections = partitions_.corrections;
  return failure_before(job_, partition) != nullptr ||
         (partition.window && !job_.paused() && !corrections.empty() && *corrections.begin() < partition.name);
}

bool PartitionOrder::is_blocked_in_series(const Partition& partition) const {
  if (!job_.depends_on_past()) return false;
  const std::string* const correction = first_in(partitions_.series_corrections, partition.series);
  return failure_before(job_, partition) != nullptr ||
         (correction != nullptr && !job_.paused() && *correction < partition.name) ||
         std::ranges::any_of(job_.runs.all(List::holds_series, partition.series), &Run::unfinished);
}

bool PartitionOrder::unblock_series() {
  auto& blocked = partitions_.series_blocked;
  for (auto at = blocked.begin(); at != blocked.end(); at = blocked.lower_bound({at->first + '\0', ""})) {
    if (!is_blocked_in_series({at->second, {}, at->first})) rejudge(job_, at->second);
  }
  return !partitions_.unjudged.empty();
}

void PartitionOrder::put_behind(std::map<std::string, std::string>& list, const Partition& partition) {
  list[partition.name] = partition_beside(spec_, partition, -1).name;
  if (partition.series.empty()) return;
  partitions_.series_behind.emplace(partition.series, partition.name);
  ++partitions_.times_behind;
}

bool PartitionOrder::is_covered(const Partition& partition) const {
  const Window& window = *partition.window;
  if (spec_.start) return window.start >= *spec_.start;
  std::optional<WallTime> first = partitions_.stored.first;
  if (const auto own = partitions_.series.find(partition.series); first && own != partitions_.series.end())
    first = std::max(*first, partition_holding(job_, period_of(window), own->second.first).window->start);
  // By its middle, since the first may have been seen in another time zone.
  return first && window.start + ((window.end - window.start) / 2) >= *first;
}

Past PartitionOrder::past_of(const PartitionState& state) {
  const auto& window = state.partition.window;
  if (!job_.depends_on_past() || !window) return Past::done;
  const Partition previous = partition_beside(spec_, state.partition, -1);
  if (!is_covered(previous)) return Past::done;
  const PartitionState& before = read_partition(step_, previous);
  if (!before.unfinished.empty()) return Past::unfinished;
  if (before.revision > 0 || state.revision > 0) return Past::done;
  if (spec_.allow_empty && !before.is_open()) change_partition(step_, before.partition).needs_run = true;
  return Past::missing;
}

std::optional<std::string> PartitionOrder::way_past(const Partition& held_back) const {
  const Run* const failure = failure_before(job_, held_back);
  if (held_back.window || failure_before(job_, {*failure->partition}) != nullptr) return std::nullopt;
  return failure->partition;
}

bool PartitionOrder::is_held_in_series(const Partition& partition) {
  if (partition.series.empty() || !is_blocked_in_series(partition)) return false;
  partitions_.series_blocked.emplace(partition.series, partition.name);
  return true;
}

const Run* failure_before(const Job& job, const Partition& partition) {
  if (!job.depends_on_past()) return nullptr;
  if (!partition.series.empty()) {
    for (const Run* const run : job.runs.all(List::holds_series, partition.series)) {
      if (!run->unfinished() && *run->partition < partition.name) return run;
    }
    return nullptr;
  }
  // Of one partition, one failure at most is uncovered.
  for (const Run* const run : job.runs.all(List::unresolved_partition, {}, 2)) {
    if (partition.window ? *run->partition < partition.name : *run->partition != partition.name) return run;
  }
  return nullptr;
}

bool is_coming(const Job& job, const std::string& name) {
  const auto is_next = [&](const Run* run) {
    return run->holds_slot() || (job.has_dimensions() && run->phase == Phase::queued);
  };
  return job.partitions->ready.contains(name) || job.partitions->listed_at.contains(name) ||
         std::ranges::any_of(job.runs.all(List::of_partition, name), is_next);
}

bool is_on_its_way(const Job& job, const PartitionState& state) {
  if (!state.ready || job.paused() || job.inputs.is_failing()) return false;
  if (failure_before(job, state.partition) != nullptr) return false;
  // One that is in line behind partitions that are running will get its turn.
  if (!job.depends_on_past() || !state.partition.window) return true;
  if (!job.has_free_slot() && state.partition.series.empty()) return true;
  // Otherwise it is as the one at the head of the line is.
  const Partitions& partitions = *job.partitions;
  if (!state.partition.series.empty()) {
    const std::string* const head = first_in(partitions.series_behind, state.partition.series);
    return head == nullptr || *head > state.partition.name || !partitions.behind.contains(*head) ||
           is_coming(job, partitions.behind.at(*head));
  }
  const auto& corrections = partitions.corrections;
  std::string head = corrections.empty() ? state.partition.name : std::min(state.partition.name, *corrections.begin());
  if (partitions.behind.contains(head)) head = partitions.behind.begin()->second;
  return partitions.ready.contains(head);
}

}  // namespace tablecue
