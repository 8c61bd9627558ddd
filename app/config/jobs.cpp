#include "app/config/jobs.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "app/config/notifications.h"
#include "app/config/schedule.h"
#include "app/config/target.h"
#include "base/text.h"
#include "rules/calendar/calendar.h"
#include "rules/definition/graph.h"
#include "rules/run/references.h"

namespace tablecue::config {
namespace {

constexpr std::int64_t max_count = 1'000'000'000;

// Reads one job. Its trigger comes first and its parameters second, since references name what they hold.
class JobReader {
 public:
  JobReader(Reader& reader, Tables& tables, const Pools& pools) : reader_(reader), tables_(tables), pools_(pools) {}

  std::vector<NamedGate>& gates() { return trigger_.gates; }

  JobSpec read(const Value& map, const std::filesystem::path& folder, bool has_smtp, std::vector<Value>& old_names) {
    std::optional<Value> emails;
    std::optional<Value> webhooks;
    const auto read_run = [&](const Value& value) {
      run_.target = read_target(reader_, value, folder, [&](const Value& text) { check(text, &run_.parameters); });
    };
    const auto read_retry_interval = [&](const Value& value) {
      run_.retry_interval = to_duration(as_number(value, 0, max_seconds * 1000, "milliseconds") / 1000);
    };
    const auto read_renamed_from = [&](const Value& value) {
      job_.renamed_from = as_name(value);
      old_names.push_back(value);
    };
    reader_.read_keys(
        map,
        {{"deadline",
          [&](const Value& value) { job_.deadline = std::make_shared<const Deadline>(read_deadline(reader_, value)); }},
         {"trigger",
          [&](const Value& value) { trigger_ = read_trigger(reader_, tables_, value, job_.deadline != nullptr); }},
         {"parameters", [&](const Value& value) { read_parameters(value); }},
         {"run", read_run, Key::Presence::required},
         {"max_concurrent_runs",
          [&](const Value& value) { job_.max_concurrent_runs = as_integer(value, 1, max_count); }},
         {"pool", [&](const Value& value) { read_pool(value); }},
         {"priority", [&](const Value& value) { run_.priority = as_integer(value, -max_count, max_count); }},
         {"max_retries", [&](const Value& value) { run_.max_retries = as_integer(value, -1, max_count); }},
         {"min_retry_interval_millis", read_retry_interval},
         {"timeout_seconds", [&](const Value& value) { run_.timeout = as_seconds(value); }},
         {"idempotent", [&](const Value& value) { run_.idempotent = as_bool(value); }},
         {"depends_on_past", [&](const Value& value) { job_.depends_on_past = as_bool(value); }},
         {"renamed_from", read_renamed_from},
         {"announce_writes", [&](const Value& value) { job_.announce_writes = as_bool(value); }},
         {"writes", [&](const Value& value) { read_writes(value); }},
         {"upstream_grace_seconds", [&](const Value& value) { job_.upstream_grace = as_seconds(value); }},
         {"fingerprint", [&](const Value& value) { read_fingerprint(value, folder); }},
         {"expect_every_seconds", [&](const Value& value) { job_.expect_every = as_seconds(value); }},
         {"email_notifications", [&](const Value& value) { emails = value; }},
         {"webhook_notifications", [&](const Value& value) { webhooks = value; }}});
    reader_.mistakes().attempt([&] { job_.recipients = read_recipients(reader_, emails, webhooks, has_smtp); });
    if (job_.announce_writes && !has_writes_)
      reader_.mistakes().add(map.node.place, "announce_writes needs writes, which names the tables");
    job_.trigger = std::move(trigger_.spec);
    run_.file_arrival = trigger_.file_arrival;
    const auto schedules = job_.trigger.schedules();
    run_.time_zone = job_.trigger.partition_by ? job_.trigger.partition_by->time_zone
                     : schedules.empty()       ? ""
                                               : schedules.front()->time_zone;
    if (run_.time_zone == "UTC") run_.time_zone.clear();
    job_.run = std::make_shared<const RunSpec>(std::move(run_));
    return std::move(job_);
  }

 private:
  void read_pool(const Value& value) {
    run_.pool = as_name(value);
    if (pools_.contains(run_.pool)) return;
    std::vector<std::string_view> names;
    for (const auto& [name, pool] : pools_) names.push_back(name);
    value.refuse_as("Declare it under pools" + (value.written ? "" : reader_.mistakes().suggest(value.text, names)));
  }

