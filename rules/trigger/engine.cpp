#include "rules/trigger/engine.h"

#include "base/seams.h"
#include "rules/chain/chain.h"
#include "rules/partition/partition.h"

namespace tablecue {
namespace {

Truth met_if(bool is_met, Truth otherwise = Truth::missing) { return is_met ? Truth::met : otherwise; }

// One partition, or a job as its one partition.
class Subject {
 public:
  Subject(const Job& job, const PartitionState* partition) : job_(job), partition_(partition) {}

  const Progress& progress() const {
    if (partition_ != nullptr) return *partition_;
    return job_.trigger;
  }
  const std::string& name() const {
    static const std::string whole;
    return partition_ != nullptr ? partition_->partition.name : whole;
  }
  bool is_open() const { return partition_ != nullptr ? partition_->is_open() : job_.inputs.has_changed(); }
  std::optional<Instant> last_change() const {
    return partition_ != nullptr ? partition_->totals.last_pending : job_.inputs.last_change();
  }
  bool is_running() const {
    if (partition_ == nullptr) return job_.runs.count(OpenRuns::List::unfinished) > 0;
    return partition_->run && partition_->run_state <= RunState::running;
  }
  std::optional<WallTime> complete() const {
    return partition_ != nullptr ? complete_at(*job_.partition_by(), partition_->partition.window) : std::nullopt;
  }

  // Changes are judged at the time of the last one, not of our learning of it, so a restart moves no timer.
  bool is_met() const {
    // Hours that make no day whole would have every table checked in vain.
    if (partition_ != nullptr && !needs_all() && !passes() && !partition_->totals.has_whole_pending) return false;
    return tablecue::is_met(job_.condition, facts(last_change().value_or(Instant{})));
  }

  Facts facts(Instant time) const {
    const auto of_leaf = [this, time](const Condition& leaf) {
      return partition_ != nullptr ? truth_in_partition(leaf) : truth_in_whole(leaf, time);
    };
    return {of_leaf, !needs_all(), &progress().resume};
  }

 private:
  bool needs_all() const {
    return spec_.condition == TriggerSpec::Condition::all_updated &&
           (partition_ == nullptr || partition_->revision == 0);
  }
  bool passes() const {
    return partition_->needs_run || (job_.partition_by()->allow_empty && partition_->partition.window);
  }
  Truth truth_for_all(bool is_in, Duration age) const {
    return met_if(is_in && (spec_.expire_after == Duration::zero() || age <= spec_.expire_after));
  }

  // A required table holds the whole job back only once it is ready, so that its timers run meanwhile.
  Truth truth_in_whole(const Condition& leaf, Instant time) const {
    const Input& input = leaf.input->second;
    if (leaf.kind == Condition::Kind::required) return Truth::silent;
    if (!needs_all()) return met_if(input.changed(), Truth::silent);
    return truth_for_all(input.changed(), time - input.view.changed_at);
  }

  Truth truth_in_partition(const Condition& leaf) const {
    const Slice* const slice = present_slice(*partition_, *leaf.input);
    const bool is_whole = slice != nullptr && slice->is_whole;
    if (leaf.kind == Condition::Kind::required) {
      // One that has no such partitions, as a dimension has none, needs only to have data.
      if (!log_place_of(job_, leaf.input->first).has_values) return met_if(!leaf.input->second.lacks_data());
      return met_if(passes() || partition_->revision > 0 || is_whole);
    }
    if (passes()) return Truth::met;
    if (slice == nullptr) return needs_all() ? Truth::missing : Truth::silent;
    if (needs_all()) return truth_for_all(is_whole, partition_->totals.last_change - slice->changed_at);
    return slice->is_pending ? met_if(is_whole) : Truth::silent;
  }

