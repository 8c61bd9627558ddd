#include "rules/trigger/status.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/prose.h"
#include "base/text.h"
#include "rules/chain/chain.h"
#include "rules/partition/status.h"
#include "rules/run/lifecycle.h"
#include "rules/trigger/lateness.h"
#include "rules/trigger/trigger.h"

namespace tablecue {
namespace {

constexpr std::size_t max_listed_runs = 1000;

// A forced partition that has had no slot is only in line.
bool is_under_way(const Run& run) { return run.unfinished() && (run.admitted_at || !run.partition || run.is_repeat); }

bool has_pending_changes(const Job& job) {
  if (job.partition_by() != nullptr) return has_waiting_partitions(job);
  return std::ranges::any_of(job.trigger.inputs, [](const auto& item) { return item.second.changed(); });
}

std::string named(const Run& run) {
  return fmt::format("{}{}", run.key, run.partition ? fmt::format(" of partition {}", *run.partition) : "");
}

std::string reason_of(const Run& run) {
  return run.message.empty() ? "" : fmt::format(" ({})", valid_utf8(run.message.substr(0, 300)));
}

std::string why_running(const Run& run, Moment now) {
  if (run.retry_at) {
    return fmt::format("Run {} starts attempt {} at {}.", named(run), run.attempt,
                       format_time(now.wall_at(*run.retry_at)));
  }
  return fmt::format("Run {} is {}.{}{}", named(run), run.cancel_requested ? "being cancelled" : name_of(run.state),
                     run.remote.trouble.empty() ? "" : " ", run.remote.trouble);
}

std::string why_waiting(const Job& job, const JobStatus& status, Moment now) {
  const Trigger& trigger = job.trigger;
  if (!trigger.ready) {
    return fmt::format("Waiting for a change to {} since {}.", list_of(missing_entries(job, now.instant)),
                       format_time(now.wall_at(job.first_change)));
  }
  if (!status.waiting_for.empty()) return fmt::format("Waiting for the first data in {}.", list_of(status.waiting_for));
  if (!status.waiting_for_jobs.empty()) {
    return fmt::format("Waiting for upstream {} to finish writing, since {}.", list_of(status.waiting_for_jobs),
                       format_time(now.wall_at(*trigger.ready)));
  }
  const auto due = due_time(job).value_or(now.instant);
  return fmt::format(
      "Holding the changes to {} until {} ({}).", list_of(status.pending_tables), format_time(now.wall_at(due)),
      holding_timer(job.spec->trigger,
                    {.ready = *trigger.ready, .last_fired = trigger.last_fired, .last_ended = trigger.last_ended},
                    due));
}

// `waits` tells of the partitions that wait.
std::string explain(const Job& job, const JobStatus& status, const std::string& waits, Moment now) {
  const std::string gathered = status.pending_tables.empty() ? ""
                                                             : fmt::format(" Changes to {} wait for a later run.",
                                                                           list_of(status.pending_tables));
  switch (status.state) {
    case JobState::error: return fmt::format("{}{}", fmt::join(table_errors(job), " "), gathered);
    case JobState::paused:
      if (job.spec && job.spec->trigger.paused) return "Paused in the configuration." + gathered;
      return fmt::format("Paused until `tablecue resume {}`.{}", shell_word(job.record.name), gathered);
    case JobState::blocked:
      if (const Run* const run = blocking_run(job)) {
        return fmt::format(
            "Run {0} ended as {1}{2}. Free the job with `tablecue retry {3}` or `tablecue resolve {3} succeeded`.{4}",
            named(*run), name_of(run->state), reason_of(*run), run->key, gathered);
      }
      return waits;
    case JobState::running: return why_running(*std::ranges::find_if(job.runs, is_under_way), now) + gathered;
    case JobState::waiting: return status.partitioned ? waits : why_waiting(job, status, now);
    case JobState::failed: {
      const Run& run = *std::ranges::find(job.runs, RunState::failed, &Run::state);
      return fmt::format("Run {} failed{}. {} `tablecue retry {}`.", named(run), reason_of(run),
                         run.partition ? "It runs again after a change to it, or"
                                       : "The next run covers its range, unless you first run",
                         run.key);
    }
    case JobState::idle: break;
  }
  return "No table has changed since the job last ran or was added.";
}

void describe_whole(const Job& job, Moment now, JobStatus& status) {
  for (const auto& [table, input] : job.trigger.inputs) {
    if (input.changed()) status.pending_tables.push_back(table);
  }
  if (!job.trigger.ready) status.waiting_for = missing_entries(job, now.instant);
  for (TableName& table : required_without_data(job)) {
    if (std::ranges::count(status.waiting_for, table) == 0) status.waiting_for.push_back(std::move(table));
  }
  if (const auto due = due_time(job)) status.due_at = now.wall_at(*due);
  status.waiting_for_jobs = awaited_jobs(job, "");
}

}  // namespace

std::string_view name_of(JobState state) {
  constexpr std::array names{"error", "paused", "blocked", "running", "waiting", "failed", "idle"};
  return names.at(static_cast<std::size_t>(state));
}

JobState state_of(const Job& job) {
  const auto is_failing = [](const auto& item) {
    return item.second.in_use() && item.second.view.health != Health::ok;
  };
  if (std::ranges::any_of(job.trigger.inputs, is_failing)) return JobState::error;
  if (job.paused()) return JobState::paused;
  if (blocking_run(job) != nullptr || lacks_a_past_partition(job)) return JobState::blocked;
  if (std::ranges::any_of(job.runs, is_under_way)) return JobState::running;
  if (has_pending_changes(job)) return JobState::waiting;
  return std::ranges::count(job.runs, RunState::failed, &Run::state) > 0 ? JobState::failed : JobState::idle;
}

JobStatus status_of(const Job& job, Moment now) {
  JobStatus status{.name = job.record.name,
                   .state = state_of(job),
                   .paused = job.paused(),
                   .partitioned = job.partition_by() != nullptr,
                   .warnings = lateness_warnings(job, now)};
  for (const auto& [table, input] : job.trigger.inputs) {
    if (input.watched) status.tables.push_back(table);
  }
  for (const Run& run : job.runs) {
    if (run.unfinished() && status.unfinished_runs.size() < max_listed_runs) status.unfinished_runs.push_back(run.key);
  }
  if (const Run* const run = blocking_run(job)) status.blocked_by = run->key;
  if (!status.partitioned) describe_whole(job, now, status);
  const std::string waits = status.partitioned ? describe_partitions(job, now, status) : "";
  status.why = explain(job, status, waits, now);
  return status;
}

std::string why_no_run(const CommitEntry& entry, Life current_life, bool is_watched) {
  switch (entry.logged.verdict) {
    case Verdict::no_data: return "It changed no data.";
    case Verdict::late: return "A higher version came before it.";
    case Verdict::event: return "It is an event, not a commit.";
    case Verdict::other_source: return "The table's `source` names another sender.";
    case Verdict::more_partitions: return "It is a duplicate.";
    case Verdict::notice: return "It is a notice, which had the table's own log read. Only that log counts.";
    case Verdict::history: return "It was in the table's log before the first look.";
    case Verdict::named: return "It is a notice that named a commit of the table's history, which made that a change.";
    case Verdict::change: break;
  }
  if (!entry.runs.empty()) return "";
  if (!is_watched) return "No job watches this table.";
  if (entry.logged.life != current_life) return "The table began a new life before a job ran.";
  return "No job has run since it came.";
}

}  // namespace tablecue
