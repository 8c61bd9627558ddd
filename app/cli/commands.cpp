#include "app/cli/commands.h"

#include <cstdlib>

#include "app/cli/local.h"
#include "app/client/runs.h"

namespace tablecue::cli {
namespace {

constexpr bool required = true;

// Where the parser puts what it finds. Only one command runs, so those with a like argument share its variable.
struct Given {
  std::string config_file{"tablecue.yaml"};
  std::vector<std::string> variables{};
  client::Options options{};
  client::Notification notification{};
  client::Query query{};
  client::RunRequest request{};
  SimulationQuery simulation{};
  std::string subject{};
  std::string detail{};
  std::string log_level{};
  std::optional<unsigned> attempt{};
  std::optional<unsigned> pid{};
  std::optional<unsigned> drain_seconds{};
  bool flag{};
  bool offline{};

  ConfigSource source() const {
    ConfigSource source{.file = config_file};
    for (const std::string& variable : variables) {
      const auto equals = variable.find('=');
      source.variables[variable.substr(0, equals)] = variable.substr(equals + 1);
    }
    return source;
  }
};

class Tree {
 public:
  Tree() {
    read_variable("TABLECUE_URL", given_.options.url);
    read_variable("TABLECUE_TOKEN", given_.options.token);
    read_variable("TABLECUE_CA_FILE", given_.options.ca_file);
    add_questions();
    add_run_commands();
    add_operations();
    add_local_commands();
  }

  Program program{.summary = "tablecue starts a job when its tables change or its time comes, exactly once.",
                  .version = TABLECUE_VERSION};

 private:
  static void read_variable(const char* name, std::string& into) {
    if (const char* const value = std::getenv(name); value != nullptr && *value != '\0') into = value;
  }

  Argument json() { return {"--json", &given_.options.json, "", "Print JSON"}; }
  Argument config() {
    return {"-c,--config", &given_.config_file, "FILE", "The configuration; tablecue.yaml by default"};
  }
  Argument variable() { return {"--var", &given_.variables, "NAME=VALUE", "Set a variable"}; }
  Argument limit() { return {"--limit", &given_.query.limit, "N", "How many; 20 by default"}; }
  Argument job(std::string& into) { return {"job", &into, "JOB", "The job's name", required}; }
  Argument key() { return {"key", &given_.subject, "KEY", "The run's key", required}; }
  Argument token() {
    return {"--token", &given_.request.token, "TEXT", "An idempotency key: the same one gives the same runs"};
  }

  void add(Command command) {
    command.group = group_;
    program.commands.push_back(std::move(command));
  }

  void add_client(Command command) {
    program.arguments = {
        {"--url", &given_.options.url, "URL",
         "The daemon, or a list with commas; by default TABLECUE_URL or http://127.0.0.1:8470"},
        {"--ca-file", &given_.options.ca_file, "FILE", "Certificates to trust for https; also TABLECUE_CA_FILE"},
        json()};
    command.arguments.insert(command.arguments.end(), program.arguments.begin(), program.arguments.end());
    add(std::move(command));
  }

  // For one that the audit trail records.
  void add_act(Command command) {
    command.arguments.push_back({"--reason", &given_.options.reason, "TEXT", "Why, for the audit trail"});
    add_client(std::move(command));
  }

