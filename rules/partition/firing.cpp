#include "rules/partition/firing.h"

#include "base/seams.h"
#include "rules/chain/chain.h"
#include "rules/chain/origins.h"
#include "rules/run/lifecycle.h"
#include "rules/run/ranges.h"
#include "rules/trigger/deadlines.h"
#include "rules/trigger/engine.h"
#include "rules/trigger/problems.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

using List = OpenRuns::List;

// Added to the turn of a partition that yields, which puts it behind all live ones.
constexpr Duration yielding = std::chrono::years(100);

// Gives the run its revision, after it has its ranges.
void number_run(const Step& step, const PartitionState& state, Run& run) {
  run.revision = state.revision + 1;
  if (run.key.value.empty()) give_triggered_key(step, run);
}

// Makes the run its partition's newest, and has it take over from those that failed.
void begin_revision(Step& step, PartitionState& state, Run& run) {
  state.revision = run.revision;
  state.run = run.key;
  state.run_state = RunState::queued;
  state.stands_in_for_changes = run.cause == Cause::backfill && state.ready && !state.yields();
  if (run.cause == Cause::backfill) {
    run.origin.merge(state.origin);
    run.origin.has_live_work = state.stands_in_for_changes;
  }
  for (Run* const earlier : step.job.runs.all(List::of_partition, *run.partition)) {
    if (!earlier->uncovered()) continue;
    for (const TableName& table : earlier->updated_tables()) {
      if (run.tables.contains(table)) run.tables.edit().at(table).updated = true;
    }
    cover_run(step, *earlier, run);
  }
}

void drop_held_changes(Step& step, PartitionState& state) {
  for (auto& [table, slice] : state.slices) {
    if (slice.held_from) change_slice(step, state, table).drop_work();
  }
}

class Firing {
 public:
  Firing(Step& step, Views views) : step_(step), views_(views) {}

  void settle() {
    note_partition_runs(step_);
    const bool may_fire = !job_.paused() && !job_.inputs.is_failing();
    // Forced runs that gave way to a change must not wait for it now.
    if (std::exchange(partitions_.may_fire, may_fire) && !may_fire) job_.runs.unpark_all();
    const bool has_recovered =
        std::exchange(partitions_.was_failing, job_.inputs.is_failing()) && !partitions_.was_failing;
    if (std::exchange(partitions_.has_new_shared, false) || has_recovered) {
      rejudge_all(partitions_);
      for (const Run* const run : job_.runs.all(List::held)) rejudge(job_, *run->partition);
    }
    while (judge_all() && halting_run(job_) == nullptr) {
      if (order_.unblock_series()) continue;
      if (may_fire) start_due();
      if (partitions_.unjudged.empty() && step_.effects.needs != Views::complete) start_forced();
      if (partitions_.unjudged.empty()) break;
    }
    if (may_fire && lacks_slot_for_live_work()) hurry_runs();
    if (!partitions_.timers.empty()) step_.wake_at(partitions_.timers.begin()->first);
  }

 private:
  // False if the step ends first.
  bool judge_all() {
    auto& from = partitions_.unjudged_from;
    while (true) {
      const auto& timers = partitions_.timers;
      const auto next = from ? partitions_.loaded.lower_bound(*from) : partitions_.loaded.end();
      if (next == partitions_.loaded.end()) from.reset();
      const bool is_time_up = !timers.empty() && timers.begin()->first <= now_.instant;
      if (!from && !is_time_up && partitions_.unjudged.empty()) return !step_.effects.has_more;
      if (!step_.spend()) return false;
      const std::string name = from ? next->first : is_time_up ? timers.begin()->second : *partitions_.unjudged.begin();
      if (from) from = name + '\0';
      judge(name);
    }
  }

