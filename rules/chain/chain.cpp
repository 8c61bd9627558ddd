#include "rules/chain/chain.h"

#include "rules/chain/work.h"
#include "rules/chain/writes.h"
#include "rules/partition/firing.h"
#include "rules/run/lifecycle.h"

namespace tablecue {
namespace {

// What the job reads upstream for the partitions that the wait is for.
Wait widened(const Job& job, Wait wait) {
  const PartitionSpec* const spec = job.partition_by();
  if (spec == nullptr || !wait.window) return wait;
  const auto is_own = [&](Segment segment) { return std::ranges::count(spec->columns.dimensions, segment.first) > 0; };
  if (!job.partitions->shared_tables.empty() || !std::ranges::all_of(segments_of(wait.series), is_own))
    wait.series.clear();
  const auto period = job.partitions->stored.period ? job.partitions->stored.period : period_of(*spec);
  if (!period) return wait;
  const bool has_start = wait.window->start != WallTime::min();
  const Window last = *partition_holding(job, *period, wait.window->end - Duration(1)).window;
  const Window first = has_start ? *partition_holding(job, *period, wait.window->start).window : last;
  Window read{first.start, last.end};
  for (const auto& [table, columns] : spec->tables) {
    if (!columns.has_offsets()) continue;
    read = {std::min(read.start, window_read(*spec, columns, first).start),
            std::max(read.end, window_read(*spec, columns, last).end)};
  }
  wait.window = {has_start ? read.start : WallTime::min(), read.end};
  return wait;
}

bool reads_whole_table_of(const Job& job, JobId upstream) {
  const auto [first, end] = job.chain->neighbours.required_from.equal_range(upstream);
  return job.partition_by() != nullptr &&
         std::any_of(first, end, [&](const auto& item) { return !log_place_of(job, item.second).has_values; });
}

std::set<JobId> send_upstream(Step& step, const Wait& wait) {
  std::set<JobId> asked;
  for (const auto& [id, name] : step.job.chain->neighbours.upstream) {
    if (step.daemon.is_at_rest(id) && !step.job.chain->busy_at_refresh.contains(id)) continue;
    asked.insert(id);
    step.effects.asks.push_back({id, widened(step.job, wait)});
    step.effects.asks.back().wait.is_for_all = reads_whole_table_of(step.job, id);
  }
  return asked;
}

void answer(Step& step, Chain::WaiterId id) {
  Chain& chain = *step.job.chain;
  Chain::Waiter waiter = std::move(chain.waiters.extract(id).mapped());
  chain.waiter_for.erase(waiter.wait);
  chain.unchecked.erase(id);
  chain.blocked.erase({waiter.blocker, id});
  chain.hopeful.erase(id);
  std::ranges::move(waiter.answers, std::back_inserter(step.effects.answers));
}

void check_waiter(Step& step, Chain::WaiterId id, Chain::Waiter& waiter) {
  Chain& chain = *step.job.chain;
  if (!waiter.bound) waiter.bound = chain.last_mark;
  const auto obstacle = find_obstacle(step, waiter.wait, *waiter.bound);
  if (!obstacle) return answer(step, id);
  chain.blocked.erase({std::exchange(waiter.blocker, obstacle->partition), id});
  chain.blocked.emplace(obstacle->partition, id);
  if (obstacle->until) chain.timers.emplace(*obstacle->until, id);
  if (obstacle->is_hopeful) chain.hopeful.insert(id);
}

void recheck_all(Chain& chain) {
  for (const auto& [id, waiter] : chain.waiters) chain.unchecked.insert(chain.unchecked.end(), id);
}

}  // namespace

void configure_chain(Step& step, Neighbours neighbours) {
  Job& job = step.job;
  if (!job.chain && neighbours.upstream.empty() && (!job.spec || job.spec->writes.empty())) return;
  if (!job.chain) job.chain = std::make_shared<Chain>();
  Chain& chain = *job.chain;
  chain.neighbours = std::move(neighbours);
  // An edge that is gone may now run the other way, so to wait along it could last for ever.
  const auto is_gone = [&](JobId id) { return !chain.neighbours.upstream.contains(id); };
  for (auto& [partition, asked] : chain.asked) std::erase_if(asked.awaited, is_gone);
  for (auto& [id, waiter] : chain.waiters) std::erase_if(waiter.awaited, is_gone);
  std::erase_if(chain.asked, [&](const auto& item) { return item.first.empty() == (job.partition_by() != nullptr); });
  recheck_all(chain);
}

bool ask_upstream(Step& step, const Partition& partition) {
  const Job& job = step.job;
  if (!job.chain || job.chain->neighbours.upstream.empty()) return false;
  const auto [item, is_new] = job.chain->asked.try_emplace(partition.name);
  if (!is_new) return false;
  Chain::Asked& asked = item->second;
  asked.serial = ++job.chain->last_serial;
  asked.awaited = send_upstream(step, {job.record.id, asked.serial, partition.name, partition.window,
                                       job.spec->upstream_grace, partition.series});
  return !asked.awaited.empty();
}

bool awaits_upstream(const Job& job, const std::string& partition) {
  return job.chain && job.chain->asked.contains(partition) && !job.chain->asked.at(partition).awaited.empty();
}

std::vector<std::string> awaited_jobs(const Job& job, const std::string& partition) {
  std::vector<std::string> names;
  if (!awaits_upstream(job, partition)) return names;
  for (const JobId id : job.chain->asked.at(partition).awaited) names.push_back(job.chain->neighbours.upstream.at(id));
  return names;
}

void forget_wait(Job& job, const std::string& partition) {
  if (job.chain) job.chain->asked.erase(partition);
}

void on_asked(Step& step, JobId asker, const Wait& wait) {
  Job& job = step.job;
  if (!job.chain) return step.effects.answers.push_back({asker, wait});  // By its present definition it writes nothing.
  Chain& chain = *job.chain;
  // A job without partitions may have read any of its upstream's.
  const bool is_for_all = wait.is_for_all || job.partition_by() == nullptr;
  Wait own = is_for_all ? Wait{.job = wait.job, .serial = wait.serial, .grace = wait.grace} : wait;
  own.via = 0;
  // Work on any earlier partition is carried forward to this one.
  if (own.window && job.depends_on_past()) own.window->start = WallTime::min();
  // A wait that comes down two sides of a diamond is passed on once.
  const auto [item, is_new] = chain.waiter_for.try_emplace(own, chain.last_waiter + 1);
  if (is_new) {
    Wait passed_on = own;
    passed_on.via = ++chain.last_waiter;
    chain.waiters[chain.last_waiter] = {.wait = own, .awaited = send_upstream(step, passed_on)};
    chain.unchecked.insert(chain.last_waiter);
  }
  chain.waiters.at(item->second).answers.push_back({asker, wait});
}

void on_answered(Step& step, JobId upstream, const Wait& wait) {
  Chain& chain = *step.job.chain;
  if (const auto waiter = chain.waiters.find(wait.via); waiter != chain.waiters.end()) {
    waiter->second.awaited.erase(upstream);
    chain.unchecked.insert(wait.via);
  }
  const auto asked = chain.asked.find(wait.partition);
  if (wait.job != step.job.record.id || asked == chain.asked.end() || asked->second.serial != wait.serial) return;
  asked->second.awaited.erase(upstream);
  rejudge(step.job, wait.partition);
}

void settle_waiters(Step& step, Views views) {
  const Job& job = step.job;
  Chain& chain = *job.chain;
  if (chain.waiters.empty()) return chain.timers.clear();
  if (!job.spec || job.paused() || halting_run(job) != nullptr) {
    while (!chain.waiters.empty()) answer(step, chain.waiters.begin()->first);
    return;
  }
  // Until the job has done all that it can, a free slot says nothing of the work that has none.
  if (step.effects.has_more || !step.has(views, Views::fresh) || step.effects.needs != Views::stale) return;
  if (job.partitions) note_partition_runs(step);
  note_writes(step);
  note_work(step);
  const Chain::Outlook before = std::exchange(chain.outlook, outlook_of(job));
  if (before.is_stopped != chain.outlook.is_stopped) recheck_all(chain);
  if (before.line != chain.outlook.line) chain.unchecked.merge(std::exchange(chain.hopeful, {}));
  for (; !chain.timers.empty() && chain.timers.begin()->first <= step.now.instant;
       chain.timers.erase(chain.timers.begin())) {
    if (chain.waiters.contains(chain.timers.begin()->second)) chain.unchecked.insert(chain.timers.begin()->second);
  }
  while (!chain.unchecked.empty()) {
    const Chain::WaiterId id = *chain.unchecked.begin();
    Chain::Waiter& waiter = chain.waiters.at(id);
    const bool is_its_turn = waiter.awaited.empty();
    if (!step.spend() || (is_its_turn && !waiter.bound && !step.has(views, Views::complete))) return;
    chain.unchecked.erase(id);
    if (is_its_turn) check_waiter(step, id, waiter);
  }
  if (!chain.timers.empty()) step.wake_at(chain.timers.begin()->first);
}

void close_chain(Step& step) {
  close_writes(step);
  note_work(step);
}

}  // namespace tablecue