  void add_questions() {
    group_ = "Asking the daemon";
    client::Query& query = given_.query;
    add_client({"jobs",
                "Show what jobs are doing, and why",
                {{"job", &query.job, "JOB", "Only this one"},
                 {"--owner", &query.owner, "OWNER", "Only those of this owner"},
                 {"--tag", &query.tag, "TAG", "Only those with this tag"},
                 {"--problem",
                  &query.problem,
                  "PROBLEM",
                  "Only those with this problem",
                  !required,
                  {"any", "failed", "unknown", "retrying", "late", "unprocessed"}}},
                {"", "revenue --json", "--problem any --owner sales"},
                [this] { client::show_jobs(given_.options, given_.query); }});
    add_client({"why", "Say why a job has not run, and what would free it", {job(given_.subject)}, {"revenue"}, [this] {
                  client::show_why(given_.options, given_.subject);
                }});
    add_client({"tables",
                "Show where tables stand",
                {{"table", &given_.subject, "TABLE", "Only this one"}},
                {"", "main.sales.orders"},
                [this] { client::show_tables(given_.options, given_.subject); }});
    add_client({"trace",
                "Show when a commit came, and the runs that it went into",
                {{"table", &given_.subject, "TABLE", "The table's name", required},
                 {"version", &given_.detail, "VERSION", "The commit's version, or its id", required},
                 {"--id", &given_.flag, "", "Take it as an id, even if it is also a version"}},
                {"main.sales.orders 7", "main.web.clicks load-2026-01-01"},
                [this] { client::show_trace(given_.options, given_.subject, given_.detail, given_.flag); }});
    const std::vector<std::string> states{"queued",    "running", "succeeded", "failed",
                                          "cancelled", "unknown", "skipped"};
    add_client({"runs",
                "List runs, newest first",
                {{"job,--job", &query.job, "JOB", "Only this job's"},
                 {"--state", &query.state, "STATE", "Only those in this state", !required, states},
                 limit()},
                {"", "revenue --state failed --limit 5"},
                [this] { client::show_runs(given_.options, given_.query); }});
    add_client({"logs",
                "Print a run's output",
                {key(),
                 {"--attempt", &given_.attempt, "N", "That of an earlier attempt"},
                 {"-f,--follow", &given_.flag, "", "Keep printing until the run ends"}},
                {"tc-3099a108059477755cfc19bcb8100915 --follow"},
                [this] {
                  (given_.flag ? client::follow_log : client::show_log)(given_.options, given_.subject, given_.attempt);
                }});
    add_client({"partitions",
                "List a job's partitions, newest first",
                {job(query.job),
                 {"--from", &query.from, "PARTITION", "The oldest to list"},
                 {"--to", &query.to, "PARTITION", "The newest to list"},
                 limit()},
                {"daily", "daily --from 2026-01-01 --to 2026-01-07"},
                [this] { client::show_partitions(given_.options, given_.query); }});
    add_client({"pools", "Show how full each pool is, and when it is closed", {}, {""}, [this] {
                  client::show_pools(given_.options);
                }});
    add_client({"alerts", "List alerts, newest first", {limit()}, {"--limit 5"}, [this] {
                  client::show_alerts(given_.options, given_.query);
                }});
    add_client({"audit",
                "List who did what, newest first",
                {{"job,--job", &query.job, "JOB", "Only what was done to this job"}, limit()},
                {"", "revenue --limit 5"},
                [this] { client::show_audit(given_.options, given_.query); }});
    add_client({"teams", "Show each team, and any mistake in its files", {}, {""}, [this] {
                  client::show_teams(given_.options);
                }});
    SimulationQuery& simulation = given_.simulation;
    add_client(
        {"simulate",
         "Show the runs that a configuration would have had; starts nothing",
         {config(),
          variable(),
          {"--commits", &given_.detail, "FILE", "Replay these JSON Lines, with no daemon"},
          {"--since", &simulation.since, "TIME", "Leave out commits and ticks before this date or RFC 3339 time"},
          {"--until", &simulation.until, "TIME", "Play commits and ticks up to this date or time"},
          {"--fail", &simulation.failing_jobs, "JOB", "Have this job's runs fail"},
          {"--job", &simulation.job, "JOB", "Show only this job"},
          {"--run-seconds", &simulation.run_seconds, "SECONDS", "How long a run takes; by default as it did"},
          {"--limit", &simulation.limit, "N", "How many runs of each job to list; 10 by default"}},
         {"--config new.yaml", "--config new.yaml --commits week.jsonl --run-seconds 90",
          "--since 2026-03-28 --until 2026-03-31"},
         [this] { simulate(given_.options, given_.source(), given_.detail, given_.simulation); }});
  }

