#include "rules/lifecycle.h"

#include <algorithm>

#include "rules/check.h"
#include "rules/keys.h"
#include "rules/ranges.h"
#include "rules/references.h"
#include "rules/refusal.h"
#include "rules/text.h"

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
  if (!run.covered_by) return conflict("run {} has succeeded, so it cannot be {}", run.key, action);
  return conflict("run {} cannot be {}: the later run {} has covered its range", run.key, action, *run.covered_by);
}

// The definition that the next attempt gets.
const std::shared_ptr<const RunSpec>& latest_spec(const Job& job, const Run& run) {
  return job.spec ? job.spec->run : run.spec;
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

void close_folded(Step& step, const std::vector<Run*>& folded, const RunKey& into) {
  for (Run* const run : folded) {
    run->covered_by = into;
    run->spec.reset();
    step.save(*run);
    step.effects.save_trigger = true;
  }
}

Run new_run(Step& step, Cause cause, bool full) {
  Job& job = step.job;
  step.effects.save_trigger = true;
  return {.number = step.archive.next_sequence(),
          .job_id = job.record.id,
          .job = job.record.name,
          .cause = cause,
          .partition = job.trigger.partition,
          .tables = cut_ranges(job.trigger, full),
          .full = full,
          .spec = job.spec->run,
          .created_at = step.now.wall};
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
  run.holds_slot = false;
  run.retry_at.reset();
  alert_on_end(step, run);
  if (run.closed()) run.spec.reset();
  step.save(run);
  Trigger& trigger = step.job.trigger;
  trigger.last_ended = std::max(trigger.last_ended, std::optional(ended.instant));
  step.effects.save_trigger = true;
}

void drop_closed(Job& job) {
  std::erase_if(job.runs, [](const Run& run) { return run.closed(); });
  if (job.runs.empty()) job.runs.shrink_to_fit();  // Most jobs are idle most of the time, and a Run is large.
}

bool awaits_callback(const Run& run) {
  const auto* const http = std::get_if<HttpTarget>(&run.spec->target);
  return run.dispatched() && http != nullptr && http->wait_for_callback;
}

std::optional<RunKey> find_forced(const Step& step, const ForceRequest& request) {
  const Job& job = step.job;
  if (!request.named_by_token) {
    const auto same = std::ranges::find_if(job.runs, [&](const Run& run) {
      return run.cause == Cause::manual && run.unfinished() && !run.named_by_token && run.full == request.full;
    });
    return same == job.runs.end() ? std::nullopt : std::optional(same->key);
  }
  std::vector<std::string> names = job.record.former_names;
  names.push_back(job.record.name);
  for (const std::string& name : names) {
    RunKey key = forced_key(step.instance, name, job.trigger.partition, request.token);
    const auto run = step.archive.find_run(key);
    if (run && (name == job.record.name || run->job_id == job.record.id)) return key;
  }
  return std::nullopt;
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

std::size_t unfinished_runs(const Job& job) { return std::ranges::count_if(job.runs, &Run::unfinished); }

const Run* blocking_run(const Job& job) {
  const bool depends_on_past = job.spec && job.spec->depends_on_past;
  const auto found = std::ranges::find_if(job.runs, [&](const Run& run) {
    return run.state == RunState::unknown || (depends_on_past && !run.unfinished() && !run.closed() && !run.resolved);
  });
  return found == job.runs.end() ? nullptr : &*found;
}

void make_triggered_run(Step& step) {
  Run run = new_run(step, Cause::table_update, false);
  const auto folded = fold_failures(step.job, run);
  // New work meets an old key only when a sender reuses an id that was forgotten. It must not be lost to that.
  while (step.archive.find_run(run.key = triggered_key(step.instance, run))) ++run.revision;
  close_folded(step, folded, run.key);
  step.job.runs.push_back(std::move(run));
  advance_runs(step);
  TC_CHECK(step.job.runs.back().dispatched());
}

RunKey force_run(Step& step, const ForceRequest& request) {
  Job& job = step.job;
  if (auto existing = find_forced(step, request)) return *std::move(existing);
  if (!job.spec) throw Refusal(Refusal::Kind::not_found, fmt::format("job {} was removed", quote(job.record.name)));
  if (const Run* const blocker = blocking_run(job)) {
    throw conflict("job {} is blocked by the {} run {}. Retry or resolve that run first.", quote(job.record.name),
                   name_of(blocker->state), blocker->key);
  }
  if (unfinished_runs(job) >= max_unfinished_runs) {
    throw conflict("job {} has {} unfinished runs, which is the limit", quote(job.record.name), max_unfinished_runs);
  }
  Run run = new_run(step, Cause::manual, request.full);
  run.key = forced_key(step.instance, run.job, run.partition, request.token);
  run.named_by_token = request.named_by_token;
  step.save(run);
  return job.runs.emplace_back(std::move(run)).key;
}

void resume_attempts(Step& step) {
  for (const Run& run : step.job.runs) {
    if (run.dispatched()) step.effects.starts.push_back(run);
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
  if (!run->dispatched()) {
    end_attempt(step, *run, {.state = RunState::cancelled, .message = "cancelled while it was queued"});
  } else if (!std::exchange(run->cancel_requested, true)) {
    step.save(*run);
    step.effects.cancels.push_back(run->attempt_id());
  }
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
  const bool blocked = blocking_run(job) != nullptr;
  std::size_t taken = std::ranges::count_if(job.runs, &Run::holds_slot);
  for (Run& run : job.runs) {
    if (run.retry_at && *run.retry_at > step.now.instant) {
      step.wake_at(*run.retry_at);
    } else if (run.retry_at) {
      dispatch(step, run);
    } else if (run.unfinished() && !run.holds_slot && taken < slots(job) && (!blocked || run.attempt > 1)) {
      // A forced run takes over what failed while it waited. A retry keeps its range.
      if (run.attempt == 1) close_folded(step, fold_failures(job, run), run.key);
      ++taken;
      run.holds_slot = true;
      run.admitted_at = run.admitted_at.value_or(step.now.wall);
      dispatch(step, run);
    }
  }
  drop_closed(job);
}

void distrust(Step& step, const std::string& message) {
  step.job.record.paused = true;
  step.effects.save_record = true;
  for (Run& run : step.job.runs) {
    if (run.unfinished()) end_attempt(step, run, {.state = RunState::unknown, .message = message});
  }
}

}  // namespace tablecue
