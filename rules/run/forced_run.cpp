#include "rules/run/forced_run.h"

#include <fmt/format.h>

#include "base/refusal.h"
#include "base/text.h"
#include "rules/run/keys.h"
#include "rules/run/lifecycle.h"
#include "rules/run/ranges.h"
#include "rules/run/rulings.h"
#include "rules/trigger/deadlines.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

constexpr std::size_t max_unfinished_runs = 1000;
constexpr std::size_t max_unfinished_partition_runs = 2 * max_backfill_partitions;

std::string label_of_versions(const ForceRequest& request) {
  std::string label;
  for (const auto& [table, version] : request.from_versions) label += fmt::format("{} {}\n", version, table);
  return label;
}

void start_at_versions(const Job& job, const ForceRequest& request, Ranges& ranges) {
  for (const auto& [table, version] : request.from_versions) {
    if (!ranges.contains(table)) {
      throw bad_input("job {} does not watch a table {}. For a view, name a table under it.", quote(job.record.name),
                      quote(table.value));
    }
    Range& range = ranges.edit().at(table);
    if (!range.numbered()) throw bad_input("the commits of table {} have no versions. Force a full run.", table);
    if (version > range.from.version) {
      throw conflict(
          "job {} has come only to version {} of table {}, so a run from {} would leave a gap. To pass over "
          "what is pending, skip it.",
          quote(job.record.name), range.from.version, table, version);
    }
    if (version < range.from.version) range.from = {.life = range.to.life, .version = version};
    range.updated = range.updated || version < range.to.version;
  }
}

std::optional<Run> find_forced(const Step& step, const ForceRequest& request) {
  const Job& job = step.job;
  if (!request.named_by_token) {
    const std::string label =
        request.from_versions.empty() ? std::string(OpenRuns::request_for(request.full)) : label_of_versions(request);
    const Run* const same = job.runs.first(OpenRuns::List::of_request, label);
    return same == nullptr || request.repeat ? std::nullopt : std::optional(*same);
  }
  std::vector<std::string> names = job.record.former_names;
  names.push_back(job.record.name);
  for (const std::string& name : names) {
    auto run = step.archive.find_run(forced_key(step.daemon.instance, name, std::nullopt, request.token));
    if (run && (name == job.record.name || run->job_id == job.record.id)) return run;
  }
  return std::nullopt;
}

}  // namespace

void require_room(const Job& job, std::size_t new_runs) {
  const std::string name = quote(job.record.name);
  if (const Run* const blocker = halting_run(job)) {
    throw conflict("job {} is blocked by the {} run {}. Retry or resolve that run first.", name,
                   name_of(blocker->state()), blocker->key);
  }
  const bool has_backfills = job.partition_by() != nullptr || job.has_schedule();
  const std::size_t limit = has_backfills ? max_unfinished_partition_runs : max_unfinished_runs;
  if (const std::size_t unfinished = job.runs.count(OpenRuns::List::unfinished); unfinished + new_runs > limit) {
    throw conflict("job {} has {} unfinished runs, and the limit is {}", name, unfinished, limit);
  }
}

Run repeated_run(const Step& step, const RunKey& key) {
  Run run = latest_run(step, key);
  if (run.job_id != step.job.record.id) throw conflict("run {} is another job's", key);
  if (!run.admitted_at) throw conflict("run {} never started, so it has no window", key);
  return run;
}

Run force_one(Step& step, const ForceRequest& request) {
  Job& job = step.job;
  if (request.partitions || !request.where.empty()) {
    throw bad_input(
        "job {} has neither partition_by nor a schedule, so it has nothing to backfill. For all its data, "
        "force a full run.",
        quote(job.record.name));
  }
  if (auto existing = find_forced(step, request)) return *std::move(existing);
  if (request.fingerprint && !job.spec->fingerprint) {
    throw conflict(
        "job {} has no fingerprint. Give it a command that prints a row count and a checksum of what it writes.",
        quote(job.record.name));
  }
  require_room(job, 1);
  Run run = new_run(step, request.fingerprint ? Cause::fingerprint : Cause::manual);
  if (request.repeat) {
    Run original = repeated_run(step, *request.repeat);
    run.tables = std::move(original.tables);
    run.partition = std::move(original.partition);
    run.window = original.window;
    run.series = original.series;
    run.scheduled_at = original.scheduled_at;
    run.revision = original.revision;
    run.is_repeat = true;
    if (request.fingerprint) run.spec = job.spec->fingerprint;
  } else {
    run.tables = next_ranges(job.inputs, run.full = request.full);
    start_at_versions(job, request, run.tables);
    keep_loadable(step, run.tables);
    if (!request.dry_run) {
      notice_ticks(step);
      take_ticks(step, run, true);
      take_deadline(step, run);
      move_cursors(step, request.full);
    }
  }
  // The label is not stored, and after a restart the run must not answer for a plain request.
  run.named_by_token = request.named_by_token || !request.from_versions.empty();
  if (!request.named_by_token) run.request = label_of_versions(request);
  if (request.named_by_token || !request.dry_run)
    run.key = forced_key(step.daemon.instance, run.job, std::nullopt, request.token);
  if (!request.dry_run) step.add(run);
  return run;
}

}  // namespace tablecue