  void add_run_commands() {
    group_ = "Starting and fixing runs";
    client::Notification& notice = given_.notification;
    const std::vector<std::string> events{"commit", "create", "drop", "access_lost", "access_restored"};
    add_client({"notify",
                "Report a commit or an event",
                {{"table", &notice.table, "TABLE", "The table's name", required},
                 {"--version", &notice.version, "N", "The table's commit number"},
                 {"--id", &notice.id, "TEXT", "A name for this commit or event"},
                 {"--partition", &notice.partitions, "COLUMN=VALUE", "A column given again begins another partition"},
                 {"--event", &notice.event, "EVENT", "What happened", !required, events},
                 {"--operation", &notice.operation, "TEXT", "Such as WRITE or OPTIMIZE"},
                 {"--table-id", &notice.table_id, "UUID", "The table's own id"},
                 {"--no-data-change", &notice.no_data_change, "", "The commit starts no job"}},
                {"main.sales.orders --version 7", "main.web.clicks --id load-41 --partition day=2026-01-01"},
                [this] { client::notify(given_.options, given_.notification); }});
    client::RunRequest& request = given_.request;
    add_act({"run",
             "Run a job now, over what is pending",
             {job(request.job),
              {"--full", &request.full, "", "Over every table from its start"},
              {"--from-version", &request.from_versions, "TABLE=N", "Redo all after this version"},
              {"--wait", &request.wait, "", "Wait for its end, and exit 1 unless it succeeds"},
              token()},
             {"revenue --wait", "revenue --full --token rebuild-1"},
             [this] { client::force_run(given_.options, given_.request); }});
    add_act({"skip", "Mark all pending changes as done, without a run", {job(given_.subject)}, {"revenue"}, [this] {
               client::skip(given_.options, given_.subject);
             }});
    add_act({"backfill",
             "Run a range of partitions or ticks, and exit 1 unless all succeed",
             {job(request.job),
              {"--from", &request.from, "PARTITION", "The first partition, or for ticks a date or time", required},
              {"--to", &request.to, "PARTITION", "The last partition, included", required},
              {"--where", &request.where, "NAME=VALUE", "Only this value of a dimension"},
              {"--downstream", &request.downstream, "", "Also wait for, and count, the runs that it causes"},
              {"--dry-run", &request.dry_run, "", "Only list the runs"},
              {"--force", &request.force, "", "Do not wait for inputs that are missing"},
              {"--no-wait", &request.no_wait, "", "Print the backfill's id, and return"},
              token()},
             {"daily --from 2026-01-01 --to 2026-01-31 --dry-run", "hourly --from 2026-01-01T00 --to 2026-01-01T23"},
             [this] { client::backfill(given_.options, given_.request); }});
    add_client({"verify",
                "Really run a job's last window twice, and compare its fingerprints",
                {job(given_.subject)},
                {"daily"},
                [this] { client::verify(given_.options, given_.subject); }});
    add_act({"retry", "Try a run again", {key()}, {"tc-3099a108059477755cfc19bcb8100915"}, [this] {
               client::change_run(given_.options, given_.subject, "retry", "");
             }});
    add_act({"cancel",
             "End a run, or all runs of a backfill",
             {{"id", &given_.subject, "ID", "A run's key, or a backfill's id, which starts with bf-", required}},
             {"tc-3099a108059477755cfc19bcb8100915"},
             [this] { client::cancel(given_.options, given_.subject); }});
    add_act({"resolve",
             "Say how a run ended, which unblocks its job",
             {key(), {"state,--state", &given_.detail, "STATE", "How it ended", required, {"succeeded", "failed"}}},
             {"tc-3099a108059477755cfc19bcb8100915 succeeded"},
             [this] { client::change_run(given_.options, given_.subject, "resolve", given_.detail); }});
  }

