#include "rules/trigger/nodes.h"

#include "base/seams.h"
#include "rules/partition/coverage.h"
#include "rules/partition/partition.h"
#include "rules/trigger/engine.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

Truth met_if(bool is_met, Truth otherwise = Truth::missing) { return is_met ? Truth::met : otherwise; }

// One node of tables, for one partition or for a job as its one partition.
class Subject {
 public:
  Subject(const Job& job, const PartitionState* partition, const Branch& node)
      : job_(job), partition_(partition), node_(node) {
    if (!is_root()) {
      add_up(node.condition);
    } else if (partition != nullptr) {
      totals_ = partition->totals;
    } else {
      totals_.last_pending = job.inputs.last_change();
      lacks_data_ = job.inputs.lacks_data();
    }
  }

  bool is_root() const { return node_.id.empty(); }
  const Progress& progress() const { return progress_of(job_, partition_); }
  std::optional<Instant> last_change() const { return totals_.last_pending; }
  bool has_work() const { return last_change() || (partition_ != nullptr && partition_->needs_run); }
  bool lacks_data() const { return lacks_data_; }
  std::optional<Instant> known_ready() const {
    const auto& nodes = progress().node_ready;
    if (is_root()) return nodes.empty() ? progress().ready : std::nullopt;
    return nodes.contains(node_.id) ? std::optional(nodes.at(node_.id)) : std::nullopt;
  }
  bool is_running() const {
    if (partition_ == nullptr)
      return job_.runs.count(OpenRuns::List::unfinished) > job_.runs.count(OpenRuns::List::past_ticks);
    return partition_->run && partition_->run_state <= RunState::running;
  }

  // Changes are judged at the time of the last one, not of our learning of it, so a restart moves no timer.
  bool is_met() const {
    // Hours that make no day whole would have every table checked in vain.
    if (partition_ != nullptr && !needs_all() && !passes() && !totals_.has_whole_pending) return false;
    return tablecue::is_met(node_.condition, facts(last_change().value_or(Instant{})));
  }

  // Whether data that starts nothing is enough for a partition's first run.
  bool is_in() const {
    const auto of_leaf = [&](const Condition& leaf) {
      return leaf.kind == Condition::Kind::required || needs_all()
                 ? truth_in_partition(leaf)
                 : met_if(passes() || is_slice_in(*partition_, *leaf.input));
    };
    return partition_ != nullptr && tablecue::is_met(node_.condition, {of_leaf});
  }

  Facts facts(Instant time) const {
    const auto of_leaf = [this, time](const Condition& leaf) {
      return partition_ != nullptr ? truth_in_partition(leaf) : truth_in_whole(leaf, time);
    };
    return {of_leaf, !needs_all(), is_root() ? &progress().resume : nullptr};
  }

 private:
  // Only the root has its totals kept for it.
  void add_up(const Condition& condition) {
    for (const Condition& child : condition.children) add_up(child);
    if (condition.input == nullptr) return;
    const Input& input = condition.input->second;
    if (condition.kind == Condition::Kind::required) {
      lacks_data_ = lacks_data_ || (partition_ == nullptr && input.lacks_data());
    } else if (partition_ == nullptr) {
      if (input.changed()) totals_.last_pending = std::max(totals_.last_pending, std::optional(input.view.changed_at));
    } else if (const Slice* const slice = present_slice(*partition_, *condition.input)) {
      totals_.add(*slice);
    }
  }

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
    if (!needs_all()) return met_if(input.changed(), has_work() || is_root() ? Truth::silent : Truth::missing);
    return truth_for_all(input.changed(), time - input.view.changed_at);
  }

  Truth truth_in_partition(const Condition& leaf) const {
    const Slice* const slice = present_slice(*partition_, *leaf.input);
    const bool is_in = is_slice_in(*partition_, *leaf.input);
    if (leaf.kind == Condition::Kind::required) {
      // One that has no such partitions, as a dimension has none, needs only to have data.
      if (!log_place_of(job_, leaf.input->first).has_values) return met_if(!leaf.input->second.lacks_data());
      return met_if(passes() || partition_->revision > 0 || is_in);
    }
    if (passes()) return Truth::met;
    if (needs_all())
      return slice == nullptr ? Truth::missing : truth_for_all(is_in, totals_.last_change - slice->changed_at);
    if (slice != nullptr && slice->is_pending) return met_if(is_in);
    return has_work() || is_root() ? Truth::silent : Truth::missing;
  }

  const Job& job_;
  const PartitionState* partition_;
  const Branch& node_;
  const TriggerNode& spec_{*node_.spec};
  PartitionState::Totals totals_;
  bool lacks_data_{};
};

