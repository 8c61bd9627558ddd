#include "rules/partition/firing.h"

#include <algorithm>

#include "rules/chain/chain.h"
#include "rules/run/keys.h"
#include "rules/run/lifecycle.h"
#include "rules/trigger/trigger.h"

namespace tablecue {
namespace {

bool awaits_slot(const Run& run) { return run.partition && run.unfinished() && !run.admitted_at && !run.is_repeat; }

std::optional<Instant> last_change(const PartitionState& state) {
  std::optional<Instant> latest;
  for (const auto& [table, slice] : state.slices) {
    if (slice.is_pending) latest = std::max(latest, std::optional(slice.changed_at));
  }
  return latest;
}

// Makes the run its partition's newest, and has it take over from those that failed.
void begin_revision(Step& step, PartitionState& state, Run& run) {
  run.revision = state.revision + 1;
  if (run.key.value.empty()) give_triggered_key(step, run);
  state.revision = run.revision;
  state.run = run.key;
  state.run_state = run.state;
  state.stands_in_for_changes = run.cause == Cause::backfill && state.ready;
  for (Run& earlier : step.job.runs) {
    if (earlier.partition != run.partition || !is_owed(earlier)) continue;
    for (const TableName& table : earlier.updated_tables()) {
      if (const auto range = run.tables.find(table); range != run.tables.end()) range->second.updated = true;
    }
    cover_run(step, earlier, run.key);
  }
}

class Firing {
 public:
  explicit Firing(Step& step) : step_(step) {}

  void settle(bool views_are_current) {
    if (!views_are_current) {
      // A judging that came before the logs are read could let a partition fire between two items of one request.
      step_.effects.look = true;
      return;
    }
    for (auto timer = partitions_.timers.begin(); timer != partitions_.timers.end() && timer->first <= now_.instant;
         ++timer) {
      partitions_.unjudged.insert(timer->second);
    }
    note_partition_runs(step_);
    do {
      while (!partitions_.unjudged.empty()) judge(partitions_.unjudged.extract(partitions_.unjudged.begin()).value());
      if (halting_run(job_) != nullptr) break;
      free_slots_ = slots(job_) - std::min(slots(job_), taken_slots(job_));
      if (!job_.paused() && table_errors(job_).empty()) start_due();
      if (partitions_.unjudged.empty()) start_forced();
    } while (!partitions_.unjudged.empty());
    if (!partitions_.timers.empty()) step_.wake_at(partitions_.timers.begin()->first);
  }

 private:
  // What must come before a partition under depends_on_past.
  enum class Past { done, unfinished, missing };

  PartitionState& change(const PartitionState& state) {
    partitions_.unsaved.insert(state.partition.name);
    return partitions_.loaded.at(state.partition.name);
  }

  void unlist(const std::string& name) {
    if (const auto listed = partitions_.listed_at.extract(name)) {
      partitions_.timers.erase({listed.mapped(), name});
      partitions_.due.erase({listed.mapped(), name});
    }
    partitions_.corrections.erase(name);
    partitions_.behind.erase(name);
  }

  void judge_at(const std::string& name, Instant time) {
    partitions_.listed_at[name] = time;
    partitions_.timers.emplace(time, name);
  }

  // Puts the partition on the list where it belongs: under a timer, due, or on none while it waits for word.
  void judge(const std::string& name) {
    unlist(name);
    const auto found = partitions_.loaded.find(name);
    if (found == partitions_.loaded.end()) return;
    const PartitionState& state = found->second;
    partitions_.visited.insert(name);
    drop_void_changes(state);
    if (!state.unfinished.empty()) release_held(state);
    if (is_skipped(state)) skip(state);
    if (!state.is_open()) return forget_wait(job_, name);
    // An edit, or the clock, may have moved the time at which it is complete.
    if (state.ready && complete_at(spec_, state.partition.window) > now_.wall) {
      change(state).ready.reset();
      forget_wait(job_, name);
    }
    if (!state.ready && !becomes_ready(state)) return;

    if (state.revision > 0) partitions_.corrections.insert(name);
    const auto upstream = await_upstream(step_, state.partition, *state.ready);
    auto due = due_time(job_, state);
    if (!due || upstream == Instant::max()) return;
    due = std::max(*due, upstream);
    if (*due > now_.instant) return judge_at(name, *due);
    // The longest wait goes first, so that a partition that keeps changing starves no other.
    partitions_.due.emplace(partitions_.listed_at[name] = job_.spec->depends_on_past ? Instant{} : *state.ready, name);
  }

