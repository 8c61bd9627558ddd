#include "tests/fuzz/targets.h"

#include <algorithm>
#include <array>
#include <set>

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "app/config/load.h"
#include "feeds/commits.h"
#include "feeds/s3.h"
#include "rules/references.h"
#include "rules/refusal.h"
#include "rules/text.h"
#include "storage/journal.h"
#include "storage/records.h"

#define INVARIANT(condition) ((condition) ? void() : throw std::logic_error("does not hold: " #condition))

namespace tablecue::testing {
namespace {

bool is_one_clean_line(std::string_view text) {
  return !text.empty() && valid_utf8(text) == text && !has_control_character(text);
}

// Checks the notices, and returns them as bytes that can be compared.
std::string check_notices(const std::vector<Notice>& notices) {
  std::string all;
  for (const Notice& notice : notices) {
    const Commit& commit = notice.commit;
    INVARIANT(parse_table_name(notice.table.value) == notice.table);
    INVARIANT(commit.event != Event::reset);
    INVARIANT(commit.version.value_or(Version{0}) >= Version{0});
    INVARIANT(commit.event != Event::commit || commit.version || !commit.id.empty());
    INVARIANT((commit.event != Event::create && commit.event != Event::drop) || !commit.id.empty());
    INVARIANT(commit.id.size() <= max_name_bytes && valid_utf8(commit.id) == commit.id);
    INVARIANT(commit.table_id == ascii_lower(commit.table_id));
    INVARIANT(!commit.timestamp || format_time(*commit.timestamp).find('-') == 4);
    const std::string stored = encode_log_entry({}, {.commits = {{commit}}});
    INVARIANT(encode(decode<LogEntry>(stored)) == stored);
    all += notice.table.value + stored;
  }
  return all;
}

bool check_commits(std::string_view body) {
  std::vector<Notice> notices;
  try {
    notices = parse_commits(body, "");
  } catch (const Refusal& refusal) {
    INVARIANT(refusal.kind() == Refusal::Kind::bad_input || refusal.kind() == Refusal::Kind::too_large);
    INVARIANT(is_one_clean_line(refusal.what()));
    return false;
  }
  INVARIANT(notices.size() <= max_items_in_request);
  const std::string read = check_notices(notices);
  const bool is_plain_utf8 = body.starts_with('{') && body.find('\0') == body.npos;
  if (is_plain_utf8) INVARIANT(check_notices(parse_commits(fmt::format("\uFEFF{}\r\n", body), "")) == read);
  return true;
}

bool check_s3_events(std::string_view body) {
  static const std::array<TableSpec, 1> tables{{{TableName{"orders"}, "s3://lake/orders"}}};
  static const Locations locations(tables);
  spdlog::set_level(spdlog::level::off);
  const FeedResult result = parse_s3_events(body, locations);
  for (const Notice& notice : result.notices) {
    INVARIANT(notice.table == tables[0].name);
    INVARIANT(notice.commit.version && notice.log_file && !notice.commit.id.empty());
    const std::string& order = notice.log_file->order;
    INVARIANT(order.find_first_not_of("0123456789ABCDEF") == order.npos && (order.size() < 2 || order[0] != '0'));
  }
  // A resend must be known as one.
  INVARIANT(check_notices(result.notices) == check_notices(parse_s3_events(body, locations).notices));
  INVARIANT(parse_s3_events(body, Locations{}).notices.empty());
  return !result.notices.empty();
}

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

// Stands in for the environment, for as long as it lives.
class OneSecret {
 public:
  static constexpr std::string_view value = "Zq8Xw3Jv5Kp1";

  OneSecret() { environ = variables_.data(); }
  ~OneSecret() { environ = real_; }