  void unlist(const std::string& name) {
    if (const auto listed = partitions_.listed_at.extract(name)) {
      partitions_.timers.erase({listed.mapped(), name});
      partitions_.due.erase({listed.mapped(), name});
    }
    partitions_.ready.erase(name);
    partitions_.corrections.erase(name);
    partitions_.behind.erase(name);
    partitions_.forced_behind.erase(name);
    partitions_.coming_of_backfills.erase(name);
    if (!job_.depends_on_past() || !job_.has_dimensions()) return;
    const std::pair place(series_of(spec_, name), name);
    for (auto* const line : {&partitions_.series_corrections, &partitions_.series_behind, &partitions_.series_blocked})
      line->erase(place);
  }

  // Puts the partition on the list where it belongs: under a timer, due, or on none while it waits for word.
  void judge(const std::string& name) {
    partitions_.unjudged.erase(name);
    unlist(name);
    job_.runs.unpark(name);
    const std::vector<Run*> runs = job_.runs.all(List::of_partition, name);
    const auto found = partitions_.loaded.find(name);
    const auto held = std::ranges::find(runs, Phase::held, &Run::phase);
    if (found == partitions_.loaded.end() && held == runs.end()) return;
    PartitionState& state = read_partition(step_, held == runs.end() ? found->second.partition : partition_of(**held));
    if (state.is_open()) review_slices(step_, state);
    if (std::exchange(state.review, partitions_.review) != partitions_.review) drop_void_changes(state);
    for (Run* const run : runs) {
      if (run->phase == Phase::held && hold_for_inputs(step_, state, *run)) step_.save(*run);
    }
    const bool yielded = state.yields();
    state.origin = without_cancelled(step_, std::move(state.origin));
    if (yielded && state.origin.claimants.empty()) {
      call_off(state);
    } else if (is_skipped(state)) {
      close_partition(job_, state);
      note_skipped(step_, state,
                   state.revision == 0       ? SkipCause::start
                   : spec_.ignores_late_data ? SkipCause::ignored_late_data
                                             : SkipCause::late_data_within);
    }
    const Evaluation result = tablecue::judge(step_, &state);
    if (state.ready && job_.depends_on_past()) {
      partitions_.ready.insert(name);
      if (state.revision > 0 && state.partition.series.empty()) partitions_.corrections.insert(name);
      if (state.revision > 0 && !state.partition.series.empty())
        partitions_.series_corrections.emplace(state.partition.series, name);
    }
    if (!state.origin.claimants.empty() && (state.ready || result.wake)) partitions_.coming_of_backfills.insert(name);
    if (result.holds) {
      // The longest wait goes first, so that a partition that keeps changing starves no other.
      const bool goes_by_name = job_.depends_on_past() && state.partition.series.empty();
      const Instant turn = goes_by_name ? Instant{} : *state.ready + (state.yields() ? yielding : Duration{});
      partitions_.due.emplace(partitions_.listed_at[name] = turn, name);
    } else if (result.wake) {
      partitions_.timers.emplace(partitions_.listed_at[name] = *result.wake, name);
    }
  }

  // The backfill that changed its input is cancelled.
  void call_off(PartitionState& state) {
    drop_held_changes(step_, state);
    close_partition(job_, state);
    note_skipped(step_, state, SkipCause::cancelled_backfill);
    note_unprocessed(step_,
                     fmt::format("A backfill upstream was cancelled after it had changed the input of partitions "
                                 "such as {}. `tablecue partitions` shows their skipped changes.",
                                 state.partition.name));
  }

