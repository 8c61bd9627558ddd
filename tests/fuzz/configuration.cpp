// What operators write: the configuration, the references in it, and the values of partitions.

#include <algorithm>
#include <array>
#include <set>

#include "app/config/load.h"
#include "base/refusal.h"
#include "rules/calendar/calendar.h"
#include "rules/run/references.h"
#include "tests/fuzz/topics.h"

namespace tablecue::testing {
namespace {

bool check_references_in(std::string_view text) {
  static const std::array tables{TableName{"a.b"}};
  Run run{.key = RunKey{"tc-1"}, .job = "x\r\ny/ z?", .tables = {{tables[0], {.updated = true}}}};
  run.parameters = {{"p", std::string(text)}};
  const auto problems = check_references(text, {tables, &run.parameters});
  INVARIANT(std::ranges::all_of(problems, is_one_clean_line));
  INVARIANT(expand_references("{{job.parameters.p}}", run, Landing::plain) == text);

  run.parameters = {{"p", run.job}};
  if (!has_reference(text)) INVARIANT(problems.empty() && expand_references(text, run, Landing::plain) == text);
  const auto adds_none_of = [&](Landing landing, std::string_view characters) {
    const auto is_one = [&](char byte) { return characters.find(byte) != characters.npos; };
    return std::ranges::count_if(expand_references(text, run, landing), is_one) <= std::ranges::count_if(text, is_one);
  };
  INVARIANT(adds_none_of(Landing::header, "\r\n"));
  INVARIANT(adds_none_of(Landing::url, "\r\n/ ?\""));
  return problems.empty();
}

bool check_partition_value(std::string_view text) {
  bool is_dated = false;
  for (const auto period : std::to_array<std::optional<Period>>(
           {std::nullopt, Period::hour, Period::day, Period::week, Period::month, Period::quarter, Period::year})) {
    const PartitionSpec spec{.columns = {{"p"}, period, "America/Santiago", {"p"}}, .time_zone = "Australia/Lord_Howe"};
    try {
      for (const auto& [slot, part, member] : place(spec, {}, {{"p", std::string(text)}})) {
        INVARIANT(slot.window ? slot.window->start < slot.window->end : slot.name == text);
        INVARIANT(!part || part->overlaps(*slot.window));
        INVARIANT(!period || period_of(*slot.window) == period);
        is_dated = is_dated || slot.window;
      }
    } catch (const Refusal& refusal) {
      INVARIANT(is_one_clean_line(refusal.what()));
    }
  }
  return is_dated;
}

bool check_configuration(std::string_view text) {
  const OneSecret secret;
  Config config;
  try {
    config = load_config_text(std::string(text), "/fuzz/tablecue.yaml", {}, Includes::refuse);
  } catch (const ConfigError& error) {
    const std::string_view message = error.what();
    INVARIANT(message.starts_with("/fuzz/tablecue.yaml") && valid_utf8(message) == message);
    INVARIANT(!OneSecret::is_leaked(message, text));
    return false;
  }
  INVARIANT(config.data_dir.starts_with('/') && config.retention > Duration::zero());
  INVARIANT(is_loopback(config.listen) || !config.tokens.empty());
  std::set<TableName> tables;
  for (const TableSpec& table : config.tables) {
    INVARIANT(parse_table_name(table.name.value) == table.name && tables.insert(table.name).second);
    INVARIANT(!table.readable || table.catalog || table.probe || !table.location.empty());
  }
  const auto is_declared = [&](const TableName& table) { return tables.contains(table); };
  std::set<std::string> jobs;
  for (const auto& job : config.jobs) {
    const TriggerSpec& trigger = job->trigger;
    INVARIANT(is_one_clean_line(job->name) && jobs.insert(job->name).second);
    INVARIANT(job->run && job->max_concurrent_runs > 0 && job->run->max_retries >= -1);
    INVARIANT(job->run->pool.empty() || config.pools.contains(job->run->pool));
    trigger.for_each([&](const TriggerNode& node) {
      INVARIANT(std::min({node.quiet, node.min_interval, node.max_wait, job->run->timeout}) >= Duration::zero());
      INVARIANT(node.entries.empty() == (node.kind != TriggerNode::Kind::tables));
      INVARIANT(std::ranges::all_of(node.required, is_declared));
      for (const TriggerEntry& entry : node.entries) {
        INVARIANT(!entry.tables.empty() && std::ranges::all_of(entry.tables, is_declared));
      }
      if (!node.schedule) return;
      const WallTime now = WallTime{} + std::chrono::days(20'000);
      const auto tick = next_tick(*node.schedule, now);
      INVARIANT(!tick || (*tick > now && latest_tick(*node.schedule, *tick) == tick));
    });
    const auto* const command = std::get_if<CommandTarget>(&job->run->target);
    INVARIANT(command == nullptr || (!command->arguments.empty() && command->working_dir.starts_with('/')));
  }
  return true;
}

const std::vector<std::string> texts_with_references{
    "{{job.name}}/{{ job.parameters.`p` }}?{{other}}",
    R"({"t": {{job.trigger.table_update.updated_tables}}, "v": {{job.trigger.table_update.`A`.b.from_version}}})",
    "{{job.trigger.table_update.commit_timestamp.iso_date}} {{job.start_time.iso_weekday}} {{task.run_id}}"};

const std::vector<std::string> configurations{
    R"(listen: "[::1]:0"
retention_days: 0.5
limits: {max_connections: 10, max_log_mb: 1}
variables: {c: main, d: {default: 5}}
tables: {"${var.c}.s.a": {location: "s3://lake/a", format: delta}, main.s.b: {}}
views:
  main.s.v: {sql: "WITH w AS (SELECT * FROM `a`) SELECT 1 FROM w JOIN s.b ON true"}
  u: {depends_on: [main.s.v]}
jobs:
  one: &shared
    trigger: {table_update: {table_names: [u], condition: ALL_UPDATED, max_wait_seconds: "${var.d}"}}
    run: {command: [echo, "{{job.parameters.p}}"], env: {A: "${env.SECRET}"}}
    parameters: {p: "{{job.name}}"}
  two: {<<: *shared, max_retries: -1, renamed_from: old}
)",
    R"(tables: {t: {}, "${env.SECRET}": {}}
jobs:
  j:
    trigger: {pause_status: PAUSED, table_update: {table_names: [t], requires: ["${env.SECRET}"]}}
    run: {http: {url: "https://example.com/${env.SECRET}", headers: {A: "${env.SECRET}"}}}
)",
    R"(auth: {tokens: [{token: "${env.SECRET}", scope: ingest, tables: ["a.*"]}, {token: a-token-to-read, scope: read}]}
tls: {certificate: a.crt, key: a.key}
stores: {"s3://lake": {endpoint: "https://example.com", access_key: a, secret_key: "${env.SECRET}"}}
catalogs: {rest: {url: "https://example.com/v1", client_id: a, client_secret: "${env.SECRET}"}}
feeds: {loader: {items: /rows, fields: {id: /id, partitions: {day: /d}}, constants: {table: a.b}, only_when: {/ok: 1}}}
tables:
  a.b: {catalog: rest, aliases: [c], source: loader, poll_seconds: 5}
  f: {location: "s3://lake/f", format: files, marker: _SUCCESS, allow_missing: true}
jobs: {j: {trigger: {file_arrival: {url: in/}}, run: {command: [x]}}}
)",
    R"(smtp: {url: "smtp://mail:587", from: a@example.com, username: a, password: "${env.SECRET}"}
tables: {a: {expect_every_seconds: 60}, b: {}}
jobs:
  daily:
    trigger:
      table_update:
        table_names: [a]
        partition_by: {column: day, time_zone: Asia/Tokyo, start: 2026-01-01, tables: {a: {column: [d, h], period: hour}}}
        late_data: ignore
    run: {airflow: {url: "https://example.com", token: "${env.SECRET}", dag_id: d}}
    writes: [b]
    fingerprint: [count, "{{job.window.start}}"]
    email_notifications: {on_failure: [b@example.com]}
    webhook_notifications: {on_late: [{url: "https://example.com/${env.SECRET}"}]}
  pod:
    trigger: {table_update: {table_names: [b]}}
    run: {kubernetes: {url: "https://example.com", spec: {template: {spec: {containers: [{args: ["{{job.name}}"]}]}}}}}
)",
    R"(pools: {p: {slots: 2, closed: [{cron: "0 22 * * SUN", for_seconds: 60}]}}