void apply_timers(const TriggerNode& spec, const Subject& subject, NodeStanding& result) {
  const auto keep = [&](Instant due, std::string_view setting) {
    result.due = due;
    result.setting = setting;
  };
  const auto last_change = subject.last_change();
  if (!last_change) return keep(result.ready, "");
  keep((TC_PLANTED("quiet-period-from-first-change") ? result.ready : *last_change) + spec.quiet,
       "wait_after_last_change_seconds");
  if (spec.max_wait != Duration::zero() && result.ready + spec.max_wait <= result.due) {
    keep(result.ready + spec.max_wait, "max_wait_seconds");
  }
  if (spec.min_interval == Duration::zero()) return;
  const bool from_completion = spec.min_time_from == TriggerSpec::MinTimeFrom::completion;
  if (from_completion && subject.is_running()) return keep(Instant::max(), "min_time_between_triggers_seconds");
  const auto& since = from_completion ? subject.progress().last_ended : subject.progress().last_fired;
  if (since && *since + spec.min_interval >= result.due) {
    keep(*since + spec.min_interval, "min_time_between_triggers_seconds");
  }
}

// Walks the tree of a trigger.
class TreeWalk {
  using Kind = TriggerNode::Kind;

 public:
  TreeWalk(const Job& job, const PartitionState* partition, Moment now)
      : complete(partition != nullptr ? complete_at(*job.partition_by(), partition->partition.window) : std::nullopt),
        job_(job),
        partition_(partition),
        now_(now) {}

  const std::optional<WallTime> complete;
  std::map<std::string, Instant> node_ready;
  Duration max_wait{Duration::max()};  // The shortest of the nodes that are met.

  NodeStanding stand(const Branch& node) {
    if (node.spec->kind == Kind::tables) return stand_tables(node);
    if (node.spec->kind == Kind::schedule) return stand_schedule(*node.spec->schedule);
    const bool needs_all = needs_all_children(node);
    NodeStanding group{needs_all ? Truth::silent : Truth::missing};
    bool is_missing = false;
    for (const Branch& child : node.children) {
      const NodeStanding one = stand(child);
      is_missing = is_missing || one.truth == Truth::missing;
      if (one.truth == Truth::missing || (one.truth == Truth::silent && group.truth == Truth::met)) continue;
      const Instant ready = group.truth != Truth::met ? one.ready
                            : needs_all               ? std::max(group.ready, one.ready)
                                                      : std::min(group.ready, one.ready);
      if (group.truth != Truth::met || (needs_all ? one.due > group.due : one.due < group.due)) group = one;
      group.ready = ready;
    }
    return needs_all && is_missing && !TC_PLANTED("all-of-needs-only-one") ? NodeStanding{} : group;
  }

  // What the node waits for; null if it holds, or is silent.
  std::optional<Reason> explain(const Branch& node) {
    const NodeStanding standing = stand(node);
    if (standing.truth == Truth::met && standing.due <= now_.instant) return std::nullopt;
    if (node.spec->kind == Kind::tables) return explain_tables(node, standing);
    if (node.spec->kind == Kind::schedule) {
      if (standing.truth == Truth::silent) return std::nullopt;
      const Schedule& schedule = *node.spec->schedule;
      return Reason{.kind = Reason::Kind::tick,
                    .time = partition_ != nullptr
                                ? tick_of_partition(job_, partition_->partition)
                                : next_tick(schedule, std::max(now_.wall, job_.trigger.timetable->reached)),
                    .detail = schedule.text};
    }
    Reason group{needs_all_children(node) ? Reason::Kind::all_of : Reason::Kind::any_of};
    for (const Branch& child : node.children) {
      if (auto part = explain(child)) group.parts.push_back(*std::move(part));
    }
    if (group.parts.size() > 1) return group;
    return group.parts.empty() ? std::nullopt : std::optional(std::move(group.parts.front()));
  }

