#include "rules/chain/chain.h"

#include <algorithm>

#include "rules/chain/writes.h"
#include "rules/partition/firing.h"
#include "rules/run/lifecycle.h"
#include "rules/trigger/trigger.h"

namespace tablecue {
namespace {

std::set<JobId> ask_upstream(Step& step, const Wait& wait) {
  std::set<JobId> asked;
  for (const auto& [id, name] : step.job.chain->upstream) asked.insert(id);
  if (!asked.empty()) step.effects.asks.push_back(wait);
  return asked;
}

bool concerns(const Wait& wait, const std::string& partition, const std::optional<Window>& window) {
  if (wait.partition.empty() || partition.empty()) return true;
  if (wait.window && window) return wait.window->overlaps(*window);
  // A day may be built from any region, and a region from any day.
  return wait.partition == partition || wait.window.has_value() != window.has_value();
}

bool is_pending(const Job& job, const std::string& partition) {
  if (job.partition_by() == nullptr) {
    return partition.empty() && job.trigger.ready && table_errors(job).empty() && required_without_data(job).empty();
  }
  const auto found = job.partitions->loaded.find(partition);
  return found != job.partitions->loaded.end() && is_on_its_way(job, found->second);
}

void note_work(const Job& job, const Wait& wait, Chain::Waiter& waiter) {
  waiter.has_noted_work = true;
  if (job.partition_by() == nullptr) {
    waiter.pending.emplace();
  } else {
    for (const auto& [name, state] : job.partitions->loaded) {
      if (state.ready && concerns(wait, name, state.partition.window)) waiter.pending.insert(name);
    }
  }
  for (const Run& run : job.runs) {
    const bool will_write = run.unfinished() && !run.held && run.cause != Cause::fingerprint;
    if (will_write && concerns(wait, run.partition.value_or(""), run.window)) waiter.runs.insert(run.key);
  }
  for (const Write& write : job.chain->writes.items) {
    if (!write.partition || concerns(wait, write.partition->name, write.partition->window))
      waiter.runs.insert(write.run);
  }
}

bool is_ready(const Job& job, const std::string& partition) {
  if (job.partition_by() == nullptr) return job.trigger.ready.has_value();
  const auto found = job.partitions->loaded.find(partition);
  return found != job.partitions->loaded.end() && found->second.ready;
}

// A run that has succeeded may carry a correction forward, and what was pending may have become a run.
void follow_work(Step& step, const Wait& wait, Chain::Waiter& waiter) {
  const Job& job = step.job;
  const bool carries_forward = job.partition_by() != nullptr && job.spec->depends_on_past;
  for (const auto& [key, run] : step.effects.save_runs) {
    if (!carries_forward || run.state != RunState::succeeded || !run.window || !waiter.runs.contains(key)) continue;
    const Window window = *present_slot(job, {*run.partition, run.window}).window;
    const Partition next = partition_after(*job.partition_by(), window);
    if (concerns(wait, next.name, next.window) && read_partition(step, next).revision > 0) {
      waiter.pending.insert(next.name);
    }
  }
  for (const auto& [key, run] : step.effects.save_runs) {
    const std::string partition = run.partition.value_or("");
    // A partition's changes go into a run when it gets a slot, and a whole job's when it is made.
    const bool takes_changes = (run.partition ? run.dispatched() : run.unfinished()) && !run.is_repeat;
    if (takes_changes && !is_ready(job, partition) && waiter.pending.erase(partition) > 0) waiter.runs.insert(key);
  }
}

bool is_under_way(const Job& job, const RunKey& key) {
  const auto run = std::ranges::find(job.runs, key, &Run::key);
  if (run == job.runs.end() || !run->unfinished()) return false;
  if (taken_slots(job) > 0 || is_pending(job, run->partition.value_or(""))) return true;
  // A forced run that stays queued beside a free slot waits for something that may never come, unless that is an
  // earlier partition.
  if (job.partition_by() == nullptr || !job.spec->depends_on_past || !run->window) return false;
  const auto& loaded = job.partitions->loaded;
  const auto oldest = std::ranges::find_if(loaded, [](const auto& item) { return item.second.ready.has_value(); });
  return oldest != loaded.end() && oldest->first < *run->partition && is_on_its_way(job, oldest->second);
}

bool is_over(Step& step, const Wait& wait, Chain::Waiter& waiter, bool views_are_current) {
  const Job& job = step.job;
  if (!job.spec || job.paused() || halting_run(job) != nullptr) return true;
  if (!waiter.awaited.empty()) return false;
  if (!views_are_current) {
    if (waiter.has_noted_work) follow_work(step, wait, waiter);
    step.effects.look = true;
    return false;
  }
  if (!waiter.has_noted_work) note_work(job, wait, waiter);
  follow_work(step, wait, waiter);
  // Only the first of each is tested, so a long backfill costs each step little.
  auto& pending = waiter.pending;
  while (!pending.empty() && !is_pending(job, *pending.begin())) pending.erase(pending.begin());
  auto& runs = waiter.runs;
  while (!runs.empty() && !is_under_way(job, *runs.begin()) && !awaits_writes(step, *runs.begin(), wait.grace)) {
    runs.erase(runs.begin());
  }
  return pending.empty() && runs.empty();
}

void rejudge(Job& job, const std::string& partition) {
  if (job.partition_by() != nullptr) job.partitions->unjudged.insert(partition);
}

}  // namespace

void configure_chain(Step& step, Neighbours neighbours) {
  Job& job = step.job;
  if (!job.chain && neighbours.upstream.empty() && (!job.spec || job.spec->writes.empty())) return;
  if (!job.chain) job.chain = std::make_shared<Chain>();
  Chain& chain = *job.chain;
  chain.upstream = std::move(neighbours.upstream);
  chain.longest_grace = neighbours.longest_grace;
  // An edge that is gone may now run the other way, so to wait along it could last for ever.
  const auto is_gone = [&](JobId id) { return !chain.upstream.contains(id); };
  for (auto& [partition, asked] : chain.asked) std::erase_if(asked.awaited, is_gone);
  for (auto& [wait, waiter] : chain.waiters) std::erase_if(waiter.awaited, is_gone);
  std::erase_if(chain.asked, [&](const auto& item) { return item.first.empty() == (job.partition_by() != nullptr); });
}

Instant await_upstream(Step& step, const Partition& slot, Instant ready) {
  const Job& job = step.job;
  if (!job.chain || job.chain->upstream.empty()) return ready;
  const auto [asked, is_new] = job.chain->asked.try_emplace(slot.name);
  if (is_new) {
    asked->second.serial = ++job.chain->last_serial;
    asked->second.awaited =
        ask_upstream(step, {job.record.id, asked->second.serial, slot.name, slot.window, job.spec->upstream_grace});
  }
  if (asked->second.awaited.empty()) return ready;
  const Duration max_wait = job.spec->trigger.max_wait;
  return max_wait == Duration::zero() ? Instant::max() : ready + max_wait;
}

void forget_wait(Job& job, const std::string& partition) {
  if (job.chain) job.chain->asked.erase(partition);
}

std::vector<std::string> awaited_jobs(const Job& job, const std::string& partition) {
  std::vector<std::string> names;
  if (!job.chain) return names;
  if (const auto asked = job.chain->asked.find(partition); asked != job.chain->asked.end()) {
    for (const JobId id : asked->second.awaited) names.push_back(job.chain->upstream.at(id));
  }
  return names;
}

void on_asked(Step& step, JobId asker, const Wait& wait) {
  Job& job = step.job;
  if (!job.chain) job.chain = std::make_shared<Chain>();
  // A job without partitions may have read any of its upstream's.
  Wait own = job.partition_by() != nullptr ? wait : Wait{.job = wait.job, .serial = wait.serial, .grace = wait.grace};
  // Work on any earlier partition is carried forward to this one.
  if (own.window && job.spec->depends_on_past) own.window->start = WallTime::min();
  // A wait that comes down two sides of a diamond is passed on once.
  const auto [waiter, is_new] = job.chain->waiters.try_emplace(own);
  waiter->second.answers.push_back({asker, wait});
  if (is_new) waiter->second.awaited = ask_upstream(step, own);
}

void on_answered(Step& step, JobId upstream, const Wait& wait) {
  Chain& chain = *step.job.chain;
  if (const auto waiter = chain.waiters.find(wait); waiter != chain.waiters.end())
    waiter->second.awaited.erase(upstream);
  const auto asked = chain.asked.find(wait.partition);
  if (wait.job != step.job.record.id || asked == chain.asked.end() || asked->second.serial != wait.serial) return;
  asked->second.awaited.erase(upstream);
  rejudge(step.job, wait.partition);
}

void settle_waiters(Step& step, bool views_are_current) {
  auto& waiters = step.job.chain->waiters;
  for (auto item = waiters.begin(); item != waiters.end();) {
    if (is_over(step, item->first, item->second, views_are_current)) {
      std::ranges::move(item->second.answers, std::back_inserter(step.effects.answers));
      item = waiters.erase(item);
    } else {
      ++item;
    }
  }
}

}  // namespace tablecue