  void release_held(const PartitionState& state) {
    if (!held_) {
      held_.emplace();
      for (std::size_t index = 0; index < job_.runs.size(); ++index) {
        if (const Run& run = job_.runs[index]; run.held && run.unfinished()) held_->emplace(*run.partition, index);
      }
    }
    for (auto [item, end] = held_->equal_range(state.partition.name); item != end; ++item) {
      Run& run = job_.runs[item->second];
      if (!run.held) continue;
      const std::string message = why_held(known_missing_inputs(job_, state));
      if (std::exchange(run.message, message) == message) continue;
      run.held = !message.empty();
      step_.save(run);
    }
  }

  // A change ends with its table's life, or when the table leaves the job.
  void drop_void_changes(const PartitionState& state) {
    for (const auto& [table, slice] : state.slices) {
      const Input& input = job_.trigger.inputs[table];
      if (slice.is_pending && (!input.watched || slice.life != input.view.position.life)) {
        change(state).slices.at(table).is_pending = false;
      }
    }
    if (!state.pending_since || state.is_owed || last_change(state)) return;
    change(state).close();
    if (state.partition.window) partitions_.unjudged.insert(partition_after(spec_, *state.partition.window).name);
  }

  bool is_skipped(const PartitionState& state) const {
    const auto& window = state.partition.window;
    if (!state.pending_since || state.is_owed || !state.unfinished.empty()) return false;
    if (state.revision == 0) return window && spec_.start && window->start < *spec_.start;
    if (state.run_state != RunState::succeeded) return false;
    if (spec_.ignores_late_data || spec_.late_data_within == Duration::zero()) return spec_.ignores_late_data;
    // A value that is no date has no end but that of its last run.
    const WallTime end = window ? window->end : now_.wall_at(state.last_ended.value_or(now_.instant));
    return *state.pending_since > end + spec_.late_data_within;
  }

  void skip(const PartitionState& state) {
    PartitionState& changed = change(state);
    changed.close();
    ++changed.skipped;
    partitions_.stored.last_skipped = state.partition.name;
    partitions_.stored.skipped_at = now_.instant;
    step_.effects.save_partitioning = true;
  }

  bool becomes_ready(const PartitionState& state) {
    if (!missing_inputs(job_, state).empty()) return false;
    Instant ready = last_change(state).value_or(now_.instant);
    if (const auto complete = complete_at(spec_, state.partition.window)) {
      // In steps, since the wall clock may be set meanwhile.
      if (*complete > now_.wall) {
        judge_at(state.partition.name, now_.instant + std::min(*complete - now_.wall, longest_sleep));
        return false;
      }
      ready = std::max(ready, now_.instant - (now_.wall - *complete));
    }
    change(state).ready = ready;
    return true;
  }

  // Whether an earlier partition has failed or is about to run again. Every later one waits for that.
  bool follows_unfinished_correction(const Partition& slot) const {
    if (!job_.spec->depends_on_past) return false;
    const auto& corrections = partitions_.corrections;
    return failure_before(job_, slot) != nullptr ||
           (slot.window && !job_.paused() && !corrections.empty() && *corrections.begin() < slot.name);
  }

  bool is_in_series(const Window& window) const {
    if (spec_.start) return window.start >= *spec_.start;
    // By its middle, since the first may have been seen in another time zone.
    const auto& first = partitions_.stored.first;
    return first && window.start + ((window.end - window.start) / 2) >= *first;
  }

  Past past_of(const PartitionState& state) {
    const auto& window = state.partition.window;
    if (!job_.spec->depends_on_past || !window) return Past::done;
    const Partition previous = partition_before(spec_, *window);
    if (!is_in_series(*previous.window)) return Past::done;
    const PartitionState& before = read_partition(step_, previous);
    if (!before.unfinished.empty()) return Past::unfinished;
    if (before.revision > 0 || state.revision > 0) return Past::done;
    if (spec_.allow_empty && !before.is_open()) change_partition(step_, before.partition).is_owed = true;
    return Past::missing;
  }

  void start_due() {
    for (auto next = partitions_.due.begin(); free_slots_ > 0 && next != partitions_.due.end();) {
      const auto turn = next++;
      const PartitionState& state = partitions_.loaded.at(turn->second);
      if (follows_unfinished_correction(state.partition)) {
        if (state.partition.window) return;
      } else if (is_running(state)) {
        partitions_.due.erase(turn);  // The run's end has it judged again.
      } else if (past_of(state) != Past::done) {
        partitions_.behind[state.partition.name] = partition_before(spec_, *state.partition.window).name;
        partitions_.due.erase(turn);
      } else {
        start(state, waiting_run(state));
      }
    }
  }

