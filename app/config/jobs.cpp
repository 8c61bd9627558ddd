#include "app/config/jobs.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "app/config/notifications.h"
#include "app/config/partition_by.h"
#include "app/config/target.h"
#include "base/text.h"
#include "rules/definition/graph.h"
#include "rules/run/references.h"

namespace tablecue::config {
namespace {

constexpr std::int64_t max_count = 1'000'000'000;

void sort_distinct(std::vector<TableName>& tables) {
  std::ranges::sort(tables);
  tables.erase(std::unique(tables.begin(), tables.end()), tables.end());
}

// Reads one job. Its trigger comes first and its parameters second, since references name what they hold.
class JobReader {
 public:
  JobReader(Reader& reader, Tables& tables) : reader_(reader), tables_(tables) {}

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
        map, {{"trigger", [&](const Value& value) { read_trigger(value); }, Key::Presence::required},
              {"parameters", [&](const Value& value) { read_parameters(value); }},
              {"run", read_run, Key::Presence::required},
              {"max_concurrent_runs",
               [&](const Value& value) { job_.max_concurrent_runs = as_integer(value, 1, max_count); }},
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
    job_.run = std::make_shared<const RunSpec>(std::move(run_));
    return std::move(job_);
  }

 private:
  void read_trigger(const Value& map) {
    const auto read_pause = [&](const Value& value) {
      job_.trigger.paused = as_choice(value, {"UNPAUSED", "PAUSED"}) == 1;
    };
    bool has_kind = false;
    const auto one_kind = [&](void (JobReader::*read)(const Value&)) -> ReadValue {
      return [&, read](const Value& value) {
        if (std::exchange(has_kind, true)) value.refuse("cannot stand beside table_update");
        (this->*read)(value);
      };
    };
    reader_.read_keys(map, {{"table_update", one_kind(&JobReader::read_update)},
                            {"file_arrival", one_kind(&JobReader::read_file_arrival)},
                            {"pause_status", read_pause},
                            {"periodic"}});
    if (!has_kind) map.refuse("needs table_update or file_arrival");
  }

  void read_min_interval(const Value& value) {
    if (std::exchange(has_min_interval_, true)) value.refuse("repeats min_time_between_triggers_seconds");
    job_.trigger.min_interval = as_seconds(value);
  }

  void read_min_time_from(const Value& value) {
    job_.trigger.min_time_from = static_cast<TriggerSpec::MinTimeFrom>(as_choice(value, {"trigger", "completion"}));
  }

  void read_file_arrival(const Value& map) {
    TriggerSpec& trigger = job_.trigger;
    const auto read_url = [&](const Value& value) {
      const TableSpec& table = tables_.files_at(value);
      trigger.entries.push_back({table.name, {table.name}});
      if (table.expect_every != Duration::zero()) trigger.expected.emplace_back(table.name, table.expect_every);
      base_tables_.push_back(table.name);
      has_secret_names_ = has_secret_names_ || value.written;
      // As it is written, unless that is a path, which may mean another folder to the command.
      run_.file_arrival = table.location.starts_with('/') && !value.text.starts_with('/')
                              ? table.location
                              : std::string(trimmed(value.text));
    };
    reader_.read_keys(
        map, {{"url", read_url, Key::Presence::required},
              {"wait_after_last_change_seconds", [&](const Value& value) { trigger.quiet = as_seconds(value); }},
              {"min_time_between_triggers_seconds", [&](const Value& value) { read_min_interval(value); }},
              {"min_time_between_triggers", [&](const Value& value) { read_min_interval(value); }},
              {"max_wait_seconds", [&](const Value& value) { trigger.max_wait = as_seconds(value); }},
              {"min_time_from", [&](const Value& value) { read_min_time_from(value); }}});
  }

  void read_update(const Value& map) {
    TriggerSpec& trigger = job_.trigger;
    const auto read_condition = [&](const Value& value) {
      trigger.condition = static_cast<TriggerSpec::Condition>(as_choice(value, {"ANY_UPDATED", "ALL_UPDATED"}));
    };
    const auto read_start_from = [&](const Value& value) {
      trigger.start_from = static_cast<TriggerSpec::StartFrom>(as_choice(value, {"beginning", "now"}));
    };
    reader_.read_keys(
        map, {{"table_names", [&](const Value& value) { read_table_names(value); }, Key::Presence::required},
              {"condition", read_condition},
              {"wait_after_last_change_seconds", [&](const Value& value) { trigger.quiet = as_seconds(value); }},
              {"min_time_between_triggers_seconds", [&](const Value& value) { read_min_interval(value); }},
              {"min_time_between_triggers", [&](const Value& value) { read_min_interval(value); }},
              {"max_wait_seconds", [&](const Value& value) { trigger.max_wait = as_seconds(value); }},
              {"min_time_from", [&](const Value& value) { read_min_time_from(value); }},
              {"expire_after_seconds", [&](const Value& value) { trigger.expire_after = as_seconds(value); }},
              {"start_from", read_start_from},
              {"requires", [&](const Value& value) { read_required(value); }},
              {"partition_by", [&](const Value& value) { read_partitions(value); }},
              {"late_data",
               [&](const Value& value) {
                 partitions_for(value).ignores_late_data = as_choice(value, {"rerun", "ignore"}) == 1;
               }},
              {"late_data_within_seconds",
               [&](const Value& value) { partitions_for(value).late_data_within = as_seconds(value); }}});
  }