  void read_writes(const Value& list) {
    has_writes_ = list.node.size > 0;
    reader_.read_items(list, [&](const Value& item) {
      const TableName name = as_table_name(item);
      if (tables_.tables_under(item) != std::vector{name})
        item.refuse_as("That is a view. Name the tables that the job writes");
      if (std::ranges::count(job_.writes, name, &WrittenTable::name) > 0) item.refuse("repeats " + item.shown());
      const TableSpec* const table = tables_.find(name);
      if (table == nullptr) return;
      if (job_.announce_writes && !table->readable && !table->source.empty()) {
        item.refuse_as(
            "That table's source names another sender, so it takes no announcement. Remove source or announce_writes");
      }
      job_.writes.push_back({name, table->readable});
    });
  }

  // It runs where the job's own command does, with the same variables and parameters.
  void read_fingerprint(const Value& value, const std::filesystem::path& folder) {
    const auto* const own = std::get_if<CommandTarget>(&run_.target);
    CommandTarget command = own != nullptr ? *own : CommandTarget{.working_dir = folder};
    command.arguments = read_command(reader_, value, [&](const Value& text) { check(text, &run_.parameters); });
    job_.fingerprint = std::make_shared<const RunSpec>(RunSpec{.target = std::move(command),
                                                               .parameters = run_.parameters,
                                                               .timeout = run_.timeout,
                                                               .pool = run_.pool,
                                                               .priority = run_.priority});
  }

  void read_parameters(const Value& parameters) {
    if (parameters.node.kind != Node::Kind::list) {
      reader_.read_entries(parameters, "a parameter's name", [&](const Entry& entry) {
        add_parameter(entry.key, reader_.value_of(entry.value, "parameter " + entry.key.shown()));
      });
      return;
    }
    reader_.read_items(parameters, [&](const Value& item) {
      std::optional<Value> name;
      std::optional<Value> text;
      reader_.read_keys(item, {{"name", [&](const Value& value) { name = value; }, Key::Presence::required},
                               {"default", [&](const Value& value) { text = value; }, Key::Presence::required}});
      if (name && text) add_parameter(*name, *text);
    });
  }

  void add_parameter(const Value& name, const Value& value) {
    if (as_name(name).find_first_of("`{}") != std::string::npos) name.refuse_as("Write a name without ` { or }");
    trigger_.has_secret_names = trigger_.has_secret_names || name.written;
    const auto [parameter, added] = run_.parameters.try_emplace(name.text);
    if (!added) name.refuse(name.shown() + " is repeated");
    parameter->second = as_text(value);
    check(value, nullptr);
  }

  void check(const Value& value, const TextMap* parameters) {
    const Shared<PartitionSpec>& spec = trigger_.spec.partition_by;
    const auto dimensions = spec ? std::span(spec->columns.dimensions) : std::span<const std::string>();
    const std::vector<std::string> problems = check_references(value.text, {trigger_.watched, parameters, dimensions});
    if (problems.empty()) return;
    // A problem's sentence quotes the reference and the nearest name, and either may come from the environment.
    const auto is_secret = [&](const TableName& table) { return tables_.is_secret(table); };
    if (value.written || trigger_.has_secret_names || std::ranges::any_of(trigger_.watched, is_secret)) {
      value.refuse("has a reference that is unknown, or that names no table or parameter of the job");
    }
    for (const std::string& problem : problems) reader_.mistakes().add(value.node.place, problem);
  }