  // A change ends with its table's life, as does a readiness that it gave, or when the table leaves the job.
  void drop_void_changes(PartitionState& state) {
    state.totals = {};
    for (auto& [table, slice] : state.slices) {
      const Input& input = job_.inputs.items[table];
      if (slice.has_work() && slice.life != input.view.position.life && input.view.continues(slice.life))
        change_slice(step_, state, table).life = input.view.position.life;
      if (input.in_use() && slice.life != input.view.position.life) {
        change_slice(step_, state, table) = {.life = input.view.position.life};
        state.forget_readiness();
        forget_wait(job_, state.partition.name);
      } else if (slice.has_work() && !input.watched) {
        change_slice(step_, state, table).drop_work();
      } else if (slice.held_from && !input.gated) {
        change_slice(step_, state, table).drop_work();
        slice.is_pending = true;
      } else if (slice.is_pending && input.gated && !slice.held_from &&
                 (slice.passed < slice.record || slice.passed == Sequence{})) {
        // The change is older than the gate.
        change_slice(step_, state, table).drop_work();
        slice.held_from = slice.record;
        state.forget_readiness();
      }
      state.totals.add(slice);
    }
    if (state.has_tick && !job_.has_schedule()) change_partition(step_, state.partition).has_tick = false;
    if (state.overdue && !job_.spec->deadline) change_partition(step_, state.partition).overdue.reset();
    if (!state.pending_since || state.needs_run ||
        std::ranges::any_of(state.slices, [](const auto& item) { return item.second.has_work(); }))
      return;
    state.pending_since.reset();
    state.origin = {};
    state.forget_readiness();
    save_partition(job_, state);
    if (state.partition.window) rejudge(job_, partition_beside(spec_, state.partition, 1).name);
  }

  bool is_skipped(const PartitionState& state) const {
    const auto& window = state.partition.window;
    if (!state.totals.last_pending || !state.pending_since || state.needs_run || state.has_tick ||
        !state.unfinished.empty())
      return false;
    if (state.revision == 0) return window && spec_.start && window->start < *spec_.start;
    if (state.run_state != RunState::succeeded || std::ranges::any_of(state.origin.claimants, &Claimant::reaches_down))
      return false;
    if (spec_.ignores_late_data || spec_.late_data_within == Duration::zero()) return spec_.ignores_late_data;
    // A value that is no date has no end but that of its last run.
    const WallTime end = window ? window->end : now_.wall_at(state.last_ended.value_or(now_.instant));
    return *state.pending_since > end + spec_.late_data_within;
  }

  void start_due() {
    while (job_.has_free_slot() && !partitions_.due.empty()) {
      auto turn = partitions_.due.begin();
      if (const Partition& first = partitions_.loaded.at(turn->second).partition;
          first.series.empty() && order_.follows_unfinished_correction(first)) {
        turn = partitions_.due.find({turn->first, order_.way_past(first).value_or("")});
        if (turn == partitions_.due.end()) return;
      }
      if (!step_.spend()) return;
      PartitionState& state = read_partition(step_, partitions_.loaded.at(turn->second).partition);
      const bool is_behind = !state.is_running() && order_.past_of(state) != Past::done;
      if (is_behind) order_.put_behind(partitions_.behind, state.partition);
      if (state.is_running() || is_behind || order_.is_held_in_series(state.partition)) {
        partitions_.due.erase(turn);  // The end of what it waits for has it judged again.
      } else if (!start(state, run_in_line(job_, state.partition.name))) {
        return;
      }
    }
  }

  bool lacks_slot_for_live_work() const {
    if (job_.has_free_slot() || partitions_.due.empty()) return false;
    const auto first = partitions_.loaded.find(partitions_.due.begin()->second);
    return first != partitions_.loaded.end() && !first->second.yields();
  }

  // Otherwise the live work would wait, with them, for every other job's backfill in the pool.
  void hurry_runs() {
    for (Run* const run : job_.runs.all(List::yielding)) {
      run->holds_up_live_work = true;
      step_.save(*run);
      const auto same = std::ranges::find(step_.effects.starts, run->key, &Run::key);
      same != step_.effects.starts.end() ? void(*same = *run) : step_.effects.starts.push_back(*run);
    }
  }

  void start_forced() {
    const List line = job_.depends_on_past() ? List::in_line_by_name : List::in_line;
    for (Run* run = nullptr; job_.has_free_slot() && (run = job_.runs.first(line)) != nullptr;) {
      if (const Partition first = partition_of(*run);
          first.series.empty() && order_.follows_unfinished_correction(first)) {
        run = job_.runs.first(line, order_.way_past(first).value_or(""));
        if (run == nullptr) return;
      }
      if (!step_.spend()) return;
      PartitionState& state = read_partition(step_, partition_of(*run));
      if (may_start(*run, state) && !start(state, run)) return;
    }
  }