  void add_operations() {
    group_ = "Operating the daemon";
    add_act({"pause",
             "Pause jobs; their changes wait for the resume",
             {{"job", &given_.subject, "JOB", "A job's name, or a glob", required}},
             {"revenue", "'sales.*' --reason 'warehouse upgrade'"},
             [this] { client::change_job(given_.options, given_.subject, "pause"); }});
    add_act({"resume",
             "Resume paused jobs",
             {{"job", &given_.subject, "JOB", "A job's name, or a glob"},
              {"--paused-by", &given_.detail, "NAME", "Only those that this token, or restore, has paused"}},
             {"revenue", "--paused-by restore"},
             [this] {
               if (given_.subject.empty() && given_.detail.empty()) throw WrongUsage("job or --paused-by is required");
               client::change_job(given_.options, given_.subject, "resume", given_.detail);
             }});
    add_act(
        {"reload",
         "Apply the configuration file again",
         {{"--pid", &given_.pid, "PID", "Signal this daemon on this machine, which takes no URL or token"}},
         {""},
         [this] { given_.pid ? reload_process(*given_.pid, given_.options.json) : client::reload(given_.options); }});
    add_act({"backup",
             "Copy the daemon's data into a new folder, or a store",
             {{"directory", &given_.subject, "DIR", "On the daemon's machine, or in one of its stores", required}},
             {"/backups/monday", "s3://backups/tablecue/monday"},
             [this] { client::back_up(given_.options, given_.subject); }});
  }

  void add_local_commands() {
    group_ = "On this machine";
    const std::vector<std::string> levels{"debug", "info", "warning", "error", "off"};
    add({"serve",
         "Run the daemon",
         {config(),
          variable(),
          {"--log-format", &given_.detail, "FORMAT", "How log lines are written", !required, {"text", "json"}},
          {"--log-level", &given_.log_level, "LEVEL", "The least that is logged", !required, levels},
          {"--drain-seconds", &given_.drain_seconds, "N", "After SIGTERM, wait this long for running commands"},
          {"--replace-definitions", &given_.flag, "",
           "On taking over from another node, put this file in force as it is"}},
         {"", "--config /etc/tablecue/tablecue.yaml --log-format json"},
         [this] {
           run_daemon(
               given_.source(), {.is_json = given_.detail == "json", .level = given_.log_level},
               {.drain = std::chrono::seconds(given_.drain_seconds.value_or(0)), .replaces_definitions = given_.flag});
         }});
    add({"check",
         "Check a configuration, and list all its mistakes",
         {config(),
          variable(),
          {"--connect", &given_.flag, "",
           "Also try PostgreSQL, and ask each job's engine about its credential and names"},
          {"--offline", &given_.offline, "", "Use no secret and no network, and run no command"},
          json()},
         {"--config new.yaml --var catalog=staging"},
         [this] { check(given_.source(), given_.flag, given_.offline, given_.options.json); }});
    add({"restore",
         "Make the configuration's data directory out of a backup",
         {{"directory", &given_.subject, "DIR", "The backup's folder, or its address", required},
          config(),
          variable(),
          json()},
         {"/backups/monday --config /etc/tablecue/tablecue.yaml"},
         [this] { restore_backup(given_.source(), given_.subject, given_.options.json); }});
    add({"repair",
         "Salvage a damaged data directory into a copy, and say what was lost",
         {config(), variable(), {"--into", &given_.subject, "DIR", "The copy; DATA_DIR.repaired by default"}, json()},
         {"--config /etc/tablecue/tablecue.yaml"},
         [this] { repair_data(given_.source(), given_.subject, given_.options.json); }});
    add({"import-bundle",
         "Print a configuration for a Databricks bundle",
         {{"directory", &given_.subject, "DIR", "The folder of databricks.yml", required},
          {"-t,--target", &given_.detail, "TARGET", "The bundle's target; by default its default one"},
          variable(),
          json()},
         {"my-bundle --target prod > tablecue.yaml"},
         [this] { print_bundle(given_.subject, given_.detail, given_.source().variables, given_.options.json); }});
    add({"completion",
         "Print a shell's completion script",
         {{"shell", &given_.subject, "SHELL", "The shell", required, {"bash", "zsh", "fish"}}},
         {"bash > ~/.local/share/bash-completion/completions/tablecue", "fish | source"},
         [this] { std::fputs(completion_script(program, given_.subject).c_str(), stdout); }});
    add({"man-page", "Print the man page", {}, {"| man -l -"}, [this] {
           std::fputs(man_page(program).c_str(), stdout);
         }});
  }

  Given given_;
  std::string group_;
};

}  // namespace

const Program& program() {
  static Tree tree;
  return tree.program;
}

}  // namespace tablecue::cli