  void start_forced() {
    if (free_slots_ == 0) return;
    partitions_.forced_behind.reset();
    std::optional<WallTime> passed_until;  // Spares looking up each partition of a backfill that waits in line.
    for (std::size_t index = 0; free_slots_ > 0 && index < job_.runs.size(); ++index) {
      Run& run = job_.runs[index];
      if (!awaits_slot(run)) continue;
      const bool waits_in_line = job_.spec->depends_on_past && run.window && passed_until == run.window->start;
      if (!waits_in_line && may_start(run)) {
        start(partitions_.loaded.at(*run.partition), &run);
      } else if (run.window) {
        passed_until = run.window->end;
      }
    }
  }

  bool may_start(Run& run) {
    if (run.held) return false;
    const PartitionState& state = read_partition(step_, {*run.partition, run.window});
    if (run.attempt > 1 && !run.ignores_missing && hold_again(run, state)) return false;
    if (const auto complete = complete_at(spec_, state.partition.window);
        !run.ignores_missing && complete > now_.wall) {
      step_.wake_at(now_.instant + (*complete - now_.wall));
      return false;
    }
    if (is_running(state) || follows_unfinished_correction(state.partition)) return false;
    // A change that is about to fire takes this run's place in line, so that the partition runs once.
    if (!run.ignores_missing && is_on_its_way(job_, state)) return false;
    const Past past = past_of(state);
    if (past == Past::missing && !run.ignores_missing && !partitions_.forced_behind) {
      partitions_.forced_behind.emplace(state.partition.name, partition_before(spec_, *state.partition.window).name);
    }
    return past == Past::done || (past == Past::missing && run.ignores_missing);
  }

  // A restore has ended the wait of this run, which was then retried.
  bool hold_again(Run& run, const PartitionState& state) {
    const std::string message = why_held(known_missing_inputs(job_, state));
    if (message.empty()) return false;
    run.message = message;
    run.held = true;
    step_.save(run);
    held_.reset();
    return true;
  }

  static bool is_running(const PartitionState& state) {
    return state.run && std::ranges::count(state.unfinished, *state.run) > 0;
  }

  Run* waiting_run(const PartitionState& state) {
    if (state.unfinished.empty()) return nullptr;
    const auto found = std::ranges::find_if(
        job_.runs, [&](const Run& run) { return awaits_slot(run) && run.partition == state.partition.name; });
    return found == job_.runs.end() ? nullptr : &*found;
  }

  // Starts `forced`, or else a new run.
  void start(const PartitionState& unchanged, Run* forced) {
    PartitionState& state = change(unchanged);
    const Cause cause = state.revision == 0 ? Cause::table_update : Cause::late_data;
    Run& run = forced != nullptr ? *forced : job_.runs.emplace_back(new_run(step_, cause));
    run.partition = state.partition.name;
    run.window = state.partition.window;
    run.tables = whole_ranges(job_, state, run.cause);
    run.held = false;
    run.message.clear();
    begin_revision(step_, state, run);
    admit_run(step_, run);

    state.close();
    state.last_fired = now_.instant;
    if (forced == nullptr) state.unfinished.push_back(run.key);
    unlist(state.partition.name);
    partitions_.visited.insert(state.partition.name);
    forget_wait(job_, state.partition.name);
    --free_slots_;
  }

