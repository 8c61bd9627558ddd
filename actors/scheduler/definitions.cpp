// The half of Scheduler that applies definitions.

#include "storage/records/definitions.h"

#include "actors/scheduler/scheduler.h"
#include "actors/trigger/trigger_actor.h"
#include "rules/chain/state.h"
#include "rules/definition/graph.h"

namespace tablecue {
namespace {

// More jobs than this are not told of their definitions at once, so that a table's turn never comes after thousands.
constexpr std::size_t max_configuring = 128;

std::set<TableName> watched_by(const JobSpec* spec) {
  const std::vector<TableName> tables = spec != nullptr ? spec->trigger.watched_tables() : std::vector<TableName>{};
  return {tables.begin(), tables.end()};
}

void add_upstream(Neighbours& neighbours, const JobSpec& job, JobId id, const JobSpec& upstream) {
  neighbours.upstream[id] = upstream.name;
  if (!job.trigger.partition_by) return;
  const std::vector<TableName> required = job.trigger.required_tables();
  for (const WrittenTable& table : upstream.writes) {
    if (std::ranges::binary_search(required, table.name)) neighbours.required_from.emplace(id, table.name);
    if (upstream.trigger.partition_by && (table.readable || !upstream.announce_writes))
      neighbours.silent_writers.emplace(table.name, Writer{id, upstream.trigger.partition_by});
  }
}

}  // namespace

void Scheduler::start(Recovered recovered, const Config& config, const std::optional<std::string>& restore_note,
                      std::function<void()> on_durable) {
  dispatcher_.send({Reserve{std::move(recovered.launched_commands)}});
  while (!recovered.tables.empty()) {
    auto table = recovered.tables.extract(recovered.tables.begin());
    table_entry(table.key(), std::move(table.mapped()));
  }
  restore_note_ = restore_note;
  while (!recovered.jobs.empty()) {
    RecoveredJob stored = std::move(recovered.jobs.extract(recovered.jobs.begin()).mapped());
    const JobRecord& record = stored.job.record;
    job_names_.restore(record.name, {record.id, record.removed});
    if (!stored.missed.empty()) missed_[record.id] = std::move(stored.missed);
    add_job(std::move(stored.job));
  }
  reload(config, std::move(on_durable));
  restore_note_.reset();
}

void Scheduler::share_unchanged(Config& config) const {
  for (auto& spec : config.jobs) {
    const auto named = job_names_.all().find(spec->name);
    if (named == job_names_.all().end()) continue;
    if (const auto& in_force = jobs_.at(named->second.id).spec; in_force && *in_force == *spec) spec = in_force;
  }
}

// Only this thread changes the jobs, so it reads them without the lock, and takes that for one change at a time.
void Scheduler::reload(const Config& config, std::function<void()> on_durable) {
  ++reloads_;
  auto follows = apply_tables(config);
  std::vector<JobId> ids;
  ids.reserve(config.jobs.size());
  for (const auto& spec : config.jobs) jobs_.at(ids.emplace_back(claim_job(*spec))).reload = reloads_;
  std::map<JobId, ChainLinks> chains = chains_for(config, ids);

  // New ones first, so that no job meets a pool that is unknown. At a start they wait for the attempts under way.
  SetPools pools;
  if (!pools_ || *pools_ != config.pools) {
    if (pools_) dispatcher_.send({with_pools_in_force(config.pools)});
    pools.pools = pools_ = std::make_shared<const Pools>(config.pools);
  }

  std::deque<Order> orders;
  for (Batch& batch : definition_changes(context_.journal.durable(), config.definitions)) {
    orders.push_back({.batch = std::move(batch)});
  }
  const auto apply = [&](JobId id, JobEntry& entry, const std::shared_ptr<const JobSpec>& spec) {
    auto links = chains.extract(id);
    const bool has_same_links = links ? entry.chain && *entry.chain == links.mapped() : !entry.chain;
    const bool has_same_spec = entry.spec == spec || (entry.spec && spec && *entry.spec == *spec);
    if (std::exchange(entry.is_configured, true) && has_same_spec && has_same_links) return;
    entry.chain = links ? std::make_shared<const ChainLinks>(std::move(links.mapped())) : nullptr;
    orders.push_back(apply_job(id, entry, spec));
  };
  for (const auto& [name, named] : job_names_.all()) {
    if (named.removed || jobs_.at(named.id).reload == reloads_) continue;
    const std::lock_guard lock(mutex_);
    job_names_.remove(name);
  }
  for (auto& [id, entry] : jobs_) {
    if (entry.reload != reloads_) apply(id, entry, nullptr);
  }
  for (std::size_t job = 0; job < ids.size(); ++job) apply(ids[job], jobs_.at(ids[job]), config.jobs[job]);

  // Readings begin only when every job watches its tables, since a job may need to hear of the first commit.
  const std::lock_guard lock(orders_mutex_);
  reloads_under_way_.push_back(
      {std::move(orders), [this, pools, follows = std::move(follows), on_durable = std::move(on_durable)] {
         if (pools.pools) dispatcher_.send({pools});
         for (const auto& [table, follow] : follows) table->send({follow});
         on_durable();
       }});
  if (reloads_under_way_.size() == 1) send_orders();
}

SetPools Scheduler::with_pools_in_force(Pools pools) const {
  pools.insert(pools_->begin(), pools_->end());
  return {std::make_shared<const Pools>(std::move(pools))};
}

Scheduler::Order Scheduler::apply_job(JobId id, JobEntry& entry, const std::shared_ptr<const JobSpec>& spec) {
  const std::set<TableName> before = watched_by(entry.spec.get());
  const std::set<TableName> watched = watched_by(spec.get());
  Order order{entry.mailbox, {.spec = spec, .chain = entry.chain, .restore_note = restore_note_}};
  if (auto missed = missed_.extract(id)) order.request.missed = std::move(missed.mapped());
  const std::lock_guard lock(mutex_);
  for (const TableName& name : before) {
    if (!watched.contains(name)) tables_.at(name).watchers.erase(id);
  }
  for (const TableName& name : watched) {
    TableEntry& table = tables_.at(name);
    table.watchers.insert(id);
    order.request.tables[name] = table.mailbox;
  }
  if (spec) {
    for (const TableName& name : spec->trigger.required_tables()) order.request.tables[name] = tables_.at(name).mailbox;
  }
  entry.spec = spec;
  return order;
}

// Needs orders_mutex_ held. Each answer comes back here, on the journal's thread.
void Scheduler::send_orders() {
  auto& orders = reloads_under_way_.front().orders;
  const auto arrived = [this] {
    std::function<void()> done;
    {
      const std::lock_guard lock(orders_mutex_);
      --configuring_;
      if (configuring_ == 0 && reloads_under_way_.front().orders.empty()) {
        done = std::move(reloads_under_way_.front().on_durable);
        reloads_under_way_.pop_front();
      }
      if (!reloads_under_way_.empty() && (done || !reloads_under_way_.front().orders.empty())) send_orders();
    }
    if (done) done();
  };
  for (; !orders.empty() && configuring_ < max_configuring; orders.pop_front(), ++configuring_) {
    auto& [to, request, batch] = orders.front();
    request.on_durable = arrived;
    to != nullptr ? to->send({std::move(request)}) : context_.journal.submit(std::move(batch), arrived);
  }
  if (configuring_ > 0) return;
  ++configuring_;
  context_.journal.submit({}, arrived);
}

std::vector<std::pair<TableMailbox*, Follow>> Scheduler::apply_tables(const Config& config) {
  std::vector<std::pair<TableMailbox*, Follow>> follows;
  const auto follow = [&](TableEntry& entry, const TableSpec* spec) {
    const bool is_same = spec != nullptr ? entry.followed && *entry.followed == *spec : !entry.is_followed;
    if (is_same) return;
    entry.is_followed = spec != nullptr;
    entry.followed = spec != nullptr ? std::make_shared<const TableSpec>(*spec) : nullptr;
    follows.emplace_back(entry.mailbox, Follow{entry.followed, config.limits.max_read_failure});
  };
  std::vector<TableEntry*> before = std::exchange(declared_, {});
  if (reloads_ == 1) {
    for (auto& [name, entry] : tables_) before.push_back(&entry);
  }
  for (const TableSpec& spec : config.tables) {
    const std::lock_guard lock(mutex_);
    TableEntry& entry = *declared_.emplace_back(&table_entry(spec.name));
    entry.reload = reloads_;
    declared_tables_ += std::exchange(entry.declared, true) ? 0 : 1;
    entry.only_source = spec.source;
    entry.found = spec.found;
    follow(entry, spec.readable ? &spec : nullptr);
  }
  for (TableEntry* const entry : before) {
    if (entry->reload == reloads_) continue;
    const std::lock_guard lock(mutex_);
    declared_tables_ -= std::exchange(entry->declared, false) ? 1 : 0;
    entry->only_source.clear();
    entry->found.reset();
    follow(*entry, nullptr);
  }
  return follows;
}

std::map<JobId, ChainLinks> Scheduler::chains_for(const Config& config, const std::vector<JobId>& ids) {
  std::map<JobId, ChainLinks> chains;
  Duration longest_grace{};
  std::map<JobId, std::vector<JobId>> below;
  const Upstreams upstreams = upstreams_of(config.jobs);
  for (std::size_t job = 0; job < upstreams.size(); ++job) {
    for (const WrittenTable& table : config.jobs[job]->writes) ever_written_[ids[job]].insert(table.name);
    for (const std::size_t upstream : upstreams[job]) {
      chains[ids[job]].upstream[ids[upstream]] = jobs_.at(ids[upstream]).mailbox;
      add_upstream(chains[ids[job]].neighbours, *config.jobs[job], ids[upstream], *config.jobs[upstream]);
      below[ids[upstream]].push_back(ids[job]);
      longest_grace = std::max(longest_grace, config.jobs[job]->upstream_grace);
    }
  }
  for (const auto& feeders : upstreams) {
    for (const std::size_t upstream : feeders) chains[ids[upstream]].neighbours.longest_grace = longest_grace;
  }
  for (std::size_t job = 0; job < ids.size(); ++job) {
    for (const Gate& gate : config.jobs[job]->trigger.gates) {
      const JobId id = job_names_.all().at(gate.job).id;
      if (!chains[ids[job]].neighbours.gates.emplace(gate.job, id).second) continue;
      chains[id].neighbours.is_gate = true;
      below[id].push_back(ids[job]);
      chains[id].gated.push_back(jobs_.at(ids[job]).mailbox);
    }
  }
  for (const auto& [id, tables] : ever_written_) {
    const std::lock_guard lock(mutex_);
    for (const TableName& table : tables) chains[id].written[table] = table_entry(table).mailbox;
  }
  const std::lock_guard lock(mutex_);
  below_.swap(below);
  return chains;
}

void Scheduler::add_job(Job job) {
  const JobId id = job.record.id;
  if (job.chain) {
    for (const auto& [run, writes] : job.chain->writes) {
      for (const Write& write : writes.tables) ever_written_[id].insert(write.table);
    }
  }
  jobs_[id].mailbox = &runtime_.spawn(make_trigger_actor(context_, dispatcher_, std::move(job)));
}

JobId Scheduler::claim_job(const JobSpec& spec) {
  const auto named = job_names_.all().find(spec.name);
  if (named != job_names_.all().end() && !named->second.removed) return named->second.id;
  const std::lock_guard lock(mutex_);
  return job_names_.claim(spec, [&] {
    const JobId id{context_.journal.next_sequence().value};
    add_job({.record = {.id = id}});
    return id;
  });
}

}  // namespace tablecue
