#include "rules/run/lifecycle.h"

#include <fmt/format.h>

#include "base/check.h"
#include "base/refusal.h"
#include "base/seams.h"
#include "rules/chain/origins.h"
#include "rules/definition/present_access.h"
#include "rules/partition/firing.h"
#include "rules/run/keys.h"
#include "rules/run/ranges.h"
#include "rules/run/references.h"
#include "rules/trigger/deadlines.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

using List = OpenRuns::List;

constexpr std::uint32_t max_unknown_retries = 3;

template <class... Arguments>
Refusal conflict(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Refusal::Kind::conflict, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

Run* find_dispatched(const OpenRuns& runs, const AttemptId& id) {
  Run* const run = runs.find(id.key);
  return run != nullptr && run->attempt == id.attempt && run->dispatched() ? run : nullptr;
}

Run* older(Run* one, Run* other) {
  return one == nullptr || (other != nullptr && other->number < one->number) ? other : one;
}

Refusal closed_to(std::string_view action, const Run& run) {
  if (run.phase == Phase::succeeded) return conflict("run {} has succeeded, so it cannot be {}", run.key, action);
  if (run.phase == Phase::skipped) return conflict("run {} was skipped, so it cannot be {}", run.key, action);
  if (!run.covered_by)
    return conflict("run {} cannot be {}: it leaves no work undone. Force a new run.", run.key, action);
  return conflict("run {} cannot be {}: the later run {} has covered its range", run.key, action, *run.covered_by);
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

Moment end_time(const Run& run, const Outcome& outcome, Moment now) {
  if (!outcome.ended_at) return now;
  const Instant earliest = run.started_at ? run.started_at->instant : Instant{};
  return {std::min(std::max(now.instant - (now.wall - *outcome.ended_at), earliest), now.instant), *outcome.ended_at};
}

// Whatever an operator or the other node says of such a run frees its slot in the pool, and the permit that is
// reserved for it if its files are here.
void release_if_elsewhere(Step& step, Run& run) {
  if (std::exchange(run.is_elsewhere, false)) step.effects.releases.push_back(run.attempt_id());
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

bool awaits_callback(const Run& run) {
  const auto* const http = std::get_if<HttpTarget>(&run.spec->target);
  return run.dispatched() && http != nullptr && http->wait_for_callback;
}

std::shared_ptr<const RunSpec> with_present_credentials(RunSpec spec, const RunSpec& present) {
  take_present_access(spec.target, present.target);
  return std::make_shared<const RunSpec>(std::move(spec));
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

// A command on another node may still run, so it counts against its job's slots as it does against its pool's.
bool has_slot_beside_foreign_commands(const Job& job) {
  const std::size_t foreign = std::ranges::count_if(job.runs.all(List::unknown), &Run::is_elsewhere);
  return job.runs.count(List::with_slot) + foreign < job.slots() || TC_PLANTED("retry-overlaps-foreign-command");
}

// While the job is halted, only a retry. A job with partitions starts those in line itself.
Run* next_for_a_slot(const Job& job) {
  Run* const retry = job.runs.first(List::retried);
  if (halting_run(job) != nullptr) return retry != nullptr && has_slot_beside_foreign_commands(job) ? retry : nullptr;
  Run* const next = older(retry, job.runs.first(List::forced));
  return job.partition_by() != nullptr ? next : older(next, job.runs.first(List::in_line));
}

}  // namespace

Run latest_run(const Step& step, const RunKey& key) {
  const auto saved = step.effects.save_runs.find(key);
  auto run = saved != step.effects.save_runs.end() ? saved->second : step.archive.find_run(key);
  if (!run) throw Refusal(Refusal::Kind::not_found, fmt::format("there is no run {}", key));
  if (run->shares_ranges()) run->tables = step.archive.ranges_of_backfill(run->backfill);
  return *std::move(run);
}

const Run* blocking_run(const Job& job) {
  return older(job.runs.first(List::unknown), job.depends_on_past() ? job.runs.first(List::unresolved) : nullptr);
}

const Run* halting_run(const Job& job) {
  return older(job.runs.first(List::unknown), job.depends_on_past() ? job.runs.first(List::unresolved_whole) : nullptr);
}

bool may_fire(const Job& job) {
  return !job.paused() && !job.inputs.is_failing() && halting_run(job) == nullptr &&
         job.runs.count(List::unfinished) - job.runs.count(List::past_ticks) < job.slots();
}

void make_triggered_run(Step& step) {
  Run run = new_run(step, Cause::table_update);
  if (take_ticks(step, run, true)) run.cause = Cause::schedule;
  if (take_deadline(step, run)) run.cause = Cause::deadline;
  give_origin(run, origin_of_changes(step));
  run.tables = next_ranges(step.job.inputs, false);
  move_cursors(step, false);
  const auto folded = fold_failures(step, run);
  if (run.is_derived() && (run.cause != Cause::table_update || !folded.empty())) run.origin.has_live_work = true;
  give_triggered_key(step, run);
  for (Run* const earlier : folded) cover_run(step, *earlier, run);
  admit_run(step, step.add(std::move(run)));
}

Run new_run(Step& step, Cause cause) {
  const Job& job = step.job;
  return {.number = step.archive.next_sequence(),
          .job_id = job.record.id,
          .job = job.record.name,
          .cause = cause,
          .tick_zone = tick_zone_of(job),
          .spec = job.spec ? job.spec->run : nullptr,
          .created_at = step.now.wall};
}

// New work meets an old key only when a sender reuses an id that was forgotten. It must not be lost to that.
void give_triggered_key(const Step& step, Run& run) {
  while (step.archive.find_run(run.key = triggered_key(step.daemon.instance, run))) ++run.revision;
}

void cover_run(Step& step, Run& earlier, Run& later) {
  later.follows_failure = later.follows_failure || earlier.follows_failure || earlier.phase == Phase::failed;
  earlier.covered_by = later.key;
  earlier.spec.reset();
  step.save(earlier);
}

void add_skipped_run(Step& step, Run run, std::string message) {
  run.phase = Phase::skipped;
  run.message = std::move(message);
  run.ended_at = step.now;
  run.spec.reset();
  step.add(std::move(run));
}

void admit_run(Step& step, Run& run) {
  if (!run.admitted_at) note_start_for_deadline(step, run);
  run.admitted_at = run.admitted_at.value_or(step.now.wall);
  run.missing.clear();
  dispatch(step, run);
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

void advance_runs(Step& step) {
  Job& job = step.job;
  if (!job.paused()) retry_unknown_runs(step);
  while (job.runs.first_time().value_or(Instant::max()) <= step.now.instant) {
    Run& run = *job.runs.first(List::timed);
    run.phase == Phase::awaiting_retry ? dispatch(step, run) : job.runs.update(run);
  }
  for (Run* run = nullptr; job.has_free_slot() && (run = next_for_a_slot(job)) != nullptr;) {
    if (run->is_in_line() && !take_leftover_turn(step, *run)) {
      job.runs.park(*run);
      continue;
    }
    // A forced run takes over what failed while it waited. A retry keeps its range.
    if (run->attempt == 1 && !run->is_repeat && !run->partition) {
      for (Run* const earlier : fold_failures(step, *run)) cover_run(step, *earlier, *run);
    }
    admit_run(step, *run);
  }
}

void start_past_ticks(Step& step) {
  Job& job = step.job;
  for (Run* run = nullptr;
       job.has_free_slot() && halting_run(job) == nullptr && (run = job.runs.first(List::past_ticks)) != nullptr;) {
    if (job.inputs.is_failing() && !run->ignores_missing) return;
    run->tables = step.archive.ranges_of_backfill(run->backfill);
    for (Run* const earlier : job.runs.of_past_tick(*run->scheduled_at)) {
      if (earlier->uncovered()) cover_run(step, *earlier, *run);
    }
    admit_run(step, *run);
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