tables: {a: {}, b: {}}
jobs:
  check:
    trigger:
      any_of:
        - schedule: {quartz_cron_expression: "0 0/5 1-3 LW * ? 2026-2030", timezone_id: Australia/Lord_Howe}
        - all_of: [{periodic: {interval: 2, unit: HOURS}}, {table_update: {table_names: [a]}}]
    run: {command: [x, "{{job.scheduled_at.iso_date}}"]}
    pool: p
    priority: -1
  publish:
    trigger: {table_update: {table_names: [a, b], passed: [check]}, partition_by: day}
    deadline: {cron: "*/7 2 1,15 JAN-JUN MON", time_zone: America/Sao_Paulo, except: [2026-01-01], then: run}
    run: {command: [x]}
  by_hand: {run: {command: [x]}}
)"};

const std::vector<std::string> partition_values{"2026-01-13", "20260113",      "13 Jan 2026",
                                                "01/13/2026", "2026-09-06-01", "2026-04",
                                                "2026-W53",   "2026q2",        "2026-04-05T01:30:00.5+10:30"};

}  // namespace

std::vector<FuzzTarget> configuration_targets() {
  return {{"references", check_references_in, texts_with_references},
          {"partition_values", check_partition_value, partition_values},
          {"configuration", check_configuration, configurations}};
}

}  // namespace tablecue::testing