  Step& step_;
  Job& job_{step_.job};
  Partitions& partitions_{*job_.partitions};
  const PartitionSpec& spec_{*job_.partition_by()};
  Moment now_{step_.now};
  std::size_t free_slots_{};
  std::optional<std::multimap<std::string, std::size_t>> held_;  // Places in the job's runs, once they are needed.
};

// Under depends_on_past, the next partition may have waited for this one, or have been built on its old result.
void pass_on(Step& step, const PartitionState& state, bool has_new_result) {
  const PartitionSpec* const spec = step.job.partition_by();
  if (spec == nullptr || !step.job.spec->depends_on_past || !state.partition.window) return;
  const PartitionState& next = read_partition(step, partition_after(*spec, *state.partition.window));
  if (has_new_result && next.revision > 0) {
    change_partition(step, next.partition).is_owed = true;
  } else if (next.is_open()) {
    step.job.partitions->unjudged.insert(next.partition.name);
  }
}

}  // namespace

void settle_partitions(Step& step, bool views_are_current) {
  Firing(step).settle(views_are_current);
  drop_closed(step.job);
}

void note_partition_runs(Step& step) {
  for (const auto& [key, run] : step.effects.save_runs) {
    if (!run.partition || run.is_repeat) continue;
    const PartitionState& known = read_partition(step, {*run.partition, run.window});
    const bool is_listed = std::ranges::count(known.unfinished, key) > 0;
    // After a restore, an operator may vouch for a run that had no slot.
    const bool is_vouched_for = known.revision == 0 && run.state == RunState::succeeded;
    const bool has_new_state = is_vouched_for || (known.run == key && known.run_state != run.state);
    if (is_listed == run.unfinished() && !has_new_state) continue;

    PartitionState& state = change_partition(step, known.partition);
    if (is_vouched_for) {
      state.revision = 1;
      state.run = key;
    }
    std::erase(state.unfinished, key);
    if (run.unfinished()) state.unfinished.push_back(key);
    if (has_new_state) state.run_state = run.state;
    // Whoever cancels a backfill does not mean the live work that went into it.
    if (has_new_state && run.state == RunState::cancelled && std::exchange(state.stands_in_for_changes, false))
      state.is_owed = true;
    if (has_new_state && run.ended_at) state.last_ended = run.ended_at->instant;
    if (!run.unfinished()) pass_on(step, state, has_new_state && run.state == RunState::succeeded);
  }
}

bool take_leftover_turn(Step& step, Run& run) {
  const auto is_in_the_way = [&](const Run& other) {
    const bool may_be_running = other.unfinished() || other.state == RunState::unknown;
    return may_be_running && other.admitted_at && !other.is_repeat && other.partition == run.partition;
  };
  if (std::ranges::any_of(step.job.runs, is_in_the_way)) return false;
  begin_revision(step, change_partition(step, {*run.partition, run.window}), run);
  return true;
}

std::map<TableName, Range> whole_ranges(const Job& job, const PartitionState& state, Cause cause) {
  const bool is_forced = cause == Cause::manual || cause == Cause::backfill;
  std::map<TableName, Range> ranges;
  for (const auto& [table, input] : job.trigger.inputs) {
    if (!input.watched) continue;
    const Position& to = input.view.position;
    const auto slice = state.slices.find(table);
    ranges[table] = {.from = {.life = to.life},
                     .to = to,
                     .updated = is_forced ? to.has_data() : slice != state.slices.end() && slice->second.is_pending,
                     .commit_timestamp = input.view.commit_timestamp,
                     .is_iceberg = input.is_iceberg};
  }
  return ranges;
}

std::optional<Instant> due_time(const Job& job, const PartitionState& state) {
  if (!state.ready) return std::nullopt;
  const auto latest = last_change(state);
  if (!latest) return state.ready;
  const bool is_running = state.run_state == RunState::running || (state.run && state.run_state == RunState::queued);
  return due_time(job.spec->trigger, {*state.ready, *latest, state.last_fired, state.last_ended, is_running});
}

const Run* failure_before(const Job& job, const Partition& slot) {
  if (!job.spec->depends_on_past) return nullptr;
  const auto found = std::ranges::find_if(job.runs, [&](const Run& run) {
    return is_owed(run) && !run.resolved && run.partition &&
           (slot.window ? *run.partition < slot.name : *run.partition != slot.name);
  });
  return found == job.runs.end() ? nullptr : &*found;
}

bool is_on_its_way(const Job& job, const PartitionState& state) {
  if (!state.ready || job.paused() || !table_errors(job).empty()) return false;
  if (failure_before(job, state.partition) != nullptr) return false;
  // One that is in line behind partitions that are running will get its turn.
  if (!job.spec->depends_on_past || !state.partition.window || taken_slots(job) > 0) return true;
  // Otherwise it is as the one at the head of the line is.
  const Partitions& partitions = *job.partitions;
  const auto& corrections = partitions.corrections;
  std::string head = corrections.empty() ? state.partition.name : std::min(state.partition.name, *corrections.begin());
  if (partitions.behind.contains(head)) head = partitions.behind.begin()->second;
  const auto found = partitions.loaded.find(head);
  return found != partitions.loaded.end() && found->second.ready;
}

}  // namespace tablecue
