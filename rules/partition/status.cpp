#include "rules/partition/status.h"

#include <algorithm>

#include "base/prose.h"
#include "rules/chain/chain.h"
#include "rules/partition/firing.h"
#include "rules/run/lifecycle.h"
#include "rules/trigger/trigger.h"

namespace tablecue {
namespace {

constexpr std::size_t max_partitions_told = 2;
// How long a skipped change, or one without a partition, is shown.
constexpr Duration warning_life = std::chrono::days(7);

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
}

std::optional<std::pair<std::string, std::string>> first_behind(const Job& job) {
  const Partitions& partitions = *job.partitions;
  if (taken_slots(job) > 0) return std::nullopt;
  if (!partitions.behind.empty()) return *partitions.behind.begin();
  return unfinished_runs(job) > 0 ? partitions.forced_behind : std::nullopt;
}

// Whether the partition is on its way to a run without anyone's help.
bool is_coming(const Job& job, const std::string& name) {
  const auto found = job.partitions->loaded.find(name);
  return found != job.partitions->loaded.end() && found->second.is_open() && missing_inputs(job, found->second).empty();
}

std::string tell_of(const Job& job, const PartitionState& state, Moment now, JobStatus& status) {
  const std::string& name = state.partition.name;
  for (const auto& [table, slice] : state.slices) {
    if (slice.is_pending) add_once(status.pending_tables, table);
  }
  const std::string since = format_time(state.pending_since.value_or(now.wall));
  const auto hold_until = [&](WallTime due, std::string_view setting) {
    status.due_at = std::min(due, status.due_at.value_or(due));
    return fmt::format("Holding partition {} until {} ({}).", name, format_time(due), setting);
  };
  if (!state.ready) {
    const auto missing = missing_inputs(job, state);
    if (missing.empty()) {
      return hold_until(complete_at(*job.partition_by(), state.partition.window).value_or(now.wall),
                        "complete_after_seconds");
    }
    for (const Missing& input : missing) add_once(status.waiting_for, input.entry);
    return fmt::format("Partition {} waits for {}, since {}.", name, describe(missing), since);
  }
  if (const auto upstream = awaited_jobs(job, name); !upstream.empty()) {
    for (const std::string& other : upstream) add_once(status.waiting_for_jobs, other);
    return fmt::format("Partition {} waits for upstream {} to finish writing, since {}.", name, list_of(upstream),
                       since);
  }
  if (const auto due = due_time(job, state); due > now.instant) {
    const Timing timing{.ready = *state.ready, .last_fired = state.last_fired, .last_ended = state.last_ended};
    return hold_until(now.wall_at(*due), holding_timer(job.spec->trigger, timing, *due));
  }
  return fmt::format("Partition {} waits for its turn.", name);
}

std::string tell_of_forced(const Job& job) {
  const auto held = std::ranges::find_if(job.runs, &Run::held);
  const auto run = held != job.runs.end() ? held : std::ranges::find_if(job.runs, &Run::unfinished);
  if (run == job.runs.end() || !run->partition) return "";
  if (run->held) return fmt::format("The backfill of partition {} is {}.", *run->partition, run->message);
  const auto complete = complete_at(*job.partition_by(), run->window);
  if (!complete) return fmt::format("The backfill of partition {} waits for its turn.", *run->partition);
  return fmt::format("The backfill of partition {} starts no earlier than {} (complete_after_seconds).",
                     *run->partition, format_time(*complete));
}

void add_warnings(const Job& job, Moment now, JobStatus& status) {
  const Partitioning& stored = job.partitions->stored;
  for (const auto& [table, log] : stored.logs) {
    if (!log.unplaced.empty() && now.instant - log.unplaced_at < warning_life) status.warnings.push_back(log.unplaced);
  }
  if (stored.last_skipped.empty() || now.instant - stored.skipped_at >= warning_life) return;
  status.warnings.push_back(
      fmt::format("A change to partition {} was skipped at {}, as late_data, late_data_within_seconds or start says. A "
                  "backfill runs it.",
                  stored.last_skipped, format_time(now.wall_at(stored.skipped_at))));
}

}  // namespace

bool has_waiting_partitions(const Job& job) {
  return unfinished_runs(job) > 0 ||
         std::ranges::any_of(job.partitions->loaded, [](const auto& item) { return item.second.is_open(); });
}

bool lacks_a_past_partition(const Job& job) {
  const auto behind = job.partition_by() != nullptr ? first_behind(job) : std::nullopt;
  return behind && !is_coming(job, behind->second);
}

std::string describe_partitions(const Job& job, Moment now, JobStatus& status) {
  const Partitions& partitions = *job.partitions;
  add_warnings(job, now, status);
  status.open_partitions =
      std::ranges::count_if(partitions.loaded, [](const auto& item) { return item.second.is_open(); });

  // The one that fires first, and then the newest.
  std::vector<std::string> told;
  if (!partitions.timers.empty()) told.push_back(partitions.timers.begin()->second);
  const auto behind = first_behind(job);
  if (behind && is_coming(job, behind->second)) add_once(told, behind->second);
  for (auto item = partitions.loaded.rbegin(); item != partitions.loaded.rend() && told.size() < max_partitions_told;
       ++item) {
    if (item->second.is_open()) add_once(told, item->first);
  }
  std::string text;
  for (const std::string& name : told)
    text += (text.empty() ? "" : " ") + tell_of(job, partitions.loaded.at(name), now, status);
  if (status.open_partitions > told.size()) text += fmt::format(" {} more wait.", status.open_partitions - told.size());
  std::ranges::sort(status.pending_tables);

  if (!lacks_a_past_partition(job)) return text.empty() ? tell_of_forced(job) : text;
  return fmt::format(
      "Partition {0} depends on {1}, which has not run. Send its data, or run "
      "`tablecue backfill {2} --from {1} --to {1} --force`.",
      behind->first, behind->second, shell_word(job.record.name));
}

}  // namespace tablecue