  // Otherwise it takes the run out of the line, until its partition is judged again.
  bool may_start(Run& run, PartitionState& state) {
    // A restore has ended the wait of this run, which was then retried; or a table has gone since it was queued.
    if ((run.attempt > 1 || job_.inputs.is_failing()) && !run.ignores_missing && hold_for_inputs(step_, state, run)) {
      step_.save(run);
      return false;
    }
    const auto park = [&](std::optional<Instant> until = {}) {
      job_.runs.park(run, until);
      return false;
    };
    if (const auto complete = complete_at(spec_, state.partition.window);
        !run.ignores_missing && complete > now_.wall) {
      return park(now_.instant + std::min(*complete - now_.wall, longest_sleep));
    }
    if (state.is_running() && !TC_PLANTED("partition-runs-beside-itself")) return park();
    // A change that is about to fire takes this run's place in line, so that the partition runs once.
    if (!run.ignores_missing && is_on_its_way(job_, state)) return park();
    const Past past = order_.past_of(state);
    if (past == Past::missing && !run.ignores_missing) order_.put_behind(partitions_.forced_behind, state.partition);
    const bool is_next = past == Past::done || (past == Past::missing && run.ignores_missing);
    return (is_next && !order_.is_held_in_series(state.partition)) || park();
  }

  // Starts `forced`, or else a new run. False if that must wait for complete views.
  bool start(PartitionState& state, Run* forced) {
    if (!step_.has(views_, Views::complete)) return false;
    step_.budget -= std::ssize(job_.inputs.items);
    Run made;
    if (forced == nullptr) {
      made = new_run(step_, state.overdue         ? Cause::deadline
                            : state.has_tick      ? Cause::schedule
                            : state.revision == 0 ? Cause::table_update
                                                  : Cause::late_data);
      made.partition = state.partition.name;
      give_origin(made, {state.origin.claimants, !state.yields()});
    }
    Run* run = forced != nullptr ? forced : &made;
    run->window = state.partition.window;
    if (run->window) note_first_window(step_, *run->window);  // It may run for allow_empty alone.
    run->series = state.partition.series;
    run->scheduled_at = tick_of_partition(job_, state.partition);
    // The ranges end at what the gates have passed by now, so the changes that it takes must too.
    if (!job_.spec->trigger.special->gates.empty()) review_slices(step_, state);
    run->due_at = state.overdue;
    if (job_.spec->deadline && (state.overdue || state.revision > 0)) run->absent_tables = absent_tables(job_, &state);
    run->tables = whole_ranges(step_, &state, forced != nullptr);
    run->message.clear();
    number_run(step_, state, *run);
    if (forced == nullptr) state.unfinished.push_back((run = &step_.add(std::move(made)))->key);
    begin_revision(step_, state, *run);
    admit_run(step_, *run);
    close_partition(job_, state);
    state.last_fired = now_.instant;
    unlist(state.partition.name);
    forget_wait(job_, state.partition.name);
    return true;
  }

  Step& step_;
  Views views_;
  Job& job_{step_.job};
  Partitions& partitions_{*job_.partitions};
  const PartitionSpec& spec_{*job_.partition_by()};
  Moment now_{step_.now};
  PartitionOrder order_{step_};
};

// Under depends_on_past, the next partition may have waited for this one, or have been built on its old result.
void pass_on(Step& step, const PartitionState& state, const Run& run, bool has_new_result) {
  const PartitionSpec* const spec = step.job.partition_by();
  if (spec == nullptr || !step.job.depends_on_past() || !state.partition.window) return;
  const PartitionState& next = read_partition(step, partition_beside(*spec, state.partition, 1));
  rejudge(step.job, next.partition.name);
  if (!has_new_result || next.revision == 0 || TC_PLANTED("correction-not-carried-forward")) return;
  PartitionState& corrected = change_partition(step, next.partition);
  corrected.needs_run = true;
  corrected.origin.merge(origin_of(step, run));
  if (step.job.chain) carry_work_forward(step.job, state.partition.name, run.key, next.partition);
}

}  // namespace

