#include "rules/trigger/lateness.h"

#include "rules/trigger/status.h"

namespace tablecue {
namespace {

std::string describe_table(const TableName& table, const Input& input, Duration every, Moment now) {
  const Instant since = std::max(input.view.changed_at, *input.cursor.expectation.since);
  return fmt::format("Table {} is late: it has not changed since {}, and is expected to every {}.", table,
                     format_time(now.wall_at(since)), format_duration(every));
}

std::string describe_job(const Job& job, Moment now) {
  return fmt::format("The job is late: no run has succeeded since {}, and one is expected every {}.",
                     format_time(now.wall_at(*job.trigger.expectation.since)), format_duration(job.spec->expect_every));
}

void stop_expecting(Step& step, Expected& expected) {
  if (std::exchange(expected, {}).since) step.effects.save_trigger = true;
}

// True when it has just become late.
bool watch(Step& step, Expected& expected, Instant last, Duration every, bool views_are_current) {
  if (!expected.since) {
    expected.since = step.now.instant;
    step.effects.save_trigger = true;
  }
  const Instant deadline = std::max(last, *expected.since) + every;
  const bool is_late = deadline <= step.now.instant;
  if (!is_late) step.wake_at(deadline);
  if (is_late == expected.is_late) return false;
  if (is_late && !views_are_current) {
    step.effects.look = true;
    return false;
  }
  step.effects.save_trigger = true;
  return expected.is_late = is_late;
}

}  // namespace

void watch_lateness(Step& step, bool views_are_current) {
  Job& job = step.job;
  for (const auto& [table, every] : job.spec->trigger.expected) {
    Input& input = job.trigger.inputs.at(table);
    if (!watch(step, input.cursor.expectation, input.view.changed_at, every, views_are_current)) continue;
    step.raise(
        {.kind = Alert::Kind::table_late, .table = table, .message = describe_table(table, input, every, step.now)});
  }
  if (job.spec->expect_every == Duration::zero() || job.paused()) return stop_expecting(step, job.trigger.expectation);
  if (watch(step, job.trigger.expectation, {}, job.spec->expect_every, views_are_current)) {
    step.raise(
        {.kind = Alert::Kind::job_late, .message = describe_job(job, step.now) + " " + status_of(job, step.now).why});
  }
}

std::vector<std::string> lateness_warnings(const Job& job, Moment now) {
  std::vector<std::string> warnings;
  if (!job.spec) return warnings;
  for (const auto& [table, every] : job.spec->trigger.expected) {
    const Input& input = job.trigger.inputs.at(table);
    if (input.cursor.expectation.is_late) warnings.push_back(describe_table(table, input, every, now));
  }
  if (job.trigger.expectation.is_late) warnings.push_back(describe_job(job, now));
  return warnings;
}

}  // namespace tablecue
