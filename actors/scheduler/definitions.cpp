// The half of Scheduler that applies definitions.

#include "actors/scheduler/scheduler.h"
#include "actors/trigger/sleeper.h"
#include "base/seams.h"
#include "rules/chain/state.h"
#include "rules/definition/graph.h"
#include "rules/trigger/sleep.h"
#include "storage/records/records.h"

namespace tablecue {
namespace {

// More jobs than this are not told of their definitions at once, so that a table's turn never comes after thousands.
constexpr std::size_t max_configuring = 128;

std::vector<TableName> watched_by(const JobSpec* spec) {
  return spec != nullptr ? spec->trigger.watched_tables() : std::vector<TableName>{};
}

RecoveredJob* find_recovered(std::deque<RecoveredJob>& jobs, JobId id) {
  const auto found = std::ranges::lower_bound(jobs, id, {}, &RecoveredJob::id);
  return found != jobs.end() && found->id == id ? &*found : nullptr;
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
  table_index_.reserve(std::max(recovered.tables.size(), config.tables.size()));
  for (; !recovered.tables.empty(); recovered.tables.pop_front()) {
    auto& [name, stored] = recovered.tables.front();
    NamedTable& table = table_entry(name);
    table.second.is_followed = is_readable(stored);
    mailbox_of(table, std::move(stored));
  }
  restore_note_ = restore_note;
  recovered_ = std::move(recovered.jobs);
  for (RecoveredJob& stored : recovered_) {
    job_names_.restore(stored.name, {stored.id, stored.removed});
    add_job(stored);
  }
  reload(config, std::move(on_durable));
  restore_note_.reset();
  recovered_.clear();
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
  const auto apply = [&](JobId id, JobEntry& entry, const std::shared_ptr<const JobSpec>& spec) {
    auto links = chains.extract(id);
    const bool has_same_links = links ? entry.chain && *entry.chain == links.mapped() : !entry.chain;
    const bool has_same_spec = entry.spec == spec || (entry.spec && spec && *entry.spec == *spec);
    if (std::exchange(entry.is_configured, true) && has_same_spec && has_same_links) return;
    entry.chain = links ? std::make_shared<const ChainLinks>(std::move(links.mapped())) : nullptr;
    apply_job(id, entry, spec);
    RecoveredJob* const stored = find_recovered(recovered_, id);
    if (stored != nullptr && leaves_asleep(*stored, entry)) return;
    orders.push_back({entry.mailbox, spec, entry.chain});
    if (stored != nullptr) orders.back().missed = std::move(stored->missed);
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
  reloads_under_way_.push_back({std::move(orders),
                                [this, pools, follows = std::move(follows), on_durable = std::move(on_durable)] {
                                  if (pools.pools) dispatcher_.send({pools});
                                  for (const auto& [table, follow] : follows) table->send({follow});
                                  on_durable();
                                },
                                restore_note_});
  if (reloads_under_way_.size() == 1) send_orders();
}

SetPools Scheduler::with_pools_in_force(Pools pools) const {
  pools.insert(pools_->begin(), pools_->end());
  return {std::make_shared<const Pools>(std::move(pools))};
}

void Scheduler::apply_job(JobId id, JobEntry& entry, const std::shared_ptr<const JobSpec>& spec) {
  const std::vector<TableName> before = watched_by(entry.spec.get());
  const std::vector<TableName> watched = watched_by(spec.get());
  const std::lock_guard lock(mutex_);
  for (const TableName& name : before) {
    if (!std::ranges::binary_search(watched, name)) std::erase(known_table(name).second.watchers, id);
  }
  for (const TableName& name : watched) {
    std::vector<JobId>& watchers = known_table(name).second.watchers;
    if (!std::ranges::binary_search(before, name)) watchers.insert(std::ranges::lower_bound(watchers, id), id);
  }
  entry.spec = spec;
}

// Only at a start, before any table or job has been sent a message.
bool Scheduler::leaves_asleep(const RecoveredJob& stored, const JobEntry& entry) {
  if (stored.job || restore_note_ || !entry.spec || entry.chain || entry.spec->name != stored.name ||
      !only_waits_for_changes(*entry.spec) || entry.spec->trigger.watched_tables() != stored.watched) {
    return false;
  }
  entry.mailbox->prime({SleepOn{entry.spec}});
  if (TC_PLANTED("sleeper-watches-nothing")) return true;
  for (const TableName& name : stored.watched) context_.table_named(name).prime({Watch{stored.id, entry.mailbox}});
  return true;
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
    auto& [to, spec, chain, missed] = orders.front();
    const auto& restore_note = reloads_under_way_.front().restore_note;
    to->send({Configure{std::move(spec), std::move(chain), std::move(missed), restore_note, arrived}});
  }
  if (configuring_ > 0) return;
  ++configuring_;
  context_.journal.submit({}, arrived);
}

std::vector<std::pair<TableMailbox*, Follow>> Scheduler::apply_tables(const Config& config) {
  std::vector<std::pair<TableMailbox*, Follow>> follows;
  const auto apply = [&](NamedTable& table, const TableSpec* spec) {
    TableEntry& entry = table.second;
    declared_tables_ += spec != nullptr ? 1 : 0;
    declared_tables_ -= std::exchange(entry.declared, spec != nullptr) ? 1 : 0;
    const bool is_readable = spec != nullptr && spec->readable;
    std::shared_ptr<const TableSpec> followed = entry.details->followed;
    const bool is_same = is_readable ? followed && *followed == *spec : !entry.is_followed;
    if (!is_same) {
      followed = is_readable ? std::make_shared<const TableSpec>(*spec) : nullptr;
      follows.emplace_back(&mailbox_of(table), Follow{followed, config.limits.max_read_failure});
    }
    entry.is_followed = is_readable;
    entry.details = {};
    if (spec != nullptr && (followed || spec->found || !spec->source.empty()))
      entry.details.edit() = {std::move(followed), spec->found, spec->source};
  };
  std::vector<NamedTable*> before = std::exchange(declared_, {});
  if (reloads_ == 1) {
    for (NamedTable& table : tables_) before.push_back(&table);
  }
  declared_.reserve(config.tables.size());
  for (const TableSpec& spec : config.tables) {
    const std::lock_guard lock(mutex_);
    NamedTable& table = *declared_.emplace_back(&table_entry(spec.name));
    table.second.reload = reloads_;
    apply(table, &spec);
  }
  for (NamedTable* const table : before) {
    if (table->second.reload == reloads_) continue;
    const std::lock_guard lock(mutex_);
    apply(*table, nullptr);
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
    for (const Gate& gate : config.jobs[job]->trigger.special->gates) {
      const JobId id = job_names_.all().at(gate.job).id;
      if (!chains[ids[job]].neighbours.gates.emplace(gate.job, id).second) continue;
      chains[id].neighbours.is_gate = true;
      below[id].push_back(ids[job]);
      chains[id].gated.push_back(jobs_.at(ids[job]).mailbox);
    }
  }
  for (const auto& [id, tables] : ever_written_) {
    const std::lock_guard lock(mutex_);
    for (const TableName& table : tables) chains[id].written[table] = &mailbox_of(table_entry(table));
  }
  const std::lock_guard lock(mutex_);
  below_.swap(below);
  return chains;
}

void Scheduler::add_job(RecoveredJob& stored) {
  if (stored.job && stored.job->chain) {
    for (const auto& [run, writes] : stored.job->chain->writes) {
      for (const Write& write : writes.tables) ever_written_[stored.id].insert(write.table);
    }
  }
  jobs_.try_emplace(jobs_.end(), stored.id)->second.mailbox =
      &runtime_.spawn(stored.job ? make_trigger_actor(context_, std::move(*stored.job))
                                 : make_trigger_actor(context_, std::move(stored.asleep)));
}

JobId Scheduler::claim_job(const JobSpec& spec) {
  const auto named = job_names_.all().find(spec.name);
  if (named != job_names_.all().end() && !named->second.removed) return named->second.id;
  const std::lock_guard lock(mutex_);
  return job_names_.claim(spec, [&] {
    const JobId id{context_.journal.next_sequence().value};
    RecoveredJob fresh{.id = id, .asleep = encode_to_keep(SleepingJob{.record = {.id = id}})};
    add_job(fresh);
    return id;
  });
}

}  // namespace tablecue