void settle_partitions(Step& step, Views views) { Firing(step, views).settle(); }

void note_partition_runs(Step& step) {
  for (const auto& [key, run] : step.effects.save_runs) {
    if (!run.partition || run.is_repeat) continue;
    PartitionState& state = read_partition(step, partition_of(run));
    const bool is_listed = std::ranges::count(state.unfinished, key) > 0;
    // After a restore, an operator may vouch for a run that had no slot.
    const bool is_vouched_for = state.revision == 0 && run.phase == Phase::succeeded;
    const bool has_new_state = is_vouched_for || (state.run == key && state.run_state != run.state());
    if (is_listed == run.unfinished() && !has_new_state) continue;
    change_partition(step, state.partition);
    if (is_vouched_for) {
      state.revision = 1;
      state.run = key;
    }
    std::erase(state.unfinished, key);
    if (run.unfinished()) state.unfinished.push_back(key);
    if (has_new_state) state.run_state = run.state();
    const bool is_done = run.phase == Phase::succeeded || run.phase == Phase::skipped;
    if (has_new_state) state.has_failed = run.phase == Phase::failed || (run.follows_failure && !is_done);
    if (has_new_state && is_done) state.was_done = true;
    // Whoever cancels a backfill does not mean the live work that went into it.
    if (has_new_state && run.phase == Phase::cancelled && std::exchange(state.stands_in_for_changes, false))
      state.needs_run = true;
    if (has_new_state && run.ended_at) state.last_ended = run.ended_at->instant;
    if (!run.unfinished()) pass_on(step, state, run, has_new_state && run.phase == Phase::succeeded);
  }
}

bool hold_for_inputs(Step& step, PartitionState& state, Run& run) {
  constexpr std::size_t max_named = 5;
  review_slices(step, state);
  step.budget -= std::ssize(step.job.inputs.items) / 50;  // A table costs about that part of a run.
  std::vector<Missing> missing = known_missing_inputs(step.job, state);
  const std::size_t count = missing.size();
  const Phase phase = missing.empty() ? Phase::queued : Phase::held;
  if (phase == run.phase && count == (run.missing.empty() ? 0 : run.missing_count) &&
      std::ranges::equal(run.missing, std::span(missing).first(std::min(count, max_named))))
    return false;
  run.phase = phase;
  run.missing.assign(missing.begin(), missing.begin() + static_cast<std::ptrdiff_t>(std::min(count, max_named)));
  run.missing_count = count;
  return true;
}

void skip_partition(Step& step, PartitionState& state, Run& run) {
  run.partition = state.partition.name;
  run.window = state.partition.window;
  run.series = state.partition.series;
  run.scheduled_at = tick_of_partition(step.job, state.partition);
  run.tables = whole_ranges(step, &state, false);
  run.revision = state.revision;
  if (!state.is_running() && state.run_state != RunState::unknown) {
    number_run(step, state, run);
    begin_revision(step, state, run);
  }
  drop_held_changes(step, state);
  close_partition(step.job, state);
  forget_wait(step.job, state.partition.name);
  rejudge(step.job, state.partition.name);
}

bool take_leftover_turn(Step& step, Run& run) {
  for (const Run* const other : step.job.runs.all(List::of_partition, *run.partition)) {
    const bool may_be_running = other->unfinished() || other->phase == Phase::unknown;
    if (may_be_running && other->admitted_at && !other->is_repeat) return false;
  }
  if (run.shares_ranges()) run.tables = step.archive.ranges_of_backfill(run.backfill);
  PartitionState& state = change_partition(step, partition_of(run));
  number_run(step, state, run);
  begin_revision(step, state, run);
  return true;
}

Run* run_in_line(const Job& job, const std::string& name) {
  for (Run* const run : job.runs.all(List::of_partition, name)) {
    if (run->unfinished() && run->is_in_line()) return run;
  }
  return nullptr;
}

}  // namespace tablecue