  void read_partitions(const Value& value) {
    job_.trigger.partition_by = partitions_ = std::make_shared<PartitionSpec>();
    std::vector<TableName> tables = base_tables_;
    std::ranges::copy(job_.trigger.required, std::back_inserter(tables));
    *partitions_ = read_partition_by(reader_, value, tables);
  }

  PartitionSpec& partitions_for(const Value& key) const {
    if (!partitions_) key.refuse("needs partition_by");
    return *partitions_;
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
    job_.fingerprint = std::make_shared<const RunSpec>(
        RunSpec{.target = std::move(command), .parameters = run_.parameters, .timeout = run_.timeout});
  }

  void read_table_names(const Value& list) {
    std::set<TableName> seen;
    reader_.read_items(list, [&](const Value& item) {
      TriggerEntry entry{as_table_name(item), tables_.tables_under(item)};
      if (!seen.insert(entry.name).second) item.refuse("repeats " + item.shown());
      has_secret_names_ = has_secret_names_ || item.written;
      base_tables_.insert(base_tables_.end(), entry.tables.begin(), entry.tables.end());
      job_.trigger.entries.push_back(std::move(entry));
    });
    if (list.node.size == 0) list.refuse("is empty, so the job would never fire");
    sort_distinct(base_tables_);
    for (const TableName& name : base_tables_) {
      const TableSpec* const table = tables_.find(name);
      if (table != nullptr && table->has_snapshots()) job_.trigger.snapshot_tables.push_back(name);
      if (table != nullptr && table->has_files()) job_.trigger.file_tables.push_back(name);
    }
    for (const TableName& name : base_tables_) {
      const TableSpec* const table = tables_.find(name);
      if (table != nullptr && table->expect_every != Duration::zero())
        job_.trigger.expected.emplace_back(name, table->expect_every);
    }
  }

  void read_required(const Value& list) {
    reader_.read_items(list, [&](const Value& item) {
      std::ranges::move(tables_.tables_under(item), std::back_inserter(job_.trigger.required));
    });
    sort_distinct(job_.trigger.required);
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
    has_secret_names_ = has_secret_names_ || name.written;
    const auto [parameter, added] = run_.parameters.try_emplace(name.text);
    if (!added) name.refuse(name.shown() + " is repeated");
    parameter->second = as_text(value);
    check(value, nullptr);
  }

  void check(const Value& value, const TextMap* parameters) {
    const std::vector<std::string> problems = check_references(value.text, {base_tables_, parameters});
    if (problems.empty()) return;
    // A problem's sentence quotes the reference and the nearest name, and either may come from the environment.
    const auto is_secret = [&](const TableName& table) { return tables_.is_secret(table); };
    if (value.written || has_secret_names_ || std::ranges::any_of(base_tables_, is_secret)) {
      value.refuse("has a reference that is unknown, or that names no table or parameter of the job");
    }
    for (const std::string& problem : problems) reader_.mistakes().add(value.node.place, problem);
  }

  Reader& reader_;
  Tables& tables_;
  JobSpec job_;
  RunSpec run_;
  std::vector<TableName> base_tables_;
  bool has_secret_names_{};
  bool has_min_interval_{};
  bool has_writes_{};
  std::shared_ptr<PartitionSpec> partitions_;
};

}  // namespace

void Jobs::read_job(const Entry& entry) {
  const auto [first, added] = declared_.try_emplace(as_name(entry.key), entry.key.node.place);
  if (!added) entry.key.refuse("is declared twice, first at " + reader_.mistakes().describe(first->second));
  JobSpec job =
      JobReader(reader_, tables_).read(reader_.value_of(entry.value, "the job"), folder_, has_smtp_, old_names_);
  job.name = entry.key.text;
  // Generated jobs often differ only in what their references name.
  if (!specs_.empty() && job.run == specs_.back()->run) job.run = specs_.back()->run;
  specs_.push_back(std::make_shared<const JobSpec>(std::move(job)));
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
  if (const auto cycle = find_cycle(upstreams_of(specs_)); !cycle.empty()) {
    constexpr std::size_t max_shown = 20;
    const std::string& first = specs_[cycle.front()]->name;
    std::string path;
    for (std::size_t at = 0; at < std::min(cycle.size(), max_shown); ++at)
      path += quote(specs_[cycle[at]]->name) + " -> ";
    mistakes.add(declared_.at(first),
                 fmt::format("writes makes a cycle, in which each job would start the next: {}{}{}", path,
                             cycle.size() > max_shown ? "... -> " : "", quote(first)));
  }
  return std::move(specs_);
}

}  // namespace tablecue::config
