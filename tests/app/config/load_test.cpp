#include "app/config/load.h"

#include <cstdlib>
#include <random>

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "loading.h"

namespace tablecue::testing {
namespace {

using namespace std::chrono_literals;

const std::string sample = R"yaml(listen: "[::1]:0"
retention_days: 0.5
limits: {max_log_mb: 0.5, max_connections: 7}
variables: {c: {default: main}, names: ["${var.c}.s.a", main.s.v]}
tables:
  "${var.c}.S.a": {location: "S3A://lake/a/", format: Delta, source: s3}
  main.s.b:
views:
  main.s.v: {depends_on: [main.s.w]}
  main.s.w: {sql: "SELECT * FROM a JOIN `b` USING (id)"}
jobs:
  one: &one
    trigger:
      pause_status: paused
      table_update:
        table_names: ${var.names}
        condition: all_updated
        min_time_between_triggers: 0.25
        start_from: now
        requires: [main.s.w]
    parameters: [{name: p, default: "{{job.name}}"}]
    run: {command: "echo ${HOME}", working_dir: work/}
    max_retries: -1
  two:
    <<: *one
    run: {http: {url: "HTTP://localhost/{{job.parameters.p}}", headers: {A: b}}}
)yaml";

std::string tables_of(std::string_view sql) {
  const Config config = load(view(sql));
  std::string names;
  for (const TableName& table : config.jobs[0]->trigger.entries[0].tables) names += table.value + " ";
  return names;
}

BOOST_AUTO_TEST_CASE(reads_the_same_values_however_the_file_is_saved) {
  std::string windows;
  for (const char byte : sample) windows += byte == '\n' ? "\r\n" : std::string(1, byte);
  std::string utf16 = "\xff\xfe";
  for (const char byte : windows) utf16 += {byte, '\0'};
  for (const std::string& text : {sample, "\uFEFF" + windows, utf16, "---\n" + sample + "---\n"}) {
    const Config config = load(text);
    BOOST_CHECK((config.listen == ListenAddress{"::1", 0}));
    BOOST_CHECK(config.data_dir == "/srv/data" && config.retention == 12h);
    BOOST_CHECK(config.limits.max_log_bytes == 524288 && config.limits.max_connections == 7);
    BOOST_CHECK(config.tables[0].name.value == "main.s.a" && config.tables[0].location == "s3://lake/a");
    const JobSpec& two = *config.jobs[1];
    BOOST_CHECK(two.trigger.paused && two.trigger.min_interval == 250ms && two.run->max_retries == -1);
    BOOST_CHECK(two.trigger.condition == TriggerSpec::Condition::all_updated);
    BOOST_CHECK(two.trigger.start_from == TriggerSpec::StartFrom::now);
    const std::vector<TableName> both{{"main.s.a"}, {"main.s.b"}};
    BOOST_CHECK(two.trigger.entries[1].tables == both && two.trigger.required == both);
    BOOST_CHECK((two.run->target == Target{HttpTarget{"http://localhost/{{job.parameters.p}}", {{"A", "b"}}}}));
    BOOST_CHECK(
        (config.jobs[0]->run->target == Target{CommandTarget{{"/bin/sh", "-c", "echo ${HOME}"}, {}, "/srv/work"}}));
  }
}

BOOST_AUTO_TEST_CASE(names_each_mistake) {
  BOOST_TEST(mistakes_in("tabels: {}\ninstance: []\n") ==
             "/srv/t.yaml:1:1: unknown key \"tabels\" in the file. Did you mean \"tables\"?\n"
             "/srv/t.yaml:2:11: instance is a list. Write text");
  refused("listen: 0.0.0.0:80", "loopback only");
  refused("retention_days: 0", "above 0");
  refused("instance: a\ninstance: b", "repeated, first at /srv/t.yaml:1:1");
  refused("tables: {a: , A: }", "declared twice");
  refused("tables: {a: {location: 's3://b/x'}, b: {location: 's3n://b/x/'}}", "also that of another table");
  refused("tables: {orders: }\nviews: {v: {depends_on: [ordres]}}", "Did you mean \"orders\"?");
  refused("views: {v: {depends_on: [w]}, w: {depends_on: [v]}}", R"(cycle: "v" -> "w" -> "v")");
  refused("views: {v: {depends_on: []}}", "never change");
  refused(job("run: {command: x}, timeout_seconds: 5 min"), R"(job "j": timeout_seconds is "5 min")");
  refused(job("run: {command: x}, timeout_seconds: 1e30"), "from 0 to 315360000");
  refused(job("run: {command: x}, max_concurrent_runs: 0"), "whole number from 1");
  refused(job("run: {command: x}, renamed_from: j"), "still a job");
  refused(job("run: {command: 'x {{job.name}}'}"), "list form");
  refused(job("run: {command: ['{{job.nmae}}']}"), "Did you mean \"job.name\"?");
  refused(job(R"(run: {command: ["a\0"]})"), "NUL");
  refused(job("run: {command: x, env: {TABLECUE_JOB: a}}"), "sets that variable itself");
  refused(job("run: {http: {url: 'ftp://localhost'}}"), "http:// or https://");
  refused(job("run: {http: {url: 'http://{{job.name}}/'}}"), "reference in its host");
  refused(job("run: {http: {url: 'http://localhost', headers: {idempotency-KEY: a}}}"), "sets that header itself");
  refused(job(R"(run: {http: {url: 'http://localhost', headers: {A: "a\nb"}}})"), "line break");
}

BOOST_AUTO_TEST_CASE(refuses_damaged_and_oversized_files) {
  refused("\n", "is empty");
  refused("```yaml\njobs: {}\n```\n", "Markdown");
  refused("instance: \"a\njobs: {}\n", "1:11: this quote is never closed");
  refused("tables:\n\ta: {}\n", "not tabs");
  refused("instance: a\n---\njobs: {}\n", "second YAML document");
  refused("instance: caf\xe9\n", "not valid UTF-8");
  refused("jobs: &a [*a]", "inside its anchor");
  refused("jobs: " + std::string(100, '[') + std::string(100, ']'), "deeper than 64");
  refused("jobs: " + std::string(1 << 20, '['), "longer than 256 KiB");
  refused("limits:\n  max_log_mb:\u00a01\n  max_connections: 2\n", "Line 2 holds a no-break space");
  std::string many;
  for (int index = 0; index < 200; ++index) many += fmt::format("k{}: 1\n", index);
  refused(many, "more mistakes than these 100");
}

BOOST_AUTO_TEST_CASE(variables_have_an_order_and_keep_secrets) {
  const std::string text = "variables: {tc_x: a}\ninstance: ${var.tc_x}\n";
  BOOST_TEST(load(text).instance == "a");
  setenv("BUNDLE_VAR_tc_x", "hunter2", 1);
  BOOST_TEST(load(text).instance == "hunter2");
  BOOST_TEST(load(text, {{"tc_x", "c"}}).instance == "c");
  BOOST_CHECK_THROW(load(text, {{"other", "c"}}), ConfigError);
  for (const std::string& bad : {text + "listen: ${var.tc_x}", std::string("${env.BUNDLE_VAR_tc_x}: 1"),
                                 job("run: {command: ['{{job.${env.BUNDLE_VAR_tc_x}}}']}")}) {
    BOOST_CHECK(!mistakes_in(bad).empty() && !contains(mistakes_in(bad), "hunter2"));
  }
  unsetenv("BUNDLE_VAR_tc_x");
  refused("instance: ${env.BUNDLE_VAR_tc_x}", "is not set");
  refused("variables: {a: '${var.b}', b: '${var.a}'}", "cycle: a -> b -> a");
}

BOOST_AUTO_TEST_CASE(includes_are_sorted_and_read_once) {
  const TemporaryFolder folder;
  write_file(folder / "main.yaml", "include: ['*.yaml', a.yaml, 'none/*.yaml']\n");
  write_file(folder / "b.yaml", "tables: {b: }");
  write_file(folder / "a.yaml", R"({"tables": {"a": {}}})");
  const Config config = load_config(folder / "main.yaml", {});
  BOOST_CHECK(config.tables.size() == 2 && config.tables[0].name.value == "a");
  write_file(folder / "c.yaml", "tables: {A: }");
  BOOST_CHECK_EXCEPTION(load_config(folder / "main.yaml", {}), ConfigError,
                        [](const auto& error) { return contains(error.what(), "a.yaml:1:13"); });
  BOOST_CHECK_EXCEPTION(load_config(folder.path(), {}), ConfigError,
                        [](const auto& error) { return contains(error.what(), "is a folder"); });
  refused("include: [missing.yaml]", "names no file");
}

BOOST_AUTO_TEST_CASE(finds_every_table_in_sql) {
  BOOST_TEST(tables_of("CREATE VIEW IF NOT EXISTS v (x COMMENT 'as') COMMENT 'it\\'s' TBLPROPERTIES ('a'='b') AS "
                       "SELECT (SELECT 1 FROM `B`) FROM default.c;") == "m.default.c m.s.b ");
  BOOST_TEST(tables_of("WITH a AS (SELECT * FROM a), b AS (SELECT * FROM a) SELECT * FROM b") == "m.s.a ");
  BOOST_TEST(tables_of("(WITH b AS (SELECT * FROM a) SELECT * FROM b) UNION SELECT * FROM b") == "m.s.a m.s.b ");
  BOOST_TEST(tables_of("WITH RECURSIVE b AS (SELECT * FROM a UNION SELECT * FROM b) SELECT * FROM b") == "m.s.a ");
  refused(view("SELECT * FROM a, IDENTIFIER('b')"), "may hide a table");
  refused(view("SELECT FROM FROM"), "depends_on");
  refused(view("SELECT 1"), "reads no table");
  refused(view("SELECT * FROM " + std::string(70, 'x')), std::string(70, 'x'));
}

BOOST_AUTO_TEST_CASE(a_mutated_file_loads_or_is_refused) {
  std::mt19937 random(1);
  for (int round = 0; round < 1500; ++round) {
    std::string text = sample;
    const std::size_t at = random() % text.size();
    const std::size_t removed = random() % 4;
    const std::size_t from = random() % text.size();
    text.replace(at, removed, sample.substr(from, random() % 6));
    BOOST_CHECK_NO_THROW(mistakes_in(text));
  }
}

}  // namespace
}  // namespace tablecue::testing
