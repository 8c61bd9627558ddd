#include "rules/run/rulings.h"

#include <fmt/format.h>

#include "base/check.h"
#include "base/refusal.h"
#include "rules/run/attempts.h"
#include "rules/run/keys.h"

namespace tablecue {
namespace {

using List = OpenRuns::List;

Refusal closed_to(std::string_view action, const Run& run) {
  if (run.phase == Phase::succeeded) return conflict("run {} has succeeded, so it cannot be {}", run.key, action);
  if (run.phase == Phase::skipped) return conflict("run {} was skipped, so it cannot be {}", run.key, action);
  if (!run.covered_by)
    return conflict("run {} cannot be {}: it leaves no work undone. Force a new run.", run.key, action);
  return conflict("run {} cannot be {}: the later run {} has covered its range", run.key, action, *run.covered_by);
}

// Whatever an operator or the other node says of such a run frees its slot in the pool, and the permit that is
// reserved for it if its files are here.
void release_if_elsewhere(Step& step, Run& run) {
  if (std::exchange(run.is_elsewhere, false)) step.effects.releases.push_back(run.attempt_id());
}

bool awaits_callback(const Run& run) {
  const auto* const http = std::get_if<HttpTarget>(&run.spec->target);
  return run.dispatched() && http != nullptr && http->wait_for_callback;
}

}  // namespace

Run latest_run(const Step& step, const RunKey& key) {
  const auto saved = step.effects.save_runs.find(key);
  auto run = saved != step.effects.save_runs.end() ? saved->second : step.archive.find_run(key);
  if (!run) throw not_found("there is no run {}", key);
  if (run->shares_ranges()) run->tables = step.archive.ranges_of_backfill(run->backfill);
  return *std::move(run);
}

void retry_run(Step& step, const RunKey& key) {
  Run* const run = step.job.runs.find(key);
  if (run == nullptr) throw closed_to("retried", latest_run(step, key));
  if (run->unfinished()) throw conflict("run {} is still {}", key, name_of(run->state()));
  release_if_elsewhere(step, *run);
  run->follows_failure = run->follows_failure || run->phase == Phase::failed;
  queue_next_attempt(*run, false);
  run->retries = run->unknown_retries = 0;
  run->message.clear();
  step.save(*run);
}

void cancel_run(Step& step, const RunKey& key) {
  if (Run* const run = step.job.runs.find(key); run != nullptr && run->unfinished()) return cancel_open_run(step, *run);
  const RunState state = latest_run(step, key).state();
  if (state != RunState::cancelled) throw conflict("run {} has already ended as {}", key, name_of(state));
}

void cancel_open_run(Step& step, Run& run) {
  if (run.phase != Phase::starting && run.phase != Phase::running) return cancel_unstarted(step, run);
  if (std::exchange(run.cancel_requested, true)) return;
  step.save(run);
  step.effects.cancels.push_back(run.attempt_id());
}

void resolve_run(Step& step, const RunKey& key, const Ruling& ruling) {
  const RunState state = ruling.state;
  TC_CHECK(state == RunState::succeeded || state == RunState::failed);
  const bool by_target = !ruling.callback_token.empty();
  const Run latest = latest_run(step, key);
  if (by_target && !is_callback_token(ruling.callback_token, step.daemon.secret, latest)) {
    throw Refusal(Refusal::Kind::forbidden,
                  fmt::format("Tablecue-Callback-Token is not that of the latest attempt of run {}", key));
  }
  Run* const run = step.job.runs.find(key);
  if (run == nullptr) {
    if (latest.state() == state) return;  // The same ruling, sent again.
    throw closed_to("resolved", latest);
  }
  const std::string reason = ruling.message.empty() ? fmt::format("resolved as {}", name_of(state)) : ruling.message;
  if (awaits_callback(*run) || (by_target && run->phase == Phase::unknown)) {
    release_if_elsewhere(step, *run);
    end_attempt(step, *run, {.state = state, .message = reason});
  } else if (run->unfinished()) {
    throw conflict("run {} is {} and waits for no callback. Cancel it, or let it end.", key, name_of(run->state()));
  } else if (!by_target) {
    release_if_elsewhere(step, *run);
    run->phase = phase_after(state);
    run->resolved = true;
    run->message = reason;
    if (state == RunState::succeeded) {  // It closes incidents and ends lateness, as any other success does.
      alert_on_end(step, *run);
      if (auto& since = step.job.trigger.expectation.since; since && !run->is_repeat) since = step.now.instant;
      step.effects.save_trigger = true;
    }
    if (run->closed()) run->spec.reset();
    step.save(*run);
  } else if (run->state() != state) {
    throw conflict("run {} has already ended as {}", key, name_of(run->state()));
  }
}

void pause_after_restore(Step& step, const std::string& message) {
  JobRecord& record = step.job.record;
  if (!std::exchange(record.paused, true)) record.paused_by = by_restore;
  step.effects.save_record = true;
  // A node's word that it never began one would now show nothing.
  for (Run* const run : step.job.runs.all(List::unknown)) {
    if (!run->is_elsewhere) continue;
    release_if_elsewhere(step, *run);
    step.save(*run);
  }
  for (Run* const run : step.job.runs.all(List::unfinished)) {
    end_attempt(step, *run, {.state = RunState::unknown, .message = message});
  }
}

}  // namespace tablecue