 private:
  // Late data in any one node runs a partition again.
  bool needs_all_children(const Branch& node) const {
    return node.spec->kind == Kind::all_of && (partition_ == nullptr || partition_->revision == 0);
  }

  NodeStanding stand_tables(const Branch& node) {
    const Subject subject(job_, partition_, node);
    if (!subject.has_work()) return {!subject.is_root() && subject.is_in() ? Truth::silent : Truth::missing};
    // An edit, or the clock, may have moved the time at which a ready partition is complete.
    std::optional<Instant> ready = complete > now_.wall ? std::nullopt : subject.known_ready();
    if (!ready) {
      if (!subject.is_met()) return {!subject.is_root() && subject.is_in() ? Truth::silent : Truth::missing};
      ready = subject.last_change().value_or(now_.instant);
      if (complete) ready = std::max(*ready, now_.instant - (now_.wall - *complete));
    }
    if (!subject.is_root()) {
      node_ready[node.id] = *ready;
      if (subject.lacks_data()) return {};
    }
    NodeStanding result{Truth::met, *ready};
    apply_timers(*node.spec, subject, result);
    if (node.spec->max_wait != Duration::zero()) max_wait = std::min(max_wait, node.spec->max_wait);
    return result;
  }

  NodeStanding stand_schedule(const Schedule& schedule) const {
    const bool has_tick =
        partition_ != nullptr ? partition_->has_tick || partition_->needs_run : has_pending_tick(job_, schedule);
    if (has_tick) return {Truth::met, now_.instant, now_.instant};
    if (partition_ == nullptr) return {};
    // A partition has one tick, which may have passed before the job was added.
    const auto& window = partition_->partition.window;
    return {window && window->end > job_.trigger.timetable->taken ? Truth::missing : Truth::silent};
  }

  std::optional<Reason> explain_tables(const Branch& node, const NodeStanding& standing) const {
    if (standing.truth == Truth::silent) return std::nullopt;
    if (standing.truth == Truth::met) {
      return Reason{.kind = Reason::Kind::timer,
                    .time = standing.due == Instant::max() ? std::nullopt : std::optional(now_.wall_at(standing.due)),
                    .detail = std::string(standing.setting)};
    }
    Reason reason{Reason::Kind::missing_inputs};
    if (node_ready.contains(node.id)) {
      reason.kind = Reason::Kind::no_data;
      for (const TableName& table : node.spec->required) {
        if (job_.inputs.items.at(table).lacks_data()) reason.names.push_back(table.value);
      }
    } else {
      reason.missing =
          details_of(job_, partition_, node.condition, Subject(job_, partition_, node).facts(now_.instant));
      if (partition_ != nullptr) reason.partition = partition_->partition.name;
      if (reason.missing.empty()) return std::nullopt;
    }
    return reason;
  }

  const Job& job_;
  const PartitionState* partition_;
  Moment now_;
};

}  // namespace

TreeStanding stand_tree(const Job& job, const PartitionState* partition, Moment now) {
  TreeWalk walk(job, partition, now);
  const NodeStanding root = walk.stand(job.root);
  return {root, std::move(walk.node_ready), walk.max_wait};
}

std::optional<Reason> explain_tree(const Job& job, const PartitionState* partition, Moment now) {
  return TreeWalk(job, partition, now).explain(job.root);
}

std::vector<Missing> missing_at_root(const Job& job, const PartitionState* partition, Instant now) {
  return details_of(job, partition, job.root.condition, Subject(job, partition, job.root).facts(now));
}

const Progress& progress_of(const Job& job, const PartitionState* partition) {
  if (partition != nullptr) return *partition;
  return job.trigger;
}

std::vector<Missing> details_of(const Job& job, const PartitionState* partition, const Condition& condition,
                                const Facts& facts) {
  std::vector<Missing> missing;
  for (const Condition* const node : missing_entries(condition, facts)) {
    Missing& item = missing.emplace_back(Missing{*node->entry});
    if (partition == nullptr) continue;
    for (const Condition& leaf : node->input != nullptr ? std::span(node, 1) : std::span(node->children)) {
      if (item.gaps.empty())
        item.gaps = gaps_in(*job.partition_by(), leaf.input->first, partition->partition,
                            present_slice(*partition, *leaf.input));
    }
  }
  return missing;
}

}  // namespace tablecue
