#include "rules/run/lifecycle.h"

#include <algorithm>

#include "base/check.h"
#include "base/refusal.h"
#include "rules/partition/firing.h"
#include "rules/run/keys.h"
#include "rules/run/ranges.h"
#include "rules/run/references.h"

namespace tablecue {
namespace {

constexpr std::uint32_t max_unknown_retries = 3;

template <class... Arguments>
Refusal conflict(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Refusal::Kind::conflict, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

Run* find_open(Job& job, const RunKey& key) {
  const auto found = std::ranges::find(job.runs, key, &Run::key);
  return found == job.runs.end() ? nullptr : &*found;
}

Run* find_under_way(Job& job, const AttemptId& id) {
  Run* const run = find_open(job, id.key);
  return run != nullptr && run->attempt == id.attempt && run->dispatched() ? run : nullptr;
}

Refusal closed_to(std::string_view action, const Run& run) {
  if (run.state == RunState::succeeded) return conflict("run {} has succeeded, so it cannot be {}", run.key, action);
  if (!run.covered_by)
    return conflict("run {} cannot be {}: nothing is owed for it. Force a new run.", run.key, action);
  return conflict("run {} cannot be {}: the later run {} has covered its range", run.key, action, *run.covered_by);
}

// The definition that the next attempt gets.
const std::shared_ptr<const RunSpec>& latest_spec(const Job& job, const Run& run) {
  return job.spec && run.cause != Cause::fingerprint ? job.spec->run : run.spec;
}

bool will_retry_unknown(const Job& job, const Run& run) {
  return run.state == RunState::unknown && latest_spec(job, run)->idempotent && !run.cancel_requested &&
         run.unknown_retries < max_unknown_retries;
}

void dispatch(Step& step, Run& run) {
  run.retry_at.reset();
  run.spec = latest_spec(step.job, run);
  run.parameters.clear();
  for (const auto& [name, text] : run.spec->parameters) {
    run.parameters[name] = expand_references(text, run, Landing::plain);
  }
  step.save(run);
  step.effects.starts.push_back(run);
}

void queue_next_attempt(Run& run, bool same_token) {
  run.state = RunState::queued;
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
  if (run.cause == Cause::fingerprint) return;
  if (run.state == RunState::succeeded && step.job.tells_of(Occasion::success)) {
    step.raise(
        {.kind = Alert::Kind::run_succeeded, .run = run.key, .message = fmt::format("Run {} succeeded.", run.key)});
  } else if (run.state == RunState::failed) {
    step.raise(
        {.kind = Alert::Kind::run_failed, .run = run.key, .message = fmt::format("Run {} failed{}", run.key, reason)});
  } else if (run.state == RunState::unknown && !will_retry_unknown(step.job, run)) {
    step.raise({.kind = Alert::Kind::run_unknown,
                .run = run.key,
                .message = fmt::format("The outcome of run {} is unknown{}", run.key, reason)});
  }
}

Moment end_time(const Run& run, const Outcome& outcome, Moment now) {
  if (!outcome.ended_at) return now;
  const Instant earliest = run.started_at ? run.started_at->instant : Instant{};
  return {std::min(std::max(now.instant - (now.wall - *outcome.ended_at), earliest), now.instant), *outcome.ended_at};
}

void end_attempt(Step& step, Run& run, const Outcome& outcome) {
  if (run.dispatched()) step.effects.releases.push_back(run.attempt_id());
  const Moment ended = end_time(run, outcome, step.now);
  const RunSpec& spec = *latest_spec(step.job, run);
  const bool retries_left = spec.max_retries < 0 || run.retries < spec.max_retries;
  if (outcome.state == RunState::failed && run.dispatched() && retries_left && !run.cancel_requested) {
    run.message = fmt::format("attempt {} failed: {}", run.attempt, outcome.message);
    ++run.retries;
    queue_next_attempt(run, false);
    run.retry_at = ended.instant + spec.retry_interval;
    step.save(run);
    return;
  }
  run.state = outcome.state;
  run.message = outcome.message;
  run.exit_code = outcome.exit_code;
  run.remote.trouble.clear();
  run.ended_at = ended;
  run.holds_slot = run.held = false;
  run.retry_at.reset();
  alert_on_end(step, run);
  if (run.closed()) run.spec.reset();
  step.save(run);
  Trigger& trigger = step.job.trigger;
  trigger.last_ended = std::max(trigger.last_ended, std::optional(ended.instant));
  if (run.state == RunState::succeeded && !run.is_repeat && trigger.expectation.since)
    trigger.expectation.since = ended.instant;
  step.effects.save_trigger = true;
}

bool awaits_callback(const Run& run) {
  const auto* const http = std::get_if<HttpTarget>(&run.spec->target);
  return run.dispatched() && http != nullptr && http->wait_for_callback;
}

const Run* find_blocker(const Job& job, bool counts_failed_partitions) {
  const bool depends_on_past = job.spec && job.spec->depends_on_past;
  const auto found = std::ranges::find_if(job.runs, [&](const Run& run) {
    if (run.state == RunState::unknown) return !run.closed();
    return depends_on_past && is_owed(run) && !run.resolved && (counts_failed_partitions || !run.partition);
  });
  return found == job.runs.end() ? nullptr : &*found;
}

// An attempt keeps its definition, but the engine may no longer take the credentials that it began with.
std::shared_ptr<const RunSpec> with_present_credentials(RunSpec spec, const RunSpec& present) {
  auto& engine = std::get<EngineTarget>(spec.target);
  const auto* const now = std::get_if<EngineTarget>(&present.target);
  if (now != nullptr && now->kind == engine.kind && now->url == engine.url) {
    for (const char* const key :
         {"token", "token_file", "username", "password", "client_id", "client_secret", "ca_file"}) {
      engine.settings.erase(key);
      if (now->settings.contains(key)) engine.settings[key] = now->settings.at(key);
    }
  }
  return std::make_shared<const RunSpec>(std::move(spec));
}

void cancel_unfinished(Step& step, Run& run) {
  if (!run.dispatched()) {
    end_attempt(step, run, {.state = RunState::cancelled, .message = "cancelled while it was queued"});
  } else if (!std::exchange(run.cancel_requested, true)) {
    step.save(run);
    step.effects.cancels.push_back(run.attempt_id());
  }
}

}  // namespace

Run stored_run(const Step& step, const RunKey& key) {
  auto run = step.archive.find_run(key);
  if (!run) throw Refusal(Refusal::Kind::not_found, fmt::format("there is no run {}", key));
  return *std::move(run);
}

std::size_t slots(const Job& job) {
  // A run that depends on the one before cannot start beside it.
  return job.spec && !job.spec->depends_on_past ? job.spec->max_concurrent_runs : 1;
}

std::size_t taken_slots(const Job& job) { return std::ranges::count_if(job.runs, &Run::holds_slot); }

std::size_t unfinished_runs(const Job& job) { return std::ranges::count_if(job.runs, &Run::unfinished); }

bool is_owed(const Run& run) {
  return (run.state == RunState::failed || run.state == RunState::cancelled) && !run.closed();
}

const Run* blocking_run(const Job& job) { return find_blocker(job, true); }

const Run* halting_run(const Job& job) { return find_blocker(job, false); }

void make_triggered_run(Step& step) {
  Run run = new_run(step, Cause::table_update);
  run.tables = cut_ranges(step.job.trigger, false);
  step.effects.save_trigger = true;
  const auto folded = fold_failures(step.job, run);
  give_triggered_key(step, run);
  for (Run* const owed : folded) cover_run(step, *owed, run.key);
  step.job.runs.push_back(std::move(run));
  advance_runs(step);
  TC_CHECK(step.job.runs.back().dispatched());
}

Run new_run(Step& step, Cause cause) {
  const Job& job = step.job;
  return {.number = step.archive.next_sequence(),
          .job_id = job.record.id,
          .job = job.record.name,
          .cause = cause,
          .spec = job.spec->run,
          .created_at = step.now.wall};
}

// New work meets an old key only when a sender reuses an id that was forgotten. It must not be lost to that.
void give_triggered_key(const Step& step, Run& run) {
  while (step.archive.find_run(run.key = triggered_key(step.instance, run))) ++run.revision;
}

void cover_run(Step& step, Run& owed, const RunKey& later) {
  owed.covered_by = later;
  owed.spec.reset();
  step.save(owed);
  step.effects.save_trigger = true;
}

void admit_run(Step& step, Run& run) {
  run.holds_slot = true;
  run.admitted_at = run.admitted_at.value_or(step.now.wall);
  dispatch(step, run);
}

void drop_closed(Job& job) {
  std::erase_if(job.runs, [](const Run& run) { return run.closed(); });
  if (job.runs.empty()) job.runs.shrink_to_fit();  // Most jobs are idle most of the time, and a Run is large.
}

void resume_attempts(Step& step) {
  for (const Run& run : step.job.runs) {
    if (!run.dispatched()) continue;
    Run& resumed = step.effects.starts.emplace_back(run);
    if (!std::holds_alternative<EngineTarget>(run.spec->target)) continue;
    // The engine may have been asked, though no word of that was stored.
    if (!resumed.started_at) resumed.started_at = Moment{step.now.instant - Duration(1), step.now.wall};
    resumed.spec = with_present_credentials(*run.spec, *latest_spec(step.job, run));
  }
}

void on_started(Step& step, const AttemptId& id) {
  Run* const run = find_under_way(step.job, id);
  if (run == nullptr || run->state == RunState::running) return;
  run->state = RunState::running;
  run->started_at = step.now;
  step.save(*run);
  if (run->attempt == 1 && run->cause != Cause::fingerprint && step.job.tells_of(Occasion::start)) {
    step.raise(
        {.kind = Alert::Kind::run_started, .run = run->key, .message = fmt::format("Run {} started.", run->key)});
  }
}

void on_remote(Step& step, const AttemptId& id, Remote remote) {
  Run* const run = find_under_way(step.job, id);
  if (run == nullptr || run->remote == remote) return;
  run->remote = std::move(remote);
  step.save(*run);
}

void on_ended(Step& step, const AttemptId& id, const Outcome& outcome) {
  Run* const run = find_under_way(step.job, id);
  if (run == nullptr) return;
  end_attempt(step, *run, outcome);
  drop_closed(step.job);
}

void retry_run(Step& step, const RunKey& key) {
  Run* const run = find_open(step.job, key);
  if (run == nullptr) throw closed_to("retried", stored_run(step, key));
  if (run->unfinished()) throw conflict("run {} is still {}", key, name_of(run->state));
  queue_next_attempt(*run, false);
  run->retries = run->unknown_retries = 0;
  run->message.clear();
  step.save(*run);
}

void cancel_run(Step& step, const RunKey& key) {
  Run* const run = find_open(step.job, key);
  if (run == nullptr || !run->unfinished()) {
    const RunState state = run != nullptr ? run->state : stored_run(step, key).state;
    if (state == RunState::cancelled) return;
    throw conflict("run {} has already ended as {}", key, name_of(state));
  }
  cancel_unfinished(step, *run);
  drop_closed(step.job);
}

void cancel_runs(Step& step, const std::function<bool(const Run&)>& is_meant) {
  for (Run& run : step.job.runs) {
    const bool stood_in_line = run.state == RunState::unknown && run.partition && !run.admitted_at;
    if ((run.unfinished() || stood_in_line) && is_meant(run)) cancel_unfinished(step, run);
  }
  drop_closed(step.job);
}

void resolve_run(Step& step, const RunKey& key, const Ruling& ruling) {
  const RunState state = ruling.state;
  TC_CHECK(state == RunState::succeeded || state == RunState::failed);
  Run* const run = find_open(step.job, key);
  if (run == nullptr) {
    const Run closed = stored_run(step, key);
    if (closed.state == state) return;  // The same ruling, sent again.
    throw closed_to("resolved", closed);
  }
  const std::string reason = ruling.message.empty() ? fmt::format("resolved as {}", name_of(state)) : ruling.message;
  if (awaits_callback(*run) || (ruling.by_target && run->state == RunState::unknown)) {
    end_attempt(step, *run, {.state = state, .message = reason});
  } else if (run->unfinished()) {
    throw conflict("run {} is {} and waits for no callback. Cancel it, or let it end.", key, name_of(run->state));
  } else if (!ruling.by_target) {
    run->state = state;
    run->resolved = true;
    run->message = reason;
    if (run->closed()) run->spec.reset();
    step.save(*run);
  } else if (run->state != state) {
    throw conflict("run {} has already ended as {}", key, name_of(run->state));
  }
  drop_closed(step.job);
}

void advance_runs(Step& step) {
  Job& job = step.job;
  for (Run& run : job.runs) {
    if (job.paused() || !will_retry_unknown(job, run)) continue;
    run.message = fmt::format("the outcome of attempt {} is unknown: {}", run.attempt, run.message);
    ++run.unknown_retries;
    queue_next_attempt(run, true);
    step.save(run);
  }
  const bool blocked = halting_run(job) != nullptr;
  std::size_t taken = taken_slots(job);
  for (Run& run : job.runs) {
    if (run.retry_at && *run.retry_at > step.now.instant) {
      step.wake_at(*run.retry_at);
    } else if (run.retry_at) {
      dispatch(step, run);
    } else if (run.unfinished() && !run.holds_slot && taken < slots(job) && (!blocked || run.attempt > 1)) {
      const bool is_in_line = run.partition && !run.admitted_at && !run.is_repeat;
      if (is_in_line && (job.partition_by() != nullptr || !take_leftover_turn(step, run))) continue;
      // A forced run takes over what failed while it waited. A retry keeps its range.
      if (run.attempt == 1 && !run.is_repeat && !run.partition) {
        for (Run* const owed : fold_failures(job, run)) cover_run(step, *owed, run.key);
      }
      ++taken;
      admit_run(step, run);
    }
  }
  drop_closed(job);
}

void pause_after_restore(Step& step, const std::string& message) {
  step.job.record.paused = true;
  step.effects.save_record = true;
  for (Run& run : step.job.runs) {
    if (run.unfinished()) end_attempt(step, run, {.state = RunState::unknown, .message = message});
  }
}

}  // namespace tablecue
