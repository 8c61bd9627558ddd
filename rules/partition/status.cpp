#include "rules/partition/status.h"

#include <fmt/format.h>

#include "rules/partition/firing.h"
#include "rules/trigger/engine.h"

namespace tablecue {
namespace {

constexpr std::size_t max_partitions_told = 2;
// How long a skipped change, or one without a partition, is shown.
constexpr Duration warning_life = std::chrono::days(7);

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
}

// A partition, and the one before it that has not run.
const std::pair<const std::string, std::string>* first_behind(const Job& job) {
  const Partitions& partitions = *job.partitions;
  const auto& behind = partitions.behind.empty() ? partitions.forced_behind : partitions.behind;
  return job.has_free_slot() && !behind.empty() ? &*behind.begin() : nullptr;
}

Reason tell_of(const Job& job, const PartitionState& state, Moment now, JobStatus& status) {
  for (const auto& [table, slice] : state.slices) {
    if (slice.is_pending) add_once(status.pending_tables, table);
  }
  Reason reason = explain(job, &state, now);
  if (reason.kind == Reason::Kind::timer) status.due_at = std::min(*reason.time, status.due_at.value_or(*reason.time));
  for (const TableName& entry : missing_in(reason)) add_once(status.waiting_for, entry);
  for (const std::string& upstream : reason.names) add_once(status.waiting_for_jobs, upstream);
  return reason;
}

void add_warnings(const Job& job, Moment now, JobStatus& status) {
  for (const auto& [table, log] : job.partitions->logs) {
    if (!log.unplaced.empty() && now.instant - log.unplaced_at < warning_life) status.warnings.push_back(log.unplaced);
  }
  const Partitioning& stored = job.partitions->stored;
  if (!stored.misread.empty() && now.instant - stored.misread_at < warning_life) {
    status.warnings.push_back(fmt::format("Stored partitions, such as {}, were read another way. {}", stored.misread,
                                          describe_reading(*job.partition_by())));
  }
  if (stored.last_skipped.empty() || now.instant - stored.skipped_at >= warning_life) return;
  constexpr std::array causes{"as late_data, late_data_within_seconds or start says",
                              "as a backfill upstream was cancelled",
                              "as it lies before start",
                              "as late_data is ignore",
                              "as it came after late_data_within_seconds",
                              "as catch_up is skip"};
  status.warnings.push_back(fmt::format("A change to partition {} was skipped at {}, {}. A backfill runs it.",
                                        stored.last_skipped, format_time(now.wall_at(stored.skipped_at)),
                                        causes.at(static_cast<std::size_t>(stored.skip_cause))));
}

}  // namespace

bool has_waiting_partitions(const Job& job) {
  return job.runs.count(OpenRuns::List::unfinished) > 0 || job.partitions->open > 0 || !job.partitions->stalled.empty();
}

bool lacks_a_past_partition(const Job& job) {
  const auto* const behind = job.partition_by() != nullptr ? first_behind(job) : nullptr;
  return behind != nullptr && !is_coming(job, behind->second);
}

std::vector<Reason> describe_partitions(const Job& job, Moment now, JobStatus& status) {
  using enum Reason::Kind;
  const Partitions& partitions = *job.partitions;
  add_warnings(job, now, status);
  status.open_partitions = partitions.open;
  // The one that fires first, and then the newest.
  std::vector<std::string> told;
  if (!partitions.timers.empty()) told.push_back(partitions.timers.begin()->second);
  const auto* const behind = first_behind(job);
  if (behind != nullptr && is_coming(job, behind->second)) add_once(told, behind->second);
  for (auto item = partitions.loaded.rbegin(); item != partitions.loaded.rend() && told.size() < max_partitions_told;
       ++item) {
    add_once(told, item->first);
  }
  std::vector<Reason> reasons;
  for (const std::string& name : told) reasons.push_back(tell_of(job, partitions.loaded.at(name), now, status));
  if (partitions.open > told.size())
    reasons.push_back({.kind = more_partitions, .count = partitions.open - told.size()});
  std::ranges::sort(status.pending_tables);
  if (lacks_a_past_partition(job)) return {{.kind = lacks_past, .partition = behind->first, .detail = behind->second}};

  const Run* const run =
      job.runs.first(job.runs.count(OpenRuns::List::held) > 0 ? OpenRuns::List::held : OpenRuns::List::unfinished);
  if (!reasons.empty() || run == nullptr || !run->partition) return reasons;
  return {{.kind = backfill_waits,
           .time = complete_at(*job.partition_by(), run->window),
           .run = std::make_shared<const Run>(*run)}};
}

void narrow_to_partition(const Job& job, const std::string& name, Moment now, JobStatus& status) {
  using enum Reason::Kind;
  const Partitions& partitions = *job.partitions;
  const auto state = partitions.loaded.find(name);
  const bool is_open = state != partitions.loaded.end() && state->second.is_open();
  const Run* const run = run_in_line(job, name);
  // These hold up every partition.
  constexpr std::array of_the_job{table_dropped, table_unreachable, paused, paused_in_configuration, blocked};
  std::erase_if(status.reasons, [&](const Reason& reason) {
    return (!is_open && run == nullptr) || std::ranges::count(of_the_job, reason.kind) == 0;
  });
  const auto& behind = is_open ? partitions.behind : partitions.forced_behind;
  if (const auto past = behind.find(name); past != behind.end() && !is_coming(job, past->second)) {
    status.reasons.push_back({.kind = lacks_past, .partition = name, .detail = past->second});
  } else if (run != nullptr) {
    const auto complete = complete_at(*job.partition_by(), run->window);
    status.reasons.push_back({.kind = backfill_waits,
                              .time = complete > now.wall ? complete : std::nullopt,
                              .run = std::make_shared<const Run>(*run)});
  } else if (is_open) {
    status.reasons.push_back(explain(job, &state->second, now));
  }
}

}  // namespace tablecue
