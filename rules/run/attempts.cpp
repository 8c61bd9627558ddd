#include "rules/run/attempts.h"

#include <fmt/format.h>

#include "base/seams.h"
#include "rules/definition/present_access.h"
#include "rules/run/references.h"

namespace tablecue {
namespace {

using List = OpenRuns::List;

constexpr std::uint32_t max_unknown_retries = 3;

Run* find_dispatched(const OpenRuns& runs, const AttemptId& id) {
  Run* const run = runs.find(id.key);
  return run != nullptr && run->attempt == id.attempt && run->dispatched() ? run : nullptr;
}

// The definition that the next attempt gets.
const std::shared_ptr<const RunSpec>& latest_spec(const Job& job, const Run& run) {
  return job.spec && run.cause != Cause::fingerprint ? job.spec->run : run.spec;
}

bool will_retry_unknown(const Job& job, const Run& run) {
  return run.phase == Phase::unknown && latest_spec(job, run)->idempotent && !run.cancel_requested &&
         (!run.is_elsewhere || TC_PLANTED("foreign-command-retried")) && run.unknown_retries < max_unknown_retries;
}

// The attempt may begin once this is durable.
void mark_starting(Step& step, Run& run) {
  run.phase = Phase::starting;
  run.limit.clear();
  run.files_id = run.is_command() ? step.daemon.files_id() : "";
  step.save(run);
  step.effects.starts.push_back(run);
}

Moment end_time(const Run& run, const Outcome& outcome, Moment now) {
  if (!outcome.ended_at) return now;
  const Instant earliest = run.started_at ? run.started_at->instant : Instant{};
  return {std::min(std::max(now.instant - (now.wall - *outcome.ended_at), earliest), now.instant), *outcome.ended_at};
}

// Back to where it stood before it was given up as unknown.
void take_back(Run& run) {
  run.phase = run.started_at ? Phase::running : Phase::starting;
  run.is_elsewhere = false;
  run.ended_at.reset();
  run.message.clear();
}

// Only the node that has a command's files can tell whether it began, or how it ended.
void sort_commands_by_node(Step& step) {
  const std::string here = step.daemon.files_id();
  for (Run* const run : step.job.runs.all(List::unknown)) {
    if (!run->is_elsewhere) continue;
    if (run->files_id != here || TC_PLANTED("own-command-stays-unknown")) {
      step.effects.starts.push_back(*run);
      continue;
    }
    take_back(*run);
    step.save(*run);
  }
  for (Run* const run : step.job.runs.all(List::with_slot)) {
    const bool may_have_begun = run->phase == Phase::starting || run->phase == Phase::running;
    if (!may_have_begun || !run->is_command() || run->files_id == here) continue;
    // Format 1 stored no id, and its directory is the one that seeds the journal.
    if (run->files_id.empty() || TC_PLANTED("foreign-command-started-again")) {
      run->files_id = here;
      step.save(*run);
      continue;
    }
    // A fingerprint is closed by this, so its node must not wait to be heard.
    run->is_elsewhere = run->cause != Cause::fingerprint;
    end_attempt(step, *run,
                {RunState::unknown,
                 "its command was left to another node, where it may still run. That node reports the outcome when it "
                 "is back"});
    if (run->is_elsewhere && !TC_PLANTED("foreign-command-frees-its-slot")) step.effects.starts.push_back(*run);
  }
}

std::shared_ptr<const RunSpec> with_present_credentials(RunSpec spec, const RunSpec& present) {
  take_present_access(spec.target, present.target);
  return std::make_shared<const RunSpec>(std::move(spec));
}

}  // namespace

void dispatch(Step& step, Run& run) {
  run.retry_at.reset();
  run.spec = latest_spec(step.job, run);
  // What is sent again under the same key has the same body, whatever the definition says by now.
  if (run.token_attempt == run.attempt || TC_PLANTED("resend-with-new-parameters")) {
    run.parameters.clear();
    for (const auto& [name, text] : run.spec->parameters) {
      run.parameters[name] = expand_references(text, run, Landing::plain);
    }
  }
  ++step.effects.attempts_begun;
  run.dispatched_at = step.now.instant;
  const bool is_held_back = run.is_command() && step.daemon.is_draining && step.daemon.is_draining();
  if (run.spec->pool.empty() && !is_held_back) return mark_starting(step, run);
  // So that after a crash or a stop, each attempt that may have begun is one that had a slot.
  run.phase = Phase::awaiting_permit;
  step.save(run);
  step.effects.starts.push_back(run);
}

void queue_next_attempt(Run& run, bool same_token) {
  run.phase = Phase::queued;
  ++run.attempt;
  if (!same_token) {
    run.token_attempt = run.attempt;
    run.remote = {};
  }
  run.cancel_requested = run.resolved = false;
  run.started_at.reset();
  run.ended_at.reset();
  run.exit_code.reset();
}

void alert_on_end(Step& step, const Run& run) {
  const std::string reason = run.message.empty() ? "" : ": " + run.message;
  const auto raise = [&](Alert::Kind kind, std::string message) {
    step.raise({.kind = kind, .run = run.key, .message = std::move(message)});
  };
  if (run.cause == Cause::fingerprint) return;
  if (run.phase == Phase::succeeded && step.job.tells_of(Occasion::success)) {
    raise(Alert::Kind::run_succeeded, fmt::format("Run {} succeeded.", run.key));
  } else if (run.phase == Phase::failed) {
    raise(Alert::Kind::run_failed, fmt::format("Run {} failed{}", run.key, reason));
  } else if (run.phase == Phase::unknown && !will_retry_unknown(step.job, run)) {
    raise(Alert::Kind::run_unknown, fmt::format("The outcome of run {} is unknown{}", run.key, reason));
  }
}

void end_attempt(Step& step, Run& run, const Outcome& outcome) {
  if (run.dispatched() && !run.is_elsewhere) step.effects.releases.push_back(run.attempt_id());
  const Moment ended = end_time(run, outcome, step.now);
  const RunSpec& spec = *latest_spec(step.job, run);
  const bool retries_left = spec.max_retries < 0 || run.retries < spec.max_retries;
  if (outcome.state == RunState::failed && run.dispatched() && retries_left && !run.cancel_requested) {
    run.message = fmt::format("attempt {} failed: {}", run.attempt, outcome.message);
    ++run.retries;
    queue_next_attempt(run, false);
    run.phase = Phase::awaiting_retry;
    run.retry_at = ended.instant + spec.retry_interval;
    return step.save(run);
  }

  run.phase = phase_after(outcome.state);
  run.message = outcome.message;
  run.exit_code = outcome.exit_code;
  run.ended_at = ended;
  run.remote.trouble.clear();
  run.limit.clear();
  run.missing.clear();
  run.retry_at.reset();
  alert_on_end(step, run);
  if (run.closed()) run.spec.reset();
  step.save(run);
  Trigger& trigger = step.job.trigger;
  trigger.last_ended = std::max(trigger.last_ended, std::optional(ended.instant));
  if (run.phase == Phase::succeeded && !run.is_repeat && trigger.expectation.since)
    trigger.expectation.since = ended.instant;
  step.effects.save_trigger = true;
}

void cancel_unstarted(Step& step, Run& run) {
  end_attempt(step, run, {.state = RunState::cancelled, .message = "cancelled while it was queued"});
}

void retry_unknown_runs(Step& step) {
  OpenRuns& runs = step.job.runs;
  for (Run* run = nullptr; (run = runs.first(List::unknown_unparked)) != nullptr && step.spend();) {
    if (!will_retry_unknown(step.job, *run)) {
      runs.park(*run);
      continue;
    }
    run->message = fmt::format("the outcome of attempt {} is unknown: {}", run->attempt, run->message);
    ++run->unknown_retries;
    queue_next_attempt(*run, true);
    step.save(*run);
  }
}

void resume_attempts(Step& step) {
  if (step.daemon.has_other_nodes) sort_commands_by_node(step);
  for (const Run* const run : step.job.runs.all(List::with_slot)) {
    if (!run->dispatched()) continue;
    ++step.effects.attempts_begun;
    Run& resumed = step.effects.starts.emplace_back(*run);
    if (!run->is_command()) resumed.spec = with_present_credentials(*run->spec, *latest_spec(step.job, *run));
  }
}

void follow_new_pool(Step& step) {
  for (Run* const run : step.job.runs.all(List::with_slot)) {
    const RunSpec& latest = *latest_spec(step.job, *run);
    if (run->phase != Phase::awaiting_permit ||
        (latest.pool == run->spec->pool && latest.priority == run->spec->priority))
      continue;
    RunSpec spec = *run->spec;
    spec.pool = latest.pool;
    spec.priority = latest.priority;
    run->spec = std::make_shared<const RunSpec>(std::move(spec));
    step.save(*run);
    step.effects.starts.push_back(*run);
  }
}

bool may_have_begun_unseen(const Run& run, const std::string& files_id) {
  if (!run.is_command() || TC_PLANTED("lost-files-double-a-start")) return false;
  // Format 1 stored no id.
  return run.phase == Phase::running ||
         (run.phase == Phase::starting && !run.files_id.empty() && run.files_id != files_id);
}

void on_limit_reached(Step& step, const AttemptId& id, std::string limit, Phase phase) {
  Run* const run = find_dispatched(step.job.runs, id);
  if (run == nullptr || run->phase != phase || run->limit == limit) return;
  if (run->cancel_requested) return cancel_unstarted(step, *run);
  run->phase = Phase::awaiting_permit;
  run->limit = std::move(limit);
  step.save(*run);
}

void on_permit(Step& step, const AttemptId& id) {
  Run* const run = find_dispatched(step.job.runs, id);
  if (run != nullptr && run->phase == Phase::awaiting_permit) mark_starting(step, *run);
}

void on_started(Step& step, const AttemptId& id) {
  Run* const run = find_dispatched(step.job.runs, id);
  if (run == nullptr || run->phase == Phase::running) return;
  run->phase = Phase::running;
  run->started_at = step.now;
  step.save(*run);
  if (run->attempt == 1 && run->cause != Cause::fingerprint && step.job.tells_of(Occasion::start)) {
    step.raise(
        {.kind = Alert::Kind::run_started, .run = run->key, .message = fmt::format("Run {} started.", run->key)});
  }
}

void on_remote(Step& step, const AttemptId& id, Remote remote) {
  Run* const run = find_dispatched(step.job.runs, id);
  if (run == nullptr || run->remote == remote) return;
  run->remote = std::move(remote);
  step.save(*run);
}

void on_ended(Step& step, const AttemptId& id, const Outcome& outcome) {
  if (Run* const run = find_dispatched(step.job.runs, id)) end_attempt(step, *run, outcome);
}

void on_node_report(Step& step, const AttemptId& id, const std::optional<Outcome>& outcome) {
  Run* const run = step.job.runs.find(id.key);
  if (run == nullptr || run->attempt != id.attempt || !run->is_elsewhere) return;
  take_back(*run);
  if (outcome) return end_attempt(step, *run, *outcome);
  if (run->cancel_requested) return cancel_unstarted(step, *run);
  step.effects.releases.push_back(id);
  dispatch(step, *run);
}

}  // namespace tablecue
