#include "rules/trigger/lateness.h"

#include <fmt/format.h>

namespace tablecue {
namespace {

Instant quiet_since(const Input& input) { return std::max(input.view.changed_at, *input.cursor.expectation.since); }

std::string describe_table(const TableName& table, const Input& input, Moment now) {
  return fmt::format("Table {} is late: it has not changed since {}, and is expected to every {}.", table,
                     format_time(now.wall_at(quiet_since(input))), format_duration(input.expect_every));
}

std::string describe_job(const Job& job, Moment now) {
  return fmt::format("The job is late: no run has succeeded since {}, and one is expected every {}.",
                     format_time(now.wall_at(*job.trigger.expectation.since)), format_duration(job.spec->expect_every));
}

// Puts the table under its deadline, unless it is late still.
void expect_table(Step& step, const TableName& table, Input& input) {
  Expected& expected = input.cursor.expectation;
  const bool is_new = !expected.since;
  if (is_new) expected.since = step.now.instant;
  const Instant deadline = quiet_since(input) + input.expect_every;
  if (expected.is_late && deadline <= step.now.instant) return;
  if (std::exchange(expected.is_late, false) || is_new) step.effects.save_cursors.insert(table);
  auto& deadlines = step.job.inputs.deadlines;
  if (!deadlines) deadlines.emplace();
  deadlines->erase({input.deadline, table});
  deadlines->emplace(input.deadline = deadline, table);
}

void watch_tables(Step& step, Views views) {
  Inputs& inputs = step.job.inputs;
  while (!inputs.deadlines->empty()) {
    if (const Instant first = inputs.deadlines->begin()->first; first > step.now.instant) return step.wake_at(first);
    if (!step.has(views, Views::fresh)) return;
    const TableName table = inputs.deadlines->extract(inputs.deadlines->begin()).value().second;
    Input& input = inputs.items.at(table);
    input.cursor.expectation.is_late = true;
    step.effects.save_cursors.insert(table);
    step.raise({.kind = Alert::Kind::table_late, .table = table, .message = describe_table(table, input, step.now)});
  }
}

void watch_job(Step& step, Views views) {
  const Job& job = step.job;
  Expected& expected = step.job.trigger.expectation;
  const Expected before = expected;
  // A pause stops the clock, but hides no lateness.
  if (job.spec->expect_every == Duration::zero() || (job.paused() && !expected.is_late)) {
    expected = {};
  } else {
    expected.since = expected.since.value_or(step.now.instant);
    const Instant deadline = *expected.since + job.spec->expect_every;
    if (deadline > step.now.instant) step.wake_at(deadline);
    expected.is_late = deadline <= step.now.instant && (expected.is_late || step.has(views, Views::complete));
  }
  if (expected.since != before.since || expected.is_late != before.is_late) step.effects.save_trigger = true;
  if (expected.is_late && !before.is_late)
    step.raise({.kind = Alert::Kind::job_late, .message = describe_job(job, step.now)});
}

}  // namespace

void watch_lateness(Step& step, const std::vector<Inputs::Item*>& changed, Views views) {
  for (Inputs::Item* const item : changed) {
    if (item->second.expect_every != Duration::zero()) expect_table(step, item->first, item->second);
  }
  if (step.job.inputs.deadlines) watch_tables(step, views);
  if (!step.effects.has_more) watch_job(step, views);
}

std::vector<std::string> lateness_warnings(const Job& job, Moment now) {
  std::vector<std::string> warnings;
  if (!job.spec) return warnings;
  for (const auto& [table, every] : job.spec->trigger.special->expected) {
    const Input& input = job.inputs.items.at(table);
    if (input.cursor.expectation.is_late) warnings.push_back(describe_table(table, input, now));
  }
  if (job.trigger.expectation.is_late) warnings.push_back(describe_job(job, now));
  return warnings;
}

}  // namespace tablecue