  Reader& reader_;
  Tables& tables_;
  const Pools& pools_;
  JobSpec job_;
  RunSpec run_;
  JobTrigger trigger_;
  bool has_writes_{};
};

// Whether a name means the same partition of the table to both jobs.
bool have_same_partitions(const JobSpec& one, const JobSpec& other, const TableName& table) {
  const PartitionSpec* const first = one.trigger.partition_by.get();
  const PartitionSpec* const second = other.trigger.partition_by.get();
  if (first == nullptr || second == nullptr) return false;
  const PartitionColumns& own = first->columns_of(table);
  const PartitionColumns& theirs = second->columns_of(table);
  return first->is_dated == second->is_dated && first->time_zone == second->time_zone &&
         first->week_starts == second->week_starts && period_of(*first) == period_of(*second) &&
         own.names == theirs.names &&
         (first->columns.names == second->columns.names ||
          (first->columns.dimensions.empty() && second->columns.dimensions.empty())) &&
         !own.has_offsets() && !theirs.has_offsets();
}

}  // namespace

void Jobs::read_job(const Entry& entry) {
  const auto [first, added] = declared_.try_emplace(as_name(entry.key), entry.key.node.place);
  if (!added) entry.key.refuse("is declared twice, first at " + reader_.mistakes().describe(first->second));
  JobReader reader(reader_, tables_, pools_);
  JobSpec job = reader.read(reader_.value_of(entry.value, "the job"), folder_, has_smtp_, old_names_);
  if (!reader.gates().empty()) gates_[specs_.size()] = std::move(reader.gates());
  job.name = entry.key.text;
  // Generated jobs often differ only in what their references name.
  if (!specs_.empty() && job.run == specs_.back()->run) job.run = specs_.back()->run;
  specs_.push_back(std::make_shared<const JobSpec>(std::move(job)));
}

void Jobs::resolve_gates() {
  std::unordered_map<std::string_view, std::size_t> places;
  std::vector<std::string_view> names;
  for (std::size_t place = 0; place < specs_.size(); ++place)
    places[names.emplace_back(declared_.find(specs_[place]->name)->first)] = place;
  Upstreams awaited(specs_.size());
  for (const auto& [place, gates] : gates_) {
    JobSpec job = *specs_[place];
    reader_.mistakes().set_subject("job " + quote(job.name));
    for (const auto& [name, tables] : gates) {
      const auto refuse = [&, &name = name](const std::string& problem) {
        reader_.mistakes().add(name.node.place, fmt::format("passed names {}, which {}", name.shown(), problem));
      };
      if (!places.contains(name.text)) {
        if (!declared_.contains(name.text))
          refuse("is no job" + (name.written ? "" : reader_.mistakes().suggest(name.text, names)));
        continue;
      }
      const JobSpec& other = *specs_[awaited[place].emplace_back(places.at(name.text))];
      std::vector<TableName> shared;
      std::ranges::set_intersection(tables, other.trigger.watched_tables(), std::back_inserter(shared));
      if (shared.empty()) refuse("watches none of these tables, so it could hold nothing back");
      for (const TableName& table : shared) {
        const Gate gate{table, other.name, have_same_partitions(job, other, table)};
        if (std::ranges::count(job.trigger.gates, gate) == 0) job.trigger.gates.push_back(gate);
      }
    }
    std::ranges::stable_sort(job.trigger.gates, {}, &Gate::table);
    specs_[place] = std::make_shared<const JobSpec>(std::move(job));
  }
  reader_.mistakes().set_subject("");
  refuse_cycle(awaited, "passed makes a cycle, in which each job would wait for the one before");
}

void Jobs::refuse_cycle(const Upstreams& edges, std::string_view problem) {
  const std::vector<std::size_t> cycle = find_cycle(edges);
  if (cycle.empty()) return;
  constexpr std::size_t max_shown = 20;
  const std::string& first = specs_[cycle.front()]->name;
  std::string path;
  for (std::size_t at = 0; at < std::min(cycle.size(), max_shown); ++at)
    path += quote(specs_[cycle[at]]->name) + " -> ";
  reader_.mistakes().add(declared_.at(first), fmt::format("{}: {}{}{}", problem, path,
                                                          cycle.size() > max_shown ? "... -> " : "", quote(first)));
}

std::vector<std::shared_ptr<const JobSpec>> Jobs::finish() {
  Mistakes& mistakes = reader_.mistakes();
  std::unordered_map<std::string_view, Place> claimed;
  for (const Value& name : old_names_) {
    const auto [first, added] = claimed.try_emplace(name.text, name.node.place);
    if (const auto job = declared_.find(name.text); job != declared_.end()) {
      mistakes.add(name.node.place, fmt::format("renamed_from names {}, which is still a job, at {}", name.shown(),
                                                mistakes.describe(job->second)));
    } else if (!added) {
      mistakes.add(name.node.place, fmt::format("renamed_from names {}, which another job claims too, at {}",
                                                name.shown(), mistakes.describe(first->second)));
    }
  }
  refuse_cycle(upstreams_of(specs_), "writes makes a cycle, in which each job would start the next");
  if (!gates_.empty()) resolve_gates();
  return std::move(specs_);
}

}  // namespace tablecue::config
