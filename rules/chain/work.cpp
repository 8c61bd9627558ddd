#include "rules/chain/work.h"

#include "base/seams.h"
#include "rules/chain/chain.h"
#include "rules/chain/writes.h"
#include "rules/partition/firing.h"

namespace tablecue {
namespace {

std::optional<Chain::Mark> mark_of(const Chain& chain, const std::string& partition, const RunKey& run) {
  const auto found = chain.starts.find({partition, run});
  if (found == chain.starts.end()) return std::nullopt;
  return chain.work.at({found->second, partition, run}).mark;
}

void wake_waiters(Chain& chain, const std::string& partition) {
  for (auto at = chain.blocked.lower_bound({partition, 0}); at != chain.blocked.end() && at->first == partition;) {
    chain.unchecked.insert(at->second);
    at = chain.blocked.erase(at);
  }
}

// Work keeps its mark, unless it inherits an older one.
void set_work(Chain& chain, const Partition& partition, const RunKey& run, bool is_work,
              std::optional<Chain::Mark> inherited = {}) {
  auto mark = inherited;
  if (const auto known = chain.starts.extract({partition.name, run})) {
    const Chain::Mark own = chain.work.extract({known.mapped(), partition.name, run}).mapped().mark;
    mark = std::min(own, mark.value_or(own));
    if (!is_work) wake_waiters(chain, partition.name);
  }
  if (!is_work) return;
  const Window window = partition.window.value_or(Window{WallTime::min(), WallTime::max()});
  if (partition.window) chain.longest_window = std::max(chain.longest_window, window.end - window.start);
  chain.starts[{partition.name, run}] = window.start;
  chain.work[{window.start, partition.name, run}] = {mark ? *mark : ++chain.last_mark, window.end, partition.series};
}

const PartitionState* find_loaded(const Job& job, const std::string& name) {
  if (job.partition_by() == nullptr) return nullptr;
  const auto found = job.partitions->loaded.find(name);
  return found == job.partitions->loaded.end() ? nullptr : &found->second;
}

bool is_ready(const Job& job, const std::string& partition) {
  const PartitionState* const state = find_loaded(job, partition);
  return state != nullptr ? state->ready.has_value() : partition.empty() && job.trigger.ready;
}

bool is_pending(const Job& job, const std::string& partition) {
  if (const PartitionState* const state = find_loaded(job, partition)) return is_on_its_way(job, *state);
  return is_ready(job, partition) && !outlook_of(job).is_stopped;
}

void note_run(const Job& job, const Run& run) {
  const Partition partition = partition_of(run);
  const bool will_write = run.unfinished() && run.phase != Phase::held && run.cause != Cause::fingerprint;
  // A partition's changes go into a run when it gets a slot, and a whole job's when it is made.
  const bool takes_changes = (run.partition ? run.dispatched() : run.unfinished()) && !run.is_repeat;
  set_work(*job.chain, partition, run.key, will_write || job.chain->writes.contains(run.key),
           takes_changes && !is_ready(job, partition.name) ? mark_of(*job.chain, partition.name, {}) : std::nullopt);
  if (!run.unfinished()) wake_waiters(*job.chain, partition.name);
}

void note_changes(const Job& job, const PartitionState& state) {
  const std::string& name = state.partition.name;
  // A table's new life takes readiness away, and another table may give it back steps later. That is no new work.
  const bool is_undecided = state.is_open() && job.partitions->unjudged.contains(name) && mark_of(*job.chain, name, {});
  set_work(*job.chain, state.partition, {}, state.ready || state.needs_run || is_undecided);
  wake_waiters(*job.chain, name);
}

// A forced run that stays queued beside a free slot waits for something that may never come, unless that is its
// partition's own run, or an earlier partition.
bool gets_a_slot(const Job& job, const Run& run) {
  if (job.runs.count(OpenRuns::List::with_slot) > 0 || is_pending(job, run.partition.value_or(""))) return true;
  if (job.partition_by() == nullptr || !run.window || job.partitions->ready.empty()) return false;
  const std::string& oldest = *job.partitions->ready.begin();
  return oldest < *run.partition && is_pending(job, oldest);
}

std::optional<Obstacle> obstacle_in(const Step& step, const Work& work, Duration grace) {
  const Job& job = step.job;
  if (work.run.value.empty()) {
    if (!is_pending(job, work.partition) || TC_PLANTED("pending-upstream-not-awaited")) return std::nullopt;
    return Obstacle{work.partition, {}, job.depends_on_past()};
  }
  if (const Run* const run = job.runs.find(work.run); run != nullptr && run->unfinished()) {
    return gets_a_slot(job, *run) ? std::optional(Obstacle{work.partition, {}, !run->holds_slot()}) : std::nullopt;
  }
  const Instant until = writes_awaited_until(*job.chain, work.run, grace);
  if (until <= step.now.instant) return std::nullopt;
  return Obstacle{work.partition, until == Instant::max() ? std::nullopt : std::optional(until)};
}

}  // namespace

void note_work(Step& step) {
  const Job& job = step.job;
  Chain& chain = *job.chain;
  if (!std::exchange(chain.has_noted_work, true)) {
    for (const auto& [key, writes] : chain.writes) set_work(chain, writes.partition.value_or(Partition{}), key, true);
    for (const Run* const run : job.runs.all(OpenRuns::List::unfinished)) note_run(job, *run);
  }
  for (const auto& [key, run] : step.effects.save_runs) note_run(job, run);
  for (const auto& [key, partition] : std::exchange(chain.changed_writes, {})) {
    if (!chain.writes.contains(key) && job.runs.find(key) == nullptr) set_work(chain, {partition}, key, false);
    wake_waiters(chain, partition);
  }
  if (job.trigger.ready.has_value() != chain.starts.contains({"", {}}))
    set_work(chain, {}, {}, job.trigger.ready.has_value());
  if (!job.partitions) return;
  for (const std::string& name : job.partitions->visited) note_changes(job, job.partitions->loaded.at(name));
}

void carry_work_forward(Job& job, const std::string& partition, const RunKey& run, const Partition& next) {
  set_work(*job.chain, next, {}, true, mark_of(*job.chain, partition, run));
}

std::optional<Obstacle> find_obstacle(const Step& step, const Wait& wait, Chain::Mark bound) {
  const Chain& chain = *step.job.chain;
  // From the last back, as work tends to end in order, and one that waits for the last is woken once.
  const auto search = [&](const Work& first, const Work& end) -> std::optional<Obstacle> {
    for (auto at = chain.work.lower_bound(end); at != chain.work.begin() && (--at)->first >= first;) {
      if (at->second.mark > bound || (wait.window && at->second.end <= wait.window->start)) continue;
      if (are_apart(wait.series, at->second.series)) continue;
      if (auto obstacle = obstacle_in(step, at->first, wait.grace)) return obstacle;
    }
    return std::nullopt;
  };
  const WallTime undated = WallTime::min();
  const Work first_dated{undated + Duration(1)};
  const Work end{WallTime::max()};
  if (wait.partition.empty()) return search({undated}, end);
  // A day may be built from any region, and a region from any day.
  if (wait.window) {
    const WallTime earliest = std::max(wait.window->start, first_dated.start + chain.longest_window);
    const auto dated = search({earliest - chain.longest_window}, {wait.window->end});
    return dated ? dated : search({undated}, first_dated);
  }
  for (const std::string& name : {wait.partition, std::string()}) {
    if (auto obstacle = search({undated, name}, {undated, name + '\0'})) return obstacle;
  }
  return search(first_dated, end);
}

Chain::Outlook outlook_of(const Job& job) {
  const bool is_whole = job.partition_by() == nullptr;
  Chain::Outlook outlook{job.inputs.is_failing() || (is_whole && job.inputs.lacks_data())};
  std::string& line = outlook.line;
  if (const Run* const failure = job.runs.first(OpenRuns::List::unresolved_partition)) line += failure->key.value;
  if (job.has_dimensions() && job.depends_on_past()) {
    line += fmt::format("|{}|{}", job.runs.count(OpenRuns::List::unresolved_partition), job.partitions->times_behind);
  }
  if (job.runs.count(OpenRuns::List::with_slot) > 0 || is_whole) return outlook;
  const Partitions& partitions = *job.partitions;
  line += "|idle";
  for (const auto* const names : {&partitions.ready, &partitions.corrections}) {
    line += "|";
    if (!names->empty()) line += *names->begin() + (partitions.behind.contains(*names->begin()) ? " behind" : "");
  }
  if (partitions.behind.empty()) return outlook;
  const std::string& head = partitions.behind.begin()->second;
  line += (partitions.ready.contains(head) ? "|+" : "|-") + head;
  return outlook;
}

bool has_work(const Job& job) {
  return !job.chain->work.empty() || (job.partitions && !job.partitions->timers.empty());
}

}  // namespace tablecue
