#include "actors/scheduler/scheduler.h"

#include <algorithm>

#include "actors/dispatcher/dispatcher_actor.h"
#include "actors/table/table_actor.h"
#include "base/text.h"
#include "storage/queries/backfills.h"

namespace tablecue {
namespace {

// The journal calls back on one thread, so what gathers its answers here needs no lock.

std::function<void()> after(std::size_t calls, std::function<void()> done) {
  return [state = std::make_shared<std::pair<std::size_t, std::function<void()>>>(calls, std::move(done))] {
    if (--state->first == 0) state->second();
  };
}

// Asks each of `sources` for one item of a page.
template <class Item, class Source, class Ask>
void gather(Journal& journal, const std::vector<Source>& sources, std::string next_token, Reply<Page<Item>> reply,
            Ask ask) {
  const auto page = std::make_shared<Page<Item>>(Page<Item>{std::vector<Item>(sources.size()), std::move(next_token)});
  const auto arrived = after(sources.size() + 1, [page, reply = std::move(reply)] { reply(std::move(*page)); });
  for (std::size_t index = 0; index < sources.size(); ++index) {
    ask(sources[index], [page, arrived, index](Result<Item> item) {
      page->items[index] = std::get<Item>(std::move(item));
      arrived();
    });
  }
  journal.submit({}, arrived);
}

Refusal unknown_name(std::string_view kind, std::string_view name, std::span<const std::string_view> known) {
  const auto nearest = nearest_spelling(name, known);
  return {Refusal::Kind::not_found, fmt::format("there is no {} {}{}", kind, quote(name),
                                                nearest ? ". Did you mean " + quote(*nearest) + "?" : "")};
}

// A few neighbours in sorted order are all that is worth comparing while the directory is locked.
template <class Map, class Key, class NameOf>
std::vector<std::string_view> neighbours(const Map& map, const Key& key, NameOf name_of) {
  constexpr std::size_t each_side = 100;
  auto at = map.lower_bound(key);
  for (std::size_t steps = 0; steps < each_side && at != map.begin(); ++steps) --at;
  std::vector<std::string_view> names;
  for (; at != map.end() && names.size() < 2 * each_side; ++at) names.push_back(name_of(at->first));
  return names;
}

}  // namespace

Scheduler::Scheduler(Context& context, Runtime& runtime, Launcher& launcher, const Limits& limits)
    : context_(context),
      runtime_(runtime),
      dispatcher_(runtime.spawn(make_dispatcher_actor(context, launcher, limits.max_running_commands))) {
  context.dispatcher = &dispatcher_;
  context.table_named = [this](const TableName& name) -> TableMailbox& {
    const std::lock_guard lock(mutex_);
    return mailbox_of(table_entry(name));
  };
  context.daemon.max_waiting_partitions = limits.max_waiting_partitions;
  context.daemon.files_id = [&launcher] { return launcher.files_id(); };
  context.daemon.is_draining = [this] { return is_draining_.load(); };
  context.daemon.is_at_rest = [&activity = context.activity](JobId job) { return activity.is_at_rest(job); };
}

Scheduler::NamedTable& Scheduler::table_entry(const TableName& name) {
  if (const auto found = table_index_.find(std::string_view(name.value)); found != table_index_.end()) return **found;
  // A start brings them in order.
  return **table_index_.insert(&*tables_.try_emplace(tables_.end(), name)).first;
}

TableMailbox& Scheduler::mailbox_of(NamedTable& table, Table stored) {
  TableMailbox*& mailbox = table.second.mailbox;
  if (mailbox == nullptr) mailbox = &runtime_.spawn(make_table_actor(context_, table.first, std::move(stored)));
  return *mailbox;
}

void Scheduler::describe(NamedTable& table, Reply<TableStatus> reply) {
  mailbox_of(table).send({DescribeTable{table.second.declared, std::move(reply), table.second.details->found}});
}

void Scheduler::ingest(std::vector<Notice> notices, std::string_view source,
                       std::function<void(const Tally&)> on_durable) {
  struct Progress {
    std::function<void(const Tally&)> on_durable{};
    Tally tally{};
    std::size_t awaited{};
    SharedActivity* spread{};  // Of a request to several tables.
  };
  const auto progress = std::make_shared<Progress>(Progress{std::move(on_durable)});
  std::vector<std::pair<TableMailbox*, Deliver>> deliveries;
  // Sorting keeps each table's notices in their order.
  if (!std::ranges::is_sorted(notices, {}, &Notice::table)) std::ranges::stable_sort(notices, {}, &Notice::table);

  std::unique_lock lock(mutex_);
  for (auto first = notices.begin(), last = first; first != notices.end(); first = last) {
    last = std::find_if(first, notices.end(), [&](const Notice& notice) { return notice.table != first->table; });
    const auto found = table_index_.find(std::string_view(first->table.value));
    if (found == table_index_.end() && tables_.size() - declared_tables_ >= max_undeclared_tables) {
      const auto count = static_cast<std::size_t>(last - first);
      progress->tally += {.accepted = count, .unwatched = count};
      continue;
    }
    NamedTable& table = found != table_index_.end() ? **found : table_entry(first->table);
    Deliver delivery{.source = std::string(source), .only_source = table.second.details->only_source};
    delivery.notices.assign(std::make_move_iterator(first), std::make_move_iterator(last));
    delivery.on_durable = [progress, declared = table.second.declared](const Tally& tally) {
      progress->tally += tally;
      if (!declared) progress->tally.unwatched += tally.accepted;
      if (--progress->awaited > 0) return;
      if (progress->spread != nullptr) --progress->spread->spread_requests;
      progress->on_durable(progress->tally);
    };
    deliveries.emplace_back(&mailbox_of(table), std::move(delivery));
  }
  lock.unlock();

  if (deliveries.empty()) {
    progress->on_durable(progress->tally);
    return;
  }
  progress->awaited = deliveries.size();
  std::unique_lock fan_out(context_.fan_out, std::defer_lock);
  if (deliveries.size() > 1) {
    ++(progress->spread = &context_.activity)->spread_requests;
    fan_out.lock();
  }
  for (auto& [table, delivery] : deliveries) table->send({std::move(delivery)});
}

void Scheduler::describe_table(const TableName& name, Reply<TableStatus> reply) {
  const std::lock_guard lock(mutex_);
  describe(known_table(name), std::move(reply));
}

void Scheduler::list_tables(const PageRequest& request, std::string_view search, Reply<Page<TableStatus>> reply) {
  const std::lock_guard lock(mutex_);
  std::vector<NamedTable*> tables;
  auto at = tables_.lower_bound(TableName{name_in_token(request.token)});
  for (; at != tables_.end() && tables.size() < request.limit; ++at) {
    if (search.empty() || ascii_lower(at->first.value).find(search) != std::string::npos) tables.push_back(&*at);
  }
  gather(context_.journal, tables, at == tables_.end() ? "" : token_for_name(at->first.value), std::move(reply),
         [this](NamedTable* table, Reply<TableStatus> item) { describe(*table, std::move(item)); });
}

void Scheduler::reset_table(const TableName& name, Reply<TableStatus> reply, Act act) {
  const std::lock_guard lock(mutex_);
  NamedTable& table = known_table(name);
  Deliver reset{.source = "operator", .on_durable = [](const Tally&) {}, .act = std::move(act)};
  reset.notices.push_back({.table = name, .commit = {.event = Event::reset}});
  mailbox_of(table).send({std::move(reset)});
  describe(table, std::move(reply));
}

void Scheduler::describe_job(const std::string& name, DescribeJob request) {
  const std::lock_guard lock(mutex_);
  jobs_.at(known_job(name, false)).mailbox->send({std::move(request)});
}

void Scheduler::set_paused(const std::string& name, SetPaused request) {
  const std::lock_guard lock(mutex_);
  jobs_.at(known_job(name, false)).mailbox->send({std::move(request)});
}

void Scheduler::list_jobs(const PageRequest& request, Reply<Page<JobStatus>> reply) {
  const std::lock_guard lock(mutex_);
  std::vector<TriggerMailbox*> jobs;
  const auto& names = job_names_.all();
  auto at = names.lower_bound(name_in_token(request.token));
  for (; at != names.end(); ++at) {
    if (at->second.removed) continue;
    if (jobs.size() == request.limit) break;
    jobs.push_back(jobs_.at(at->second.id).mailbox);
  }
  gather(context_.journal, jobs, at == names.end() ? "" : token_for_name(at->first), std::move(reply),
         [](TriggerMailbox* job, Reply<JobStatus> item) { job->send({DescribeJob{std::move(item)}}); });
}

void Scheduler::force(const std::string& job, Force request) {
  const std::lock_guard lock(mutex_);
  jobs_.at(known_job(job, false)).mailbox->send({std::move(request)});
}

void Scheduler::change_run(ChangeRun request) {
  const JobId owner = known_run(context_.journal.durable(), request.key).job_id;
  const std::lock_guard lock(mutex_);
  trigger_of(owner).send({std::move(request)});
}

void Scheduler::drain_commands(DrainCommands request) {
  is_draining_ = true;
  dispatcher_.send({std::move(request)});
}

void Scheduler::take_report(NodeReport report) {
  const JobId owner = known_run(context_.journal.durable(), report.id.key).job_id;
  const std::lock_guard lock(mutex_);
  trigger_of(owner).send({std::move(report)});
}

TriggerMailbox& Scheduler::trigger_of(JobId job) const {
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) throw conflict("a repair has lost the job of this run");
  return *found->second.mailbox;
}

