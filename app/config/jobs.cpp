#include "app/config/jobs.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "app/config/notifications.h"
#include "app/config/schedule.h"
#include "app/config/target.h"
#include "base/glob.h"
#include "base/text.h"
#include "rules/calendar/calendar.h"
#include "rules/definition/graph.h"
#include "rules/definition/secrets.h"
#include "rules/run/references.h"

namespace tablecue::config {
namespace {

constexpr std::int64_t max_count = 1'000'000'000;

constexpr std::size_t max_description_bytes = 16'384;

std::string as_shown_text(const Value& value, std::size_t max_bytes) {
  if (value.node.kind == Node::Kind::null) return "";
  std::string text(trimmed(as_text(value)));
  if (text.size() > max_bytes) value.refuse(fmt::format("is longer than {} bytes", max_bytes));
  return text;
}

// Reads one job. Its trigger comes first and its parameters second, since references name what they hold.
class JobReader {
 public:
  JobReader(Reader& reader, Tables& tables, const Pools& pools) : reader_(reader), tables_(tables), pools_(pools) {}

  JobTrigger& trigger() { return trigger_; }

  JobSpec read(const Value& map, const Surroundings& around, std::vector<Value>& old_names) {
    const std::filesystem::path& folder = around.folder;
    const auto read_for_each = [&](const Value& value) {
      if (!reader_.variables().has_each())
        value.refuse("needs ${each} in the job's name, so that each job has its own");
    };
    std::optional<Value> emails;
    std::optional<Value> webhooks;
    const auto read_run = [&](const Value& value) {
      if (value.node.kind == Node::Kind::text && reader_.variables().is_stored(value.node.place))
        return pause_for_variable(value.text);
      run_.target = read_target(reader_, value, around, [&](const Value& text) { check(text, &run_.parameters); });
    };
    const auto read_retry_interval = [&](const Value& value) {
      run_.retry_interval = to_duration(as_number(value, 0, max_seconds * 1000, "milliseconds") / 1000);
    };
    const auto read_renamed_from = [&](const Value& value) {
      job_.labels.edit().renamed_from = as_name(value);
      old_names.push_back(value);
    };
    reader_.read_keys(
        map,
        {{"for_each", read_for_each},
         {"deadline",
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
         {"description",
          [&](const Value& value) { job_.labels.edit().description = as_shown_text(value, max_description_bytes); }},
         {"owner", [&](const Value& value) { job_.labels.edit().owner = as_shown_text(value, max_name_bytes); }},
         {"tags", [&](const Value& value) { read_tags(value); }},
         {"email_notifications", [&](const Value& value) { emails = value; }},
         {"webhook_notifications", [&](const Value& value) { webhooks = value; }}});
    reader_.mistakes().attempt([&] { job_.recipients = read_recipients(reader_, emails, webhooks, around); });
    if (job_.announce_writes && !has_writes_)
      reader_.mistakes().add(map.node.place, "announce_writes needs writes, which names the tables");
    job_.trigger = std::move(trigger_.spec);
    if (!job_.labels->missing_variable.empty()) job_.trigger.paused = true;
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
  // See without_missing_variables. A run that is forced meanwhile fails, and names the variable.
  void pause_for_variable(const std::string& name) {
    job_.labels.edit().missing_variable = name;
    run_.target = CommandTarget{.arguments = {secret_reference(name)}};
  }

  void read_pool(const Value& value) {
    run_.pool = as_name(value);
    if (pools_.contains(run_.pool)) return;
    std::vector<std::string_view> names;
    for (const auto& [name, pool] : pools_) names.push_back(name);
    value.refuse_as("Declare it under pools" + (value.written ? "" : reader_.mistakes().suggest(value.text, names)));
  }

  // A map, as a bundle has them, gives KEY:VALUE.
  void read_tags(const Value& tags) {
    if (tags.node.kind == Node::Kind::map) {
      reader_.read_entries(tags, "a tag", [&](const Entry& entry) {
        const Value value = reader_.value_of(entry.value, "a tag's value");
        const std::string text = as_shown_text(value, max_name_bytes);
        job_.labels.edit().tags.push_back(as_name(entry.key) + (text.empty() ? "" : ":" + text));
      });
    } else if (tags.node.kind == Node::Kind::text) {
      job_.labels.edit().tags.push_back(as_name(tags));
    } else {
      reader_.read_items(tags, [&](const Value& tag) { job_.labels.edit().tags.push_back(as_name(tag)); });
    }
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
    const std::vector<std::string> problems =
        check_references(value.text, {trigger_.watched, parameters, dimensions, trigger_.may_have_other_tables});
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
  if (entry.key.text.find("${each") != std::string::npos) {
    for (const Entry& key : reader_.entries_of(reader_.value_of(entry.value, "the job"), "a key")) {
      if (key.key.text != "for_each") continue;
      const auto name_of = [](const auto& other) { return other.first.key.text; };
      if (std::ranges::count(templates_, entry.key.text, name_of) > 0) entry.key.refuse("is declared twice");
      templates_.emplace_back(entry, key.value);
      return;
    }
  }
  const auto [first, added] = declared_.try_emplace(as_name(entry.key), Declaration{entry.key.node.place});
  if (!added) entry.key.refuse("is declared twice, first at " + reader_.mistakes().describe(first->second.place));
  add(read(entry));
}

Jobs::ReadJob Jobs::read(const Entry& entry) {
  ReadJob job{.place = entry.key.node.place};
  JobReader reader(reader_, tables_, pools_);
  job.spec = reader.read(reader_.value_of(entry.value, "the job"), around_, job.old_names);
  job.spec.name = entry.key.text;
  const TeamSpec& team = around_.team_at(job.place);
  if (!team.name.empty()) job.spec.labels.edit().team = team.name;
  const auto require_own = [&](const Value& name) {
    if (team.name.empty() || matches_any_glob(team.jobs, name.text)) return;
    name.refuse(fmt::format("{} is not among the jobs of team {}, which are {}", name.shown(), quote(team.name),
                            fmt::join(team.jobs, ", ")));
  };
  require_own(entry.key);
  std::ranges::for_each(job.old_names, require_own);
  job.gates = std::move(reader.trigger().gates);
  job.may_have_other_tables = reader.trigger().may_have_other_tables;
  return job;
}

void Jobs::add(ReadJob read) {
  JobSpec& job = read.spec;
  declared_.try_emplace(job.name, Declaration{read.place, true}).first->second.may_have_other_tables =
      read.may_have_other_tables;
  if (!read.gates.empty()) gates_[specs_.size()] = std::move(read.gates);
  std::ranges::move(read.old_names, std::back_inserter(old_names_));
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
      const bool is_unsure =
          declared_.at(job.name).may_have_other_tables || declared_.at(other.name).may_have_other_tables;
      if (shared.empty() && !is_unsure) refuse("watches none of these tables, so it could hold nothing back");
      for (const TableName& table : shared) {
        const Gate gate{table, other.name, have_same_partitions(job, other, table)};
        if (std::ranges::count(job.trigger.special.edit().gates, gate) == 0)
          job.trigger.special.edit().gates.push_back(gate);
      }
    }
    std::ranges::stable_sort(job.trigger.special.edit().gates, {}, &Gate::table);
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
  reader_.mistakes().add(
      declared_.at(first).place,
      fmt::format("{}: {}{}{}", problem, path, cycle.size() > max_shown ? "... -> " : "", quote(first)));
}

void Jobs::give_to(Config& config) {
  Mistakes& mistakes = reader_.mistakes();
  for (const auto& item : templates_) {
    mistakes.set_subject("job " + item.first.key.shown());
    mistakes.attempt([&] { expand(item.first, reader_.value_of(item.second, "for_each")); });
  }
  mistakes.set_subject("");
  std::unordered_map<std::string_view, Place> claimed;
  for (const Value& name : old_names_) {
    const auto [first, added] = claimed.try_emplace(name.text, name.node.place);
    if (const auto job = declared_.find(name.text); job != declared_.end()) {
      mistakes.add(name.node.place, fmt::format("renamed_from names {}, which is still a job, at {}", name.shown(),
                                                mistakes.describe(job->second.place)));
    } else if (!added) {
      mistakes.add(name.node.place, fmt::format("renamed_from names {}, which another job claims too, at {}",
                                                name.shown(), mistakes.describe(first->second)));
    }
  }
  refuse_cycle(upstreams_of(specs_), "writes makes a cycle, in which each job would start the next");
  if (!gates_.empty()) resolve_gates();
  config.jobs = std::move(specs_);
  config.left_out = std::move(left_out_);
}

}  // namespace tablecue::config