  const Job& job_;
  const PartitionState* partition_;
  const TriggerSpec& spec_{job_.spec->trigger};
};

// Leaves `due` null while the minimum interval waits for a run's end.
void apply_timers(const TriggerSpec& spec, const Subject& subject, Evaluation& result) {
  const auto keep = [&](Instant due, std::string_view setting) {
    result.due = due;
    result.setting = setting;
  };
  const auto last_change = subject.last_change();
  if (!last_change) return keep(*result.ready, "");
  keep((TC_PLANTED("quiet-period-from-first-change") ? *result.ready : *last_change) + spec.quiet,
       "wait_after_last_change_seconds");
  if (spec.max_wait != Duration::zero() && *result.ready + spec.max_wait <= result.due) {
    keep(*result.ready + spec.max_wait, "max_wait_seconds");
  }
  if (spec.min_interval == Duration::zero()) return;
  const bool from_completion = spec.min_time_from == TriggerSpec::MinTimeFrom::completion;
  if (from_completion && subject.is_running()) return result.due.reset();
  const auto& since = from_completion ? subject.progress().last_ended : subject.progress().last_fired;
  if (since && *since + spec.min_interval >= result.due) {
    keep(*since + spec.min_interval, "min_time_between_triggers_seconds");
  }
}

std::vector<Missing> details_of(const Job& job, const PartitionState* partition, const Facts& facts) {
  std::vector<Missing> missing;
  for (const Condition* const node : missing_entries(job.condition, facts)) {
    Missing& item = missing.emplace_back(Missing{*node->entry});
    if (partition == nullptr) continue;
    for (const Condition& leaf : node->input != nullptr ? std::span(node, 1) : std::span(node->children)) {
      if (item.gaps.empty()) item.gaps = gaps_in(*job.partition_by(), *partition, *leaf.input);
    }
  }
  return missing;
}

}  // namespace

Evaluation evaluate(const Job& job, const PartitionState* partition, Moment now) {
  using enum Reason::Kind;
  const Subject subject(job, partition);
  const TriggerSpec& spec = job.spec->trigger;
  if (!subject.is_open()) return {.reason = idle};
  Evaluation result{.ready = subject.progress().ready};
  // An edit, or the clock, may have moved the time at which a ready partition is complete.
  if (const auto complete = subject.complete(); !result.ready || complete > now.wall) {
    if (!subject.is_met()) return {.reason = missing_inputs};
    if (complete > now.wall) {
      // It wakes in steps, since the wall clock may be set meanwhile.
      return {.wake = now.instant + std::min(*complete - now.wall, longest_sleep),
              .due = now.instant + (*complete - now.wall),
              .reason = timer,
              .setting = "complete_after_seconds"};
    }
    result.ready = subject.last_change().value_or(now.instant);
    if (complete) result.ready = std::max(*result.ready, now.instant - (now.wall - *complete));
  }

  apply_timers(spec, subject, result);
  const Instant gives_up = spec.max_wait == Duration::zero() ? Instant::max() : *result.ready + spec.max_wait;
  if (partition == nullptr && job.inputs.lacks_data()) {
    result.reason = no_data;
  } else if (gives_up > now.instant && awaits_upstream(job, subject.name())) {
    result.reason = upstream;
    if (result.due && gives_up != Instant::max()) result.wake = std::max(*result.due, gives_up);
  } else if (result.due > now.instant) {
    result.reason = timer;
    result.wake = result.due;
  } else {
    result.reason = turn;
    result.holds = result.due.has_value();
  }
  return result;
}

Evaluation judge(Step& step, PartitionState* partition) {
  Job& job = step.job;
  const Evaluation result = evaluate(job, partition, step.now);
  if (partition == nullptr) {
    if (std::exchange(job.trigger.ready, result.ready) != result.ready) step.effects.save_trigger = true;
  } else if (std::exchange(partition->ready, result.ready) != result.ready) {
    save_partition(job, *partition);
  }
  static const Partition whole;
  const Partition& judged = partition != nullptr ? partition->partition : whole;
  if (!result.ready) forget_wait(job, judged.name);
  return result.ready && ask_upstream(step, judged) ? evaluate(job, partition, step.now) : result;
}

Reason explain(const Job& job, const PartitionState* partition, Moment now) {
  const Subject subject(job, partition);
  const Evaluation result = evaluate(job, partition, now);
  Reason reason{.kind = result.reason, .detail = std::string(result.setting)};
  if (partition != nullptr) reason.partition = subject.name();
  if (!result.ready) reason.missing = details_of(job, partition, subject.facts(now.instant));
  if (reason.kind == Reason::Kind::timer) {
    reason.time = now.wall_at(*result.due);
  } else {
    reason.time = partition != nullptr ? partition->pending_since.value_or(now.wall)
                                       : now.wall_at(result.ready.value_or(job.first_change));
  }
  if (reason.kind == Reason::Kind::upstream) {
    reason.names = awaited_jobs(job, subject.name());
  } else if (partition == nullptr) {
    for (const auto& [table, input] : job.inputs.items) {
      if (reason.kind == Reason::Kind::no_data ? input.lacks_data() : input.changed())
        reason.names.push_back(table.value);
    }
  }
  return reason;
}

std::vector<Missing> known_missing_inputs(const Job& job, const PartitionState& partition) {
  const auto& window = partition.partition.window;
  if (partition.revision > 0 || (job.partition_by()->allow_empty && window)) return {};
  const auto of_leaf = [&](const Condition& leaf) {
    const Slice* const slice = present_slice(partition, *leaf.input);
    if (slice != nullptr && slice->is_whole) return Truth::met;
    const LogPlace& log = log_place_of(job, leaf.input->first);
    if (leaf.kind == Condition::Kind::required && !log.has_values) return Truth::silent;
    const bool is_known = partition.pending_since || (log.earliest && window && *log.earliest < window->end);
    return is_known ? Truth::missing : Truth::silent;
  };
  return details_of(job, &partition, {of_leaf});
}

std::optional<WallTime> complete_at(const PartitionSpec& spec, const std::optional<Window>& window) {
  if (!window || spec.complete_after == Duration::zero()) return std::nullopt;
  return window->end + spec.complete_after;
}

}  // namespace tablecue