JobId Scheduler::id_of(const std::string& job) const {
  const std::lock_guard lock(mutex_);
  return known_job(job, true);
}

std::vector<Watcher> Scheduler::watchers_of(const TableName& name) const {
  const std::lock_guard lock(mutex_);
  std::vector<Watcher> watchers;
  for (const JobId id : known_table(name).second.watchers) {
    const JobSpec& spec = *jobs_.at(id).spec;
    watchers.push_back({id, spec.name, spec.trigger.partition_by});
  }
  return watchers;
}

std::shared_ptr<const PartitionSpec> Scheduler::partition_by_of(JobId job) const {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(job);
  return found != jobs_.end() && found->second.spec ? found->second.spec->trigger.partition_by : nullptr;
}

void Scheduler::forget_log_files(const TableName& name, ForgetLogFiles request) {
  const std::lock_guard lock(mutex_);
  mailbox_of(table_entry(name)).send({std::move(request)});
}

Scheduler::NamedTable& Scheduler::known_table(const TableName& name) const {
  if (const auto found = table_index_.find(std::string_view(name.value)); found != table_index_.end()) return **found;
  const auto name_of = [](const TableName& table) -> std::string_view { return table.value; };
  throw unknown_name("table", name.value, neighbours(tables_, name, name_of));
}

JobId Scheduler::known_job(const std::string& name, bool even_if_removed) const {
  const auto& names = job_names_.all();
  const auto found = names.find(name);
  if (found == names.end()) throw unknown_name("job", name, neighbours(names, name, std::identity{}));
  if (!even_if_removed && found->second.removed) {
    throw not_found("job {} was removed from the configuration", quote(name));
  }
  return found->second.id;
}

}  // namespace tablecue
