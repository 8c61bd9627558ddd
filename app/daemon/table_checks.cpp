#include "app/daemon/table_checks.h"

#include <algorithm>
#include <unordered_set>

#include <fmt/format.h>

#include "app/config/load.h"
#include "app/config/teams.h"
#include "app/daemon/poller.h"
#include "base/environment.h"
#include "base/text.h"
#include "rules/definition/discovery.h"
#include "rules/definition/secrets.h"

namespace tablecue {
namespace {

using Status = Reading::Status;

// Checking ends when no table has answered for this long.
constexpr Duration patience = std::chrono::seconds(10);
// Of each kind; further ones are counted.
constexpr std::size_t max_findings = 100;

using Results = std::vector<std::optional<Reading>>;

Results read_for_check(std::span<const TableSpec> tables, const Caller& caller) {
  const std::stop_token& stop = caller.stop;
  Results results(tables.size());
  std::mutex mutex;
  std::condition_variable_any changed;
  std::size_t awaited = std::ranges::count(tables, true, &TableSpec::readable);
  std::size_t answers = 0;
  Poller poller(caller.run_query);
  for (std::size_t index = 0; index < tables.size(); ++index) {
    if (!tables[index].readable) continue;
    const auto on_done = [&, index](Reading reading, Duration) {
      const std::lock_guard lock(mutex);
      if (reading.status != Status::failing) ++answers;
      results[index] = std::move(reading);
      --awaited;
      changed.notify_one();
    };
    poller.read({.start = {.table = std::make_shared<const TableSpec>(tables[index]), .only_check = true},
                 .is_prompted = true,
                 .on_done = on_done});
  }
  std::unique_lock lock(mutex);
  for (bool is_moving = true; awaited > 0 && is_moving && !stop.stop_requested();) {
    is_moving =
        changed.wait_for(lock, stop, patience, [&, before = answers] { return awaited == 0 || answers != before; });
  }
  lock.unlock();
  poller.stop();
  return results;
}

void judge(const TableSpec& table, const std::optional<Reading>& reading, Findings& findings) {
  const std::string name = quote(table.name.value);
  if (table.found && !table.found->refusal.empty()) {
    findings.warnings.push_back(fmt::format("table {}: {}", name, describe_refusal(*table.found)));
  } else if (!table.readable) {
    if (table.format != TableSpec::Format::iceberg || table.location.empty()) return;
    findings.warnings.push_back(fmt::format(
        "table {} is not readable, and a store's events do not say what an Iceberg table has committed. Give it a "
        "catalog, or list its store under stores if it has a version-hint.text.",
        name));
  } else if (!reading) {
    findings.warnings.push_back(
        fmt::format("table {} was not checked: no answer came in {}.", name, format_duration(patience)));
  } else if (reading->status == Status::missing || reading->status == Status::forbidden) {
    const std::string problem = fmt::format(
        "table {} is {}: {}.", name, reading->status == Status::missing ? "missing" : "forbidden", reading->cause);
    if (table.allow_missing || table.is_discovered) {
      findings.warnings.push_back(problem);
    } else {
      findings.mistakes.push_back(problem + " If that is expected, declare it with allow_missing: true.");
    }
  } else if (reading->status == Status::unsupported && !table.is_discovered) {
    findings.mistakes.push_back(fmt::format("table {} cannot be read: {}.", name, reading->cause));
  } else if (reading->status != Status::ok) {
    findings.warnings.push_back(fmt::format("table {} cannot be read: {}.", name, reading->cause));
  }
}

void judge_columns(const JobSpec& job, const TableName& table, const std::vector<std::string>& columns,
                   Findings& findings) {
  std::vector<std::string> shown(columns.size());
  std::ranges::transform(columns, shown.begin(), quote);
  const PartitionColumns& own = job.trigger.partition_by->columns_of(table);
  std::vector<std::string> needed = own.time.empty() ? own.names : own.time;
  for (const auto& [column, values] : own.all) needed.push_back(column);
  for (const std::string& wanted : needed) {
    if (std::ranges::count(columns, wanted, ascii_lower) > 0) continue;
    findings.warnings.push_back(fmt::format(
        "job {} has partition_by {}, but table {} {}, so its changes start nothing.", quote(job.name), quote(wanted),
        quote(table.value),
        columns.empty() ? "is not partitioned" : fmt::format("is partitioned only by {}", fmt::join(shown, ", "))));
  }
}

std::map<TableName, std::string> teams_of_tables(const Config& config, const TextMap& unless_as_in = {}) {
  constexpr std::string_view section = "tables/";
  std::map<TableName, std::string> teams;
  for (const auto& [team, files] : config::team_files_in(config.definitions)) {
    for (const std::string& name : files.definitions) {
      if (!name.starts_with(section)) continue;
      const auto before = unless_as_in.find(name);
      if (before == unless_as_in.end() || before->second != config.definitions.at(name))
        teams[parse_table_name(text_with_secrets(name.substr(section.size()), environment_variable))] = team;
    }
  }
  return teams;
}

void cut_short(std::vector<std::string>& findings) {
  if (findings.size() <= max_findings) return;
  const std::size_t more = findings.size() - max_findings;
  findings.resize(max_findings);
  findings.push_back(fmt::format("and {} more table(s).", more));
}

bool is_edited(const TableSpec& table, const TableSpec& before) {
  const auto keys = [](const TableSpec& spec) {
    return std::tie(spec.readable, spec.allow_missing, spec.poll, spec.source, spec.aliases, spec.probe,
                    spec.is_discovered);
  };
  return keys(table) != keys(before) || log_identity(table) != log_identity(before);
}

}  // namespace

void Findings::refuse_mistakes(const std::string& file) const {
  if (!mistakes.empty()) throw ConfigError(fmt::format("{}: {}", file, fmt::join(mistakes, "\n" + file + ": ")));
}

Findings check_tables(std::span<const TableSpec> tables, const Config& config, const Caller& caller) {
  const Results results = read_for_check(tables, caller);
  const auto teams = teams_of_tables(config);
  Findings findings;
  std::unordered_map<TableName, const std::vector<std::string>*> columns;
  for (std::size_t index = 0; index < tables.size(); ++index) {
    const std::size_t mistakes_before = findings.mistakes.size();
    judge(tables[index], results[index], findings);
    if (const auto team = teams.find(tables[index].name);
        team != teams.end() && findings.mistakes.size() > mistakes_before) {
      std::string& own = findings.mistakes_by_team[team->second];
      own += (own.empty() ? "" : "\n") + findings.mistakes.back();
    }
    if (results[index] && results[index]->columns) columns[tables[index].name] = &*results[index]->columns;
  }
  for (const auto& job : config.jobs) {
    if (!job->trigger.partition_by) continue;
    for (const TableName& table : job->trigger.watched_tables()) {
      if (columns.contains(table)) judge_columns(*job, table, *columns.at(table), findings);
    }
  }
  cut_short(findings.mistakes);
  cut_short(findings.warnings);
  return findings;
}

TextMap check_edited_team_tables(const Config& config, const TextMap& stored, const Caller& caller) {
  const auto teams = teams_of_tables(config, stored);
  std::vector<TableSpec> edited;
  std::ranges::copy_if(config.tables, std::back_inserter(edited), [&](const TableSpec& table) {
    return teams.contains(table.name) && stored.contains(std::string(config::team_files_prefix) + teams.at(table.name));
  });
  return edited.empty() ? TextMap{} : check_tables(edited, config, caller).mistakes_by_team;
}

std::vector<std::string> partition_warnings(const Config& config) {
  std::unordered_set<TableName> watched;
  for (const auto& job : config.jobs) {
    if (!job->trigger.partition_by) continue;
    for (const TableName& table : job->trigger.watched_tables()) watched.insert(table);
  }
  std::vector<std::string> warnings;
  for (const TableSpec& table : config.tables) {
    if (table.readable || table.format != TableSpec::Format::delta || table.location.empty() ||
        !watched.contains(table.name))
      continue;
    warnings.push_back(fmt::format(
        "table {} is not readable, and a store's events do not say which partitions a Delta commit wrote, so they "
        "start no job that has partition_by. List its store under stores, or send commits that name their partitions.",
        quote(table.name.value)));
  }
  cut_short(warnings);
  return warnings;
}

std::vector<TableSpec> new_and_edited(std::span<const TableSpec> tables, std::span<const TableSpec> before) {
  std::unordered_map<TableName, const TableSpec*> known;
  for (const TableSpec& table : before) known.emplace(table.name, &table);
  std::vector<TableSpec> changed;
  for (const TableSpec& table : tables) {
    if (table.is_discovered || table.has_only_a_name()) continue;
    const auto found = known.find(table.name);
    if (found == known.end() || is_edited(table, *found->second)) changed.push_back(table);
  }
  return changed;
}

}  // namespace tablecue
