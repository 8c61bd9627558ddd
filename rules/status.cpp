#include "rules/status.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "rules/lifecycle.h"
#include "rules/trigger.h"

namespace tablecue {
namespace {

std::string list(const std::vector<TableName>& tables) {
  constexpr std::size_t max_shown = 5;
  std::string text;
  for (std::size_t i = 0; i < std::min(tables.size(), max_shown); ++i) text += (i > 0 ? ", " : "") + tables[i].value;
  return tables.size() > max_shown ? fmt::format("{} and {} more", text, tables.size() - max_shown) : text;
}

std::string why_running(const Run& run, Moment now) {
  if (run.retry_at) {
    return fmt::format("Run {} starts attempt {} at {}.", run.key, run.attempt,
                       format_time(now.wall_at(*run.retry_at)));
  }
  return fmt::format("Run {} is {}.{}{}", run.key, run.cancel_requested ? "being cancelled" : name_of(run.state),
                     run.remote.trouble.empty() ? "" : " ", run.remote.trouble);
}

std::string why_waiting(const Job& job, const JobStatus& status, Moment now) {
  if (!job.trigger.ready) return fmt::format("Waiting for a change to {}.", list(missing_entries(job, now.instant)));
  if (!status.waiting_for.empty()) return fmt::format("Waiting for the first data in {}.", list(status.waiting_for));
  return fmt::format("Holding the changes to {} until {}.", list(status.pending_tables),
                     format_time(status.due_at.value_or(now.wall)));
}

std::pair<JobState, std::string> explain(const Job& job, const JobStatus& status, Moment now) {
  const std::string gathered = status.pending_tables.empty()
                                   ? ""
                                   : fmt::format(" Changes to {} wait for a later run.", list(status.pending_tables));
  if (const auto errors = table_errors(job); !errors.empty()) {
    return {JobState::error, fmt::format("{}{}", fmt::join(errors, " "), gathered)};
  }
  if (job.paused()) {
    const bool in_file = job.spec && job.spec->trigger.paused;
    return {JobState::paused, (in_file ? "Paused in the configuration." : "Paused until it is resumed.") + gathered};
  }
  if (const Run* const run = blocking_run(job)) {
    return {JobState::blocked,
            fmt::format("Run {} ended as {}: retry or resolve it.{}", run->key, name_of(run->state), gathered)};
  }
  if (const auto run = std::ranges::find_if(job.runs, &Run::unfinished); run != job.runs.end()) {
    return {JobState::running, why_running(*run, now) + gathered};
  }
  if (!status.pending_tables.empty()) return {JobState::waiting, why_waiting(job, status, now)};
  if (const auto run = std::ranges::find(job.runs, RunState::failed, &Run::state); run != job.runs.end()) {
    return {JobState::failed,
            fmt::format("Run {} failed. The next run covers its range, unless it is retried.", run->key)};
  }
  return {JobState::idle, "No table has changed since the job last ran or was added."};
}

}  // namespace

std::string_view name_of(JobState state) {
  constexpr std::array names{"error", "paused", "blocked", "running", "waiting", "failed", "idle"};
  return names.at(static_cast<std::size_t>(state));
}

JobState state_of(const Job& job) { return status_of(job, {}).state; }

JobStatus status_of(const Job& job, Moment now) {
  JobStatus status{.name = job.record.name, .paused = job.paused()};
  for (const auto& [table, input] : job.trigger.inputs) {
    if (input.watched) status.tables.push_back(table);
    if (input.changed()) status.pending_tables.push_back(table);
  }
  if (!job.trigger.ready) status.waiting_for = missing_entries(job, now.instant);
  for (TableName& table : required_without_data(job)) {
    if (std::ranges::count(status.waiting_for, table) == 0) status.waiting_for.push_back(std::move(table));
  }
  if (const auto due = due_time(job)) status.due_at = now.wall_at(*due);
  for (const Run& run : job.runs) {
    if (run.unfinished()) status.unfinished_runs.push_back(run.key);
  }
  if (const Run* const run = blocking_run(job)) status.blocked_by = run->key;
  std::tie(status.state, status.why) = explain(job, status, now);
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