 private:
  char** real_{environ};
  std::string assignment_{fmt::format("SECRET={}", value)};
  std::array<char*, 2> variables_{assignment_.data(), nullptr};
};

bool check_configuration(std::string_view text) {
  const OneSecret secret;
  Config config;
  try {
    config = load_config_text(std::string(text), "/fuzz/tablecue.yaml", {}, Includes::refuse);
  } catch (const ConfigError& error) {
    const std::string_view message = error.what();
    INVARIANT(message.starts_with("/fuzz/tablecue.yaml") && valid_utf8(message) == message);
    // A fuzzer learns the value from comparisons, and may then write it into the text in any spelling.
    const bool could_be_in_text =
        std::ranges::all_of(ascii_lower(OneSecret::value),
                            [lower = ascii_lower(text)](char letter) { return lower.find(letter) != lower.npos; });
    INVARIANT(could_be_in_text || ascii_lower(message).find(ascii_lower(OneSecret::value)) == message.npos);
    return false;
  }
  INVARIANT(config.data_dir.starts_with('/') && config.retention > Duration::zero());
  std::set<TableName> tables;
  for (const TableSpec& table : config.tables) {
    INVARIANT(parse_table_name(table.name.value) == table.name && tables.insert(table.name).second);
  }
  const auto is_declared = [&](const TableName& table) { return tables.contains(table); };
  std::set<std::string> jobs;
  for (const auto& job : config.jobs) {
    const TriggerSpec& trigger = job->trigger;
    INVARIANT(is_one_clean_line(job->name) && jobs.insert(job->name).second);
    INVARIANT(job->run && job->max_concurrent_runs > 0 && job->run->max_retries >= -1);
    INVARIANT(std::min({trigger.quiet, trigger.min_interval, trigger.max_wait, job->run->timeout}) >= Duration::zero());
    INVARIANT(!trigger.entries.empty() && std::ranges::all_of(trigger.required, is_declared));
    for (const TriggerEntry& entry : trigger.entries) {
      INVARIANT(!entry.tables.empty() && std::ranges::all_of(entry.tables, is_declared));
    }
    const auto* const command = std::get_if<CommandTarget>(&job->run->target);
    INVARIANT(command == nullptr || (!command->arguments.empty() && command->working_dir.starts_with('/')));
  }
  return true;
}

template <class Record>
bool decodes(std::string_view bytes) try {
  decode<Record>(bytes);
  return true;
} catch (const StorageError&) {
  return false;
}

template <class Record>
bool check_record(std::string_view bytes) {
  if (!decodes<Record>(bytes)) return false;
  const std::string again = encode(decode<Record>(bytes));
  INVARIANT(again.size() <= bytes.size() && encode(decode<Record>(again)) == again);
  INVARIANT(!decodes<Record>(bytes.substr(0, bytes.size() - 1)) && !decodes<Record>(again + '\0'));
  return true;
}

template <class... Records>
bool check_records(std::string_view bytes) {
  return (static_cast<int>(check_record<Records>(bytes)) + ...) > 0;
}

std::vector<std::string> stored_records() {
  const TableName table{"t"};
  const Commit commit{.version = Version{7}, .id = "id", .partitions = {{{"day", "1"}, {"region", std::nullopt}}}};
  const auto run_with = [&](Target target) {
    return encode(Run{.tables = {{table, {}}}, .spec = std::make_shared<const RunSpec>(RunSpec{std::move(target)})});
  };
  return {encode(JournalMark{300, Sequence{9}}),
          encode(LogEntry{{.seen = {{{Version{0}, Version{7}}}}}, {.source = "s3", .commits = {{commit}}}}),
          encode(JobRecord{.name = "job", .former_names = {"old"}}),
          encode(Trigger{.inputs = {{table, {{.done = Position{}}}}}}),
          encode(Alert{.table = table, .message = "text"}),
          run_with(CommandTarget{{"echo", "a"}, {{"A", "b"}}, "/"}),
          run_with(HttpTarget{"http://example.com", {{"A", "b"}}})};
}

const std::vector<std::string> commit_bodies{
    R"({"table": "`Main`.sales.orders", "version": 7, "operation": "OPTIMIZE", "timestamp": "2026-01-01T09:00:00.5+01:00"})",
    R"([{"table": "a", "id": 12, "event": "drop", "table_id": "AB"}, {"table": "b", "version": "7.0e1", "x": [{}]}])",
    "{\"table\": \"a\", \"version\": 1.0, \"timestamp\": 1767258000000, \"data_change\": false}\n"
    R"({"table": "\u00e9", "id": "x", "partitions": [{"day": "2026-01-01", "n": 1.5, "b": true, "z": null}]})"};

const std::vector<std::string> s3_bodies{
    R"({"Records": [{"eventName": "s3:ObjectCreated:Put", "eventTime": "2026-01-01T09:00:00.000Z", "s3": {"bucket":
{"name": "lake"}, "object": {"key": "orders%2F_delta_log%2F00000000000000000007.json", "eTag": "e", "sequencer": "00a1"}}}]})",
    R"({"Type": "Notification", "Message": "{\"Records\": [{\"eventName\": \"ObjectRemoved:Delete\", \"s3\": {\"bucket\": )"
    R"({\"name\": \"lake\"}, \"object\": {\"key\": \"orders/_delta_log/00000000000000000001.json\"}}}]}"})",
    R"({"source": "aws.s3", "detail-type": "Object Created", "id": "1", "time": "2026-01-01T09:00:00Z", "detail": {"bucket":
{"name": "lake"}, "object": {"key": "orders/_delta_log/00000000000000000002.json", "sequencer": "FF"}}})"};

const std::vector<std::string> texts_with_references{
    "{{job.name}}/{{ job.parameters.`p` }}?{{other}}",
    R"({"t": {{job.trigger.table_update.updated_tables}}, "v": {{job.trigger.table_update.`A`.b.from_version}}})",
    "{{job.trigger.table_update.commit_timestamp.iso_date}} {{job.start_time.iso_weekday}} {{task.run_id}}"};

const std::vector<std::string> configurations{R"(listen: "[::1]:0"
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
)"};

}  // namespace

std::span<const FuzzTarget> fuzz_targets() {
  static const std::vector<FuzzTarget> targets{
      {"commits", check_commits, commit_bodies},
      {"s3", check_s3_events, s3_bodies},
      {"references", check_references_in, texts_with_references},
      {"configuration", check_configuration, configurations},
      {"records",
       check_records<JournalMark, StoredId, StoredLogFile, LogEntry, VersionSet, JobRecord, Trigger, Run, Alert>,
       stored_records()}};
  return targets;
}

}  // namespace tablecue::testing
