#include "connectors/documents/why.h"

#include <fmt/format.h>

#include "base/prose.h"
#include "base/text.h"

namespace tablecue {
namespace {

// "orders, clicks (which lacks 2026-01-01T05)". There may be more than those given.
std::string describe(const std::vector<Missing>& missing, std::size_t count) {
  constexpr std::size_t max_gaps = 4;
  std::vector<std::string> items;
  for (const auto& [entry, gaps, is_failing] : missing) {
    if (is_failing) {
      items.push_back(entry.value + " (which is dropped or out of reach)");
      continue;
    }
    std::vector<std::string> parts;
    for (const auto& [first, last] : std::span(gaps).first(std::min(gaps.size(), max_gaps))) {
      parts.push_back(first == last ? first : first + " to " + last);
    }
    items.push_back(gaps.empty() ? entry.value
                                 : fmt::format("{} (which lacks {}{})", entry, fmt::join(parts, ", "),
                                               gaps.size() > max_gaps ? " and more" : ""));
  }
  return list_of(items, count - std::min(count, items.size()));
}

std::string words_for_run(const Reason& reason) {
  const Run& run = *reason.run;
  const std::string named = run.key.value + (run.partition ? " of partition " + *run.partition : "");
  const std::string cause = run.message.empty() ? "" : fmt::format(" ({})", valid_utf8(run.message.substr(0, 300)));
  if (reason.kind == Reason::Kind::blocked) {
    return fmt::format(
        "Run {0} ended as {1}{2}. Free the job with `tablecue retry {3}` or `tablecue resolve {3} succeeded`.", named,
        name_of(run.state()), cause, run.key);
  }
  if (reason.kind == Reason::Kind::failed) {
    return fmt::format("Run {} failed{}. {} `tablecue retry {}`.", named, cause,
                       run.partition        ? "It runs again after a change to it, or"
                       : run.is_past_tick() ? "Its tick runs again in another backfill, or with"
                       : run.keeps_failure  ? "Its tick runs again only with"
                                            : "The next run covers its range, unless you first run",
                       run.key);
  }
  if (reason.kind == Reason::Kind::redoes_failure)
    return fmt::format("Its work has failed, and run {} has not made that good.", named);
  if (reason.kind == Reason::Kind::retrying) {
    return run.attempt > 1 ? fmt::format("Run {} is being retried{}.", named, cause)
                           : fmt::format("Run {} is having trouble with its target.", named);
  }
  if (reason.kind == Reason::Kind::cancelled) {
    return fmt::format("Run {} was cancelled, so its work waits for {}, or `tablecue retry {}`.", named,
                       run.partition        ? "a change to the partition"
                       : run.is_past_tick() ? "another backfill"
                                            : "the next run",
                       run.key);
  }
  if (reason.kind == Reason::Kind::backfill_waits) {
    return fmt::format(
        "The backfill of partition {} {}.", *run.partition,
        run.phase == Phase::held ? "is " + message_of(run)
        : reason.time ? fmt::format("starts no earlier than {} (complete_after_seconds)", format_time(*reason.time))
                      : "waits for its turn");
  }
  if (reason.time) return fmt::format("Run {} starts attempt {} at {}.", named, run.attempt, format_time(*reason.time));
  const std::string trouble = trouble_of(run);
  return fmt::format("Run {} is {}.{}{}", named, run.cancel_requested ? "being cancelled" : name_of(run.state()),
                     trouble.empty() ? "" : " ", trouble);
}

// What a node of the trigger waits for, as a phrase.
std::string awaited_by(const Reason& node, bool is_nested) {
  using enum Reason::Kind;
  const std::string time = node.time ? format_time(*node.time) : "";
  if (node.kind == missing_inputs) return (node.partition ? "" : "a change to ") + describe(node.missing, 0);
  if (node.kind == no_data) return "the first data in " + list_of(node.names);
  if (node.kind == timer) return fmt::format("the end of {}{}", node.detail, node.time ? " at " + time : "");
  if (node.kind == tick)
    return node.time ? fmt::format("the tick at {} ({})", time, node.detail)
                     : fmt::format("a tick of {}, which has none left", node.detail);
  std::vector<std::string> parts;
  for (const Reason& part : node.parts) parts.push_back(awaited_by(part, true));
  const std::string text = fmt::to_string(fmt::join(parts, node.kind == all_of ? " and " : " or "));
  return is_nested ? fmt::format("({})", text) : text;
}

std::string words_for_missed_deadline(const Reason& reason, const std::string& time) {
  if (reason.names.empty() && reason.count == 0) return fmt::format("It has missed the deadline of {}.", time);
  if (reason.names.empty())
    return fmt::format("The deadline was missed for {} partition{}.", reason.count, reason.count == 1 ? "" : "s");
  return fmt::format("The deadline was missed for {}.", list_of(reason.names, reason.count));
}

std::string words_for(const Reason& reason, const std::string& job) {
  using enum Reason::Kind;
  const std::string names = list_of(reason.names);
  const std::string time = reason.time ? format_time(*reason.time) : "";
  const std::string waits = reason.partition ? fmt::format("Partition {} waits", *reason.partition) : "Waiting";
  switch (reason.kind) {
    case idle: return "No table has changed since the job last ran or was added.";
    case missing_inputs:
      return reason.partition ? fmt::format("{} for {}, since {}.", waits, describe(reason.missing, 0), time)
                              : fmt::format("Waiting for a change to {} since {}.", describe(reason.missing, 0), time);
    case no_data: return fmt::format("Waiting for the first data in {}.", names);
    case upstream: return fmt::format("{} for upstream {} to finish writing, since {}.", waits, names, time);
    case timer:
      return fmt::format("Holding {} until {} ({}).",
                         reason.partition ? "partition " + *reason.partition : "the changes to " + names, time,
                         reason.detail);
    case gate:
      return fmt::format("{} for {} to pass {}.", waits, names,
                         reason.partition ? reason.detail : "the newest changes to " + reason.detail);
    case nodes: return fmt::format("{} for {}.", waits, awaited_by(reason.parts.front(), false));
    case all_of:
    case any_of:
    case tick: return awaited_by(reason, false);
    case no_trigger: return fmt::format("It has no trigger, and runs only with `tablecue run {}`.", shell_word(job));
    case next_tick:
      return reason.time ? fmt::format("The next tick is at {}.", time) : "Its schedule has no tick left.";
    case next_deadline: return fmt::format("The next deadline is at {}.", time);
    case gathered_ticks: return fmt::format("The ticks up to {} wait for a later run.", time);
    case turn: return waits + " for its turn.";
    case table_dropped: return describe_fault({names}, Health::dropped, reason.detail);
    case table_unreachable: return describe_fault({names}, Health::unreachable, reason.detail);
    case paused: return fmt::format("Paused until `tablecue resume {}`.", shell_word(job));
    case paused_in_configuration:
      return reason.detail.empty() ? "Paused in the configuration."
                                   : fmt::format(
                                         "Paused, as the environment variable {} is not set. Set it and restart, or "
                                         "mend the team's files.",
                                         quote(reason.detail));
    case gathered: return fmt::format("Changes to {} wait for a later run.", names);
    case more_partitions: return fmt::format("{} more wait.", reason.count);
    case more_runs:
      return fmt::format("{} more wait{} for a slot ({}).", reason.count, reason.count == 1 ? "s" : "", reason.detail);
    case partition_limit:
      return fmt::format(
          "Further changes stay in the tables' logs, as {} partitions wait (limits.max_waiting_partitions). Send what "
          "those lack, or run them with `tablecue run {}`.",
          reason.count, shell_word(job));
    case lacks_past:
      return fmt::format(
          "Partition {0} depends on {1}, which has not run. Send its data, or run "
          "`tablecue backfill {2} --from {1} --to {1} --force`.",
          *reason.partition, reason.detail, shell_word(job));
    case late: return reason.detail;
    case unprocessed:
      return fmt::format(
          "{0} Run what it changed with `tablecue backfill {1}`, or give it up with `tablecue skip {1}`.",
          reason.detail, shell_word(job));
    case missed_deadline: return words_for_missed_deadline(reason, time);
    case redoes_failure:
    case retrying:
    case cancelled:
    case blocked:
    case under_way:
    case failed:
    case backfill_waits: break;
  }
  return words_for_run(reason);
}

}  // namespace

std::string why(const JobStatus& job) {
  std::string text;
  for (const Reason& reason : job.problem_reasons) text += words_for(reason, job.name) + " ";
  return std::string(trimmed(text + why_it_waits(job)));
}

std::string why_it_waits(const JobStatus& job) {
  std::string text;
  for (const Reason& reason : job.reasons) text += (text.empty() ? "" : " ") + words_for(reason, job.name);
  return text;
}

std::string message_of(const Run& run) {
  return run.phase == Phase::held ? "waiting for " + describe(run.missing, run.missing_count) : valid_utf8(run.message);
}

std::string trouble_of(const Run& run) {
  if (run.phase != Phase::awaiting_permit) return valid_utf8(run.remote.trouble);
  return run.limit.empty() ? "" : fmt::format("It waits for a slot under {}.", run.limit);
}

}  // namespace tablecue
