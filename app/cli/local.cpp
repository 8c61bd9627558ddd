#include "app/cli/local.h"

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "app/bundle/import.h"
#include "app/cli/command.h"
#include "app/client/connection.h"
#include "app/client/simulation.h"
#include "app/client/terminal.h"
#include "app/config/load.h"
#include "app/config/portable_config.h"
#include "app/config/warnings.h"
#include "app/daemon/discovery.h"
#include "app/daemon/reload_signal.h"
#include "app/daemon/security.h"
#include "app/daemon/store_backup.h"
#include "app/daemon/table_checks.h"
#include "base/address.h"
#include "base/text.h"
#include "connectors/targets/engine_check.h"
#include "storage/maintenance/backup.h"
#include "storage/maintenance/repair.h"
#include "storage/postgres/postgres_log.h"

namespace tablecue::cli {
namespace {

using client::print_json;
using client::printable;

boost::json::array array_of(const std::vector<std::string>& texts) {
  return boost::json::array(texts.begin(), texts.end());
}

// With what its catalogs and listings say now.
Config load_and_search(const ConfigSource& source, Secrets& secrets, const Caller& caller) {
  return with_searches_made(
      secrets.load(source), {}, [&](const Found& found) { return secrets.load(source, found); }, caller);
}

}  // namespace

void run_daemon(const ConfigSource& source, const LogStyle& style, const ServeOptions& options) {
  set_log_style(style);
  try {
    serve(source, options);
  } catch (const std::exception& error) {
    if (!style.is_json) throw;
    std::fputs(json_log_line(std::chrono::system_clock::now(), "error", error.what()).c_str(), stderr);
    throw Reported{};
  }
}

void check(const ConfigSource& source, bool connect, bool offline, bool json) {
  if (connect && offline) throw std::runtime_error("--offline asks no engine, so it does not go with --connect");
  std::vector<std::string> warnings;
  const auto warn = [&](const std::vector<std::string>& found) {
    warnings.insert(warnings.end(), found.begin(), found.end());
    for (const std::string& warning : found) fmt::print(stderr, "warning: {}\n", printable(warning));
  };
  Secrets secrets;
  const Caller caller{.run_query = query_runner(secrets)};
  const Config config =
      offline ? load_config_offline(source.file, source.variables) : load_and_search(source, secrets, caller);
  warn(config.warnings);
  if (!offline || config.tls.certificate.empty()) warn(security_warnings(config, load_identity(config).get()));
  std::vector<TableSpec> unread;
  if (offline) std::ranges::remove_copy_if(config.tables, std::back_inserter(unread), &TableSpec::readable);
  const Findings findings = check_tables(offline ? unread : config.tables, config, caller);
  warn(findings.warnings);
  warn(partition_warnings(config));
  warn(job_warnings(config, std::chrono::floor<Duration>(std::chrono::system_clock::now())));
  findings.refuse_mistakes(source.file);
  if (connect && !config.journal.postgres.empty()) check_postgres(config.journal);
  if (const auto problems = connect ? check_engines(config) : std::vector<std::string>(); !problems.empty()) {
    throw ConfigError(fmt::format("{}", fmt::join(problems, "\n")));
  }
  if (!json) return fmt::print("{} is valid: {}\n", printable(source.file.string()), summary_of(config));
  print_json({{"tables", config.tables.size()}, {"jobs", config.jobs.size()}, {"warnings", array_of(warnings)}});
}

void reload_process(unsigned pid, bool json) {
  // To kill(2), 0 and what would wrap around stand for whole groups of processes.
  if (pid == 0 || !std::in_range<pid_t>(pid)) throw std::runtime_error("--pid must be the daemon's process id");
  const std::string summary = valid_utf8(reload_by_signal(static_cast<pid_t>(pid)));
  if (json) return print_json({{"message", summary}});
  fmt::print("{}\n", client::printable_lines(summary));
}

void print_bundle(const std::string& folder, const std::string& target, const TextMap& variables, bool json) {
  const ImportedBundle imported = import_bundle(folder, target, variables);
  if (json) return print_json({{"configuration", imported.configuration}, {"left_out", array_of(imported.left_out)}});
  fmt::print("{}", client::is_interactive() ? client::printable_lines(imported.configuration) : imported.configuration);
  for (const std::string& item : imported.left_out) fmt::print(stderr, "not carried over: {}\n", printable(item));
}

void restore_backup(const ConfigSource& source, const std::string& backup, bool json) {
  const bool is_remote = is_address(backup);
  const auto [data_dir, stores] =
      load_storage_settings(source.file, source.variables, is_remote ? backup_location(backup) : "");
  const Secrets secrets;
  const JournalMark mark = is_remote
                               ? restore_from_store(backup, &stores, {.run_query = query_runner(secrets)}, data_dir)
                               : restore(backup, data_dir);
  const std::string time = format_time(mark.moment.wall);
  if (json) return print_json({{"data_dir", data_dir}, {"as_of", time}});
  fmt::print(
      "restored {} as it was at {}.\nRuns since then are forgotten, so every job starts paused and unfinished "
      "runs are unknown.\n",
      printable(data_dir), time);
}

void repair_data(const ConfigSource& source, std::string copy, bool json) {
  if (is_address(copy)) throw std::runtime_error("--into must be a folder on this machine");
  const std::string data_dir = load_storage_settings(source.file, source.variables).data_dir;
  if (copy.empty()) copy = data_dir + ".repaired";
  const auto findings = repair(data_dir, copy);
  if (json) {
    return print_json({{"data_dir", data_dir},
                       {"copy", findings ? boost::json::value(copy) : nullptr},
                       {"findings", findings ? array_of(*findings) : boost::json::array()}});
  }
  if (!findings) return fmt::print("{} is healthy, so no copy was made.\n", printable(data_dir));
  fmt::print("repaired {} into {}. The original is unchanged.\n\n", printable(data_dir), printable(copy));
  for (const std::string& finding : *findings) fmt::print("- {}\n", printable(finding));
  fmt::print(
      "\nNext:\n"
      "1. Move the original aside and the copy into its place, or point data_dir at the copy.\n"
      "2. Start tablecue. Every job is paused, and unfinished runs are unknown.\n"
      "3. Have senders resend what may be lost. Repeats are harmless.\n"
      "4. Check what each job really ran: a run that was lost can start again. Settle unknown runs with\n"
      "   `tablecue resolve` or `tablecue retry`, then `tablecue resume` each job.\n");
}

void simulate(const client::Options& options, const ConfigSource& source, const std::string& commits_file,
              const SimulationQuery& query) {
  // Loaded here in either case, so that a mistake is shown with its file and line.
  Secrets secrets;
  const Config config = load_and_search(source, secrets, {.run_query = query_runner(secrets)});
  const bool needs_no_commits = !query.since.empty() && !query.until.empty();
  if (!commits_file.empty() || (needs_no_commits && config.tables.empty()))
    return client::print_simulation(options, simulate_file(config, commits_file, query));
  boost::json::object body{{"config", portable_config(config)}, {"limit", query.limit}};
  if (!query.since.empty()) body["since"] = query.since;
  if (!query.job.empty()) body["job"] = query.job;
  if (query.run_seconds) body["run_seconds"] = *query.run_seconds;
  if (!query.until.empty()) body["until"] = query.until;
  if (!query.failing_jobs.empty()) body["fail"] = array_of(query.failing_jobs);
  try {
    client::simulate(options, body);
  } catch (const client::NoAnswer&) {
    if (!needs_no_commits) throw;
    fmt::print(stderr, "No daemon answers at {}, so the ticks are played without commits.\n", printable(options.url));
    client::print_simulation(options, simulate_file(config, "", query));
  }
}

}  // namespace tablecue::cli
