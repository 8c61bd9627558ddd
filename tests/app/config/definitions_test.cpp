// What is stored of a configuration: its definitions, and targets with references in place of secrets.

#include <algorithm>
#include <cstdlib>

#include "base/environment.h"
#include "base/refusal.h"
#include "loading.h"
#include "rules/definition/secrets.h"

namespace tablecue::testing {
namespace {

void check_round_trip(Config config) {
  Config again = load_definitions(config.definitions);
  for (Config* const each : {&config, &again}) {
    std::ranges::sort(each->tables, {}, &TableSpec::name);
    std::ranges::sort(each->jobs, {}, &JobSpec::name);
  }
  BOOST_CHECK(again.tables == config.tables);
  BOOST_CHECK(std::ranges::equal(again.jobs, config.jobs, [](auto& one, auto& other) { return *one == *other; }));
  BOOST_CHECK(again.definitions == config.definitions);
}

// With each @ as `value`.
Target target_with(const std::string& run, const std::string& value) {
  std::string text;
  for (const char& byte : run) text += byte == '@' ? value : std::string(1, byte);
  return load(job("run: " + text)).jobs.at(0)->run->target;
}

BOOST_AUTO_TEST_SUITE(definitions)

BOOST_AUTO_TEST_CASE(every_example_loads_again_from_its_definitions) {
  for (const char* name : {"AIRFLOW_PASSWORD", "SMTP_PASSWORD"}) setenv(name, "hunter2", 1);
  for (const std::string name : {"ADMIN_TOKEN", "SALES_TOKEN", "FINANCE_TOKEN"})
    setenv(name.c_str(), ("hunter2-" + name).c_str(), 1);
  setenv("CHAT_WEBHOOK_URL", "https://chat.example.com/hunter2", 1);
  std::size_t examples = 0;
  for (const auto& entry : std::filesystem::directory_iterator(source_path("configs"))) {
    const auto file = entry.is_directory() ? entry.path() / "tablecue.yaml" : entry.path();
    if (file.extension() != ".yaml" || !exists(file)) continue;
    BOOST_TEST_CONTEXT(file) {
      const Config config = load_config(file, {});
      for (const auto& [key, json] : config.definitions) BOOST_TEST(!contains(json, "hunter2"));
      check_round_trip(config);
    }
    ++examples;
  }
  BOOST_TEST(examples >= 11U);
}

BOOST_AUTO_TEST_CASE(a_definition_does_not_depend_on_how_it_is_written) {
  const Config plain = load(job("run: {command: [a, 1]}, max_retries: 2"));
  BOOST_TEST(plain.definitions.at("folder") == R"("/srv")");
  BOOST_TEST(plain.definitions.at("tables/t") == "null");
  BOOST_TEST(plain.definitions.at("jobs/j") ==
             R"({"max_retries":"2","run":{"command":["a","1"]},"trigger":{"table_update":{"table_names":["t"]}}})");
  const Config merged = load("variables: {words: [a, '1'], n: 0}\n" +
                                 job("<<: {max_retries: '${var.n}', run: 0}, run: {command: '${var.words}'}"),
                             {{"n", "2"}});
  BOOST_CHECK(merged.definitions == plain.definitions);
  BOOST_CHECK(*merged.jobs.at(0) == *plain.jobs.at(0));
  BOOST_CHECK(*load(job("run: {command: [a, 2]}, max_retries: 2")).jobs.at(0) != *plain.jobs.at(0));
}

BOOST_AUTO_TEST_CASE(jobs_that_share_anchors_each_hold_all_of_them) {
  const Config config = load(
      "tables: {t: }\njobs:\n"
      "  a: &a {trigger: {table_update: {table_names: [t]}}, run: {command: one}}\n"
      "  b: &b {<<: *a, run: {command: two}}\n  c: {<<: *a}\n  d: {<<: *b}\n  e: {<<: *a}\n");
  BOOST_TEST(config.definitions.at("jobs/e") == config.definitions.at("jobs/a"));
  check_round_trip(config);
}

BOOST_AUTO_TEST_CASE(stored_definitions_take_secrets_from_the_present_environment) {
  setenv("TC_SECRET", "old", 1);
  const Config config = load(
      "variables: {v: }\ncatalogs: {c: {url: 'http://h', token: '${env.TC_SECRET}'}}\n"
      "tables: {'a.${env.TC_SECRET}': {catalog: c, aliases: ['${var.v}']}}",
      {{"v", "${env.TC_SECRET}"}});
  check_round_trip(config);
  setenv("TC_SECRET", "new", 1);
  const TableSpec table = load_definitions(config.definitions).tables.at(0);
  BOOST_TEST(table.name.value == "a.new");
  BOOST_TEST(table.catalog->token == "new");
  BOOST_TEST(table.aliases.at(0) == "${env.TC_SECRET}");  // Text from --var is never searched for more.
  unsetenv("TC_SECRET");
  BOOST_CHECK_EXCEPTION(load_definitions(config.definitions), ConfigError,
                        [](const ConfigError& error) { return contains(error.what(), R"("TC_SECRET" is not set)"); });
}

BOOST_AUTO_TEST_CASE(a_target_with_its_secrets_is_as_if_the_file_held_them) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{command: 'echo @'}", " a b "},
      {"{command: [a, '@-@'], env: {A: '@'}}", " {{job.name}} "},
      {"{http: {url: '@/x', headers: {A: '@'}}}", " HTTP://Host"},
      {"{airflow: {url: '@', ui_url: '@', dag_id: '@', token: '@'}}", "HTTPS://h/a// "},
      {R"({kubernetes: {url: 'http://h', spec: {template: {spec: {containers: [{z: '@', args: ['\u0000@\']}]}}}}})",
       R"(a"b\c)"}};
  for (const auto& [run, value] : cases) {
    BOOST_TEST_CONTEXT(run) {
      setenv("TC_\"SECRET", value.c_str(), 1);
      const Target stored = target_with(run, "${env.TC_\"SECRET}");
      BOOST_CHECK(with_secrets(stored, environment_variable) == target_with(run, value));
      setenv("TC_\"SECRET", "http://other", 1);
      BOOST_CHECK(stored == target_with(run, "${env.TC_\"SECRET}"));
      unsetenv("TC_\"SECRET");
      BOOST_CHECK_EXCEPTION(with_secrets(stored, environment_variable), Refusal,
                            [](const Refusal& refusal) { return contains(refusal.what(), "TC_\"SECRET"); });
    }
  }
}

BOOST_AUTO_TEST_CASE(no_text_passes_for_a_reference_or_breaks_a_request) {
  refused(job(R"(run: {command: ["\0HOME\0"]})"), "holds a NUL byte");
  const Target stored = HttpTarget{.url = "http://h", .headers = {{"A", secret_reference("X")}}};
  BOOST_CHECK_THROW(with_secrets(stored, [](const std::string&) { return "a\r\nB: b"; }), Refusal);
}

BOOST_AUTO_TEST_CASE(references_to_an_empty_value_count_towards_the_limit) {
  setenv("TC_EMPTY", "", 1);
  std::string text = "variables:\n  v0: ${env.TC_EMPTY}\n";
  for (int level = 1; level < 40; ++level)
    text += fmt::format("  v{0}: ${{var.v{1}}}${{var.v{1}}}\n", level, level - 1);
  refused(text, "longer than 256 KiB");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
