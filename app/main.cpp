// The command line. Exit status: 0 done, 1 refused or failed, 2 wrong usage.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/format.h>

#include "app/bundle/import.h"
#include "app/client/client.h"
#include "app/config/load.h"
#include "app/daemon.h"
#include "app/probes.h"
#include "app/security.h"
#include "launch/engine_check.h"
#include "rules/text.h"
#include "storage/backup.h"
#include "storage/repair.h"

namespace tablecue {
namespace {

// Only one command runs, so those with a like argument share its variable.
struct Arguments {
  std::string config_file{"tablecue.yaml"};
  std::vector<std::string> variables{};
  client::Options client{};
  client::Notification notification{};
  client::RunQuery run_query{};
  std::string subject{};
  std::string state{};
  std::optional<std::string> token{};
  std::optional<unsigned> attempt{};
  bool full{};
  bool connect{};

  ConfigSource config_source() const {
    ConfigSource source{.file = config_file};
    for (const std::string& variable : variables) {
      const auto equals = variable.find('=');
      if (equals == std::string::npos) throw CLI::ValidationError("--var", quote(variable) + " is not NAME=VALUE");
      source.variables[variable.substr(0, equals)] = variable.substr(equals + 1);
    }
    return source;
  }

  Config config() const {
    const ConfigSource source = config_source();
    return load_config(source.file, source.variables);
  }
};

void print_repair(const std::string& data_dir, const std::string& copy) {
  const auto findings = repair(data_dir, copy);
  if (!findings) {
    fmt::print("{} is healthy, so no copy was made.\n", data_dir);
    return;
  }
  fmt::print("repaired {} into {}. The original is unchanged.\n\n", data_dir, copy);
  for (const std::string& finding : *findings) fmt::print("- {}\n", finding);
  fmt::print(
      "\nNext:\n"
      "1. Move the original aside and the copy into its place, or point data_dir at the copy.\n"
      "2. Start tablecue. Every job is paused, and unfinished runs are unknown.\n"
      "3. Have senders resend what may be lost. Repeats are harmless.\n"
      "4. Check what each job really ran: a run that was lost can start again. Settle unknown runs with\n"
      "   `tablecue resolve` or `tablecue retry`, then `tablecue resume` each job.\n");
}

void add_local_commands(CLI::App& app, Arguments& given) {
  const auto add = [&](const char* name, const char* description, std::function<void()> run) {
    CLI::App* const command = app.add_subcommand(name, description)->group("On this machine")->callback(std::move(run));
    command->add_option("-c,--config", given.config_file, "The configuration file")->capture_default_str();
    command->add_option("--var", given.variables, "Set a variable")->type_name("NAME=VALUE")->allow_extra_args(false);
    return command;
  };
  add("serve", "Run the daemon", [&] { serve(given.config_source()); });
  add("check", "Check a configuration, and list all its mistakes", [&] {
    const Config config = given.config();
    for (const std::string& warning : security_warnings(config, load_identity(config).get())) {
      fmt::print(stderr, "warning: {}\n", warning);
    }
    const Findings findings = probe_tables(config.tables);
    for (const std::string& warning : findings.warnings) fmt::print(stderr, "warning: {}\n", warning);
    findings.refuse_mistakes(given.config_file);
    if (const auto problems = given.connect ? check_engines(config) : std::vector<std::string>(); !problems.empty()) {
      throw ConfigError(fmt::format("{}", fmt::join(problems, "\n")));
    }
    fmt::print("{} is valid: {}\n", given.config_file, summary_of(config));
  })->add_flag("--connect", given.connect, "Also ask each job's engine about its credential and its names");
  CLI::App* const import = app.add_subcommand("import-bundle", "Print a configuration for a Databricks bundle");
  import->group("On this machine")->callback([&] {
    const ImportedBundle imported = import_bundle(given.subject, given.state, given.config_source().variables);
    fmt::print("{}", imported.configuration);
    for (const std::string& item : imported.left_out) fmt::print(stderr, "not carried over: {}\n", item);
  });
  import->add_option("directory", given.subject, "The folder of databricks.yml")->required();
  import->add_option("-t,--target", given.state, "The bundle's target; by default its default one");
  import->add_option("--var", given.variables, "Set a variable")->type_name("NAME=VALUE")->allow_extra_args(false);
  add("restore", "Make the configuration's data directory out of a backup",
      [&] {
        const std::string data_dir = given.config().data_dir;
        const JournalMark mark = restore(given.subject, data_dir);
        fmt::print(
            "restored {} as it was at {}.\nRuns since then are forgotten, so every job starts paused and unfinished "
            "runs are unknown.\n",
            data_dir, format_time(mark.moment.wall));
      })
      ->add_option("directory", given.subject, "The backup")
      ->required();
  add("repair", "Salvage a damaged data directory into a copy, and say what was lost", [&] {
    const std::string data_dir = given.config().data_dir;
    print_repair(data_dir, given.subject.empty() ? data_dir + ".repaired" : given.subject);
  })->add_option("--into", given.subject, "Where the copy goes; by default DATA_DIR.repaired");
}

void add_client_options(CLI::App& command, client::Options& options) {
  command.add_option("--url", options.url, "The daemon's address; also TABLECUE_URL")->capture_default_str();
  command.add_option("--ca-file", options.ca_file, "Certificates to trust for https; also TABLECUE_CA_FILE")
      ->type_name("FILE");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_client_commands(CLI::App& app, Arguments& given) {
  const client::Options& options = given.client;
  const auto add = [&](const char* name, const char* description, std::function<void()> run) {
    CLI::App* const command =
        app.add_subcommand(name, description)->group("With a running daemon")->callback(std::move(run));
    add_client_options(*command, given.client);
    return command;
  };
  const auto add_with = [&](const char* name, const char* subject, const char* description, std::function<void()> run) {
    CLI::App* const command = add(name, description, std::move(run));
    command->add_option(subject, given.subject)->required();
    return command;
  };

  client::Notification& notification = given.notification;
  CLI::App* const notify = add("notify", "Report a commit or an event", [&] { client::notify(options, notification); });
  notify->add_option("table", notification.table)->required();
  notify->add_option("--version", notification.version, "The table's commit number")->type_name("N");
  notify->add_option("--id", notification.id, "A name for this commit or event");
  notify->add_option("--event", notification.event, "commit, create, drop, access_lost or access_restored");
  notify->add_option("--operation", notification.operation, "Such as WRITE or OPTIMIZE");
  notify->add_option("--table-id", notification.table_id, "The table's own UUID");
  notify->add_flag("--no-data-change", notification.no_data_change, "The commit starts no job");

  add("tables", "Show where tables stand", [&] {
    client::show_tables(options, given.subject);
  })->add_option("table", given.subject, "Only this one");
  add("jobs", "Show what jobs are doing, and why", [&] {
    client::show_jobs(options, given.subject);
  })->add_option("job", given.subject, "Only this one");
  CLI::App* const runs = add("runs", "List runs, newest first", [&] { client::show_runs(options, given.run_query); });
  runs->add_option("job,--job", given.run_query.job, "Only this job's");
  runs->add_option("--state", given.run_query.state, "Only those in this state")
      ->check(CLI::IsMember({"queued", "running", "succeeded", "failed", "cancelled", "unknown"}, CLI::ignore_case));
  runs->add_option("--limit", given.run_query.limit, "How many")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  add_with("logs", "key", "Print a run's output", [&] {
    client::show_log(options, given.subject, given.attempt);
  })->add_option("--attempt", given.attempt, "An earlier attempt's");

  CLI::App* const run = add_with("run", "job", "Run a job now, over what is pending",
                                 [&] { client::force_run(options, given.subject, given.full, given.token); });
  run->add_flag("--full", given.full, "Over every table from its start");
  run->add_option("--token", given.token, "The same token always gives the same run");
  add_with("retry", "key", "Try a run again", [&] { client::change_run(options, given.subject, "retry", ""); });
  add_with("cancel", "key", "End a run", [&] { client::change_run(options, given.subject, "cancel", ""); });
  add_with("resolve", "key", "Say how a run ended, which unblocks its job",
           [&] { client::change_run(options, given.subject, "resolve", given.state); })
      ->add_option("state,--state", given.state)
      ->required()
      ->check(CLI::IsMember({"succeeded", "failed"}, CLI::ignore_case));
  add_with("pause", "job", "Hold a job; changes gather", [&] { client::change_job(options, given.subject, "pause"); });
  add_with("resume", "job", "Release a paused job", [&] { client::change_job(options, given.subject, "resume"); });
  add("reload", "Apply the configuration file again", [&] { client::reload(options); });
  add_with("backup", "directory", "Copy the daemon's data into a new folder on its machine",
           [&] { client::back_up(options, given.subject); });
}

int run_command_line(int count, char** words) {
  Arguments given;
  if (const char* const url = std::getenv("TABLECUE_URL"); url != nullptr && *url != '\0') given.client.url = url;
  if (const char* const token = std::getenv("TABLECUE_TOKEN")) given.client.token = token;
  if (const char* const file = std::getenv("TABLECUE_CA_FILE")) given.client.ca_file = file;

  CLI::App app("tablecue starts a job when its tables change, exactly once.", "tablecue");
  app.set_version_flag("--version", "tablecue " TABLECUE_VERSION);
  app.require_subcommand(0, 1);
  add_client_options(app, given.client);
  add_local_commands(app, given);
  add_client_commands(app, given);
  try {
    app.parse(count, words);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return 0;
}

}  // namespace
}  // namespace tablecue

int main(int count, char** words) {
  try {
    return tablecue::run_command_line(count, words);
  } catch (const tablecue::ConfigError& error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tablecue: %s\n", error.what());
  }
  return 1;
}
