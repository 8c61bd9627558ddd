#include "app/bundle/import.h"

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "app/config/load.h"
#include "tests/support/process.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

using namespace std::chrono_literals;

const std::string shop = source_path("tests/app/bundle/shop");
const TextMap shop_blanks{{"revenue_job_id", "11"},
                          {"nightly_job_id", "13"},
                          {"ingest_job_id", "12"},
                          {"ingest_location", "s3://lake/landing"},
                          {"smtp_url", "smtp://mail.example.test"},
                          {"smtp_from", "cue@example.test"}};

void check_contains(std::string_view text, std::string_view part) {
  BOOST_CHECK_MESSAGE(contains(text, part), "wanted " << part << " in " << text);
}

Config fill_in(const ImportedBundle& imported, const TextMap& blanks) {
  setenv("DATABRICKS_TOKEN", "dapi-test", 1);
  return load_config_text(imported.configuration, "/srv/t.yaml", blanks);
}

std::string tables_of(const JobSpec& job) {
  std::string names;
  for (const TriggerEntry& entry : job.trigger.entries) names += entry.name.value + " ";
  return names;
}

// A bundle with the one job j, and `more` at its top level.
std::string with_job(std::string_view keys, std::string_view more = "", std::string_view table = "c.s.t") {
  return fmt::format(
      "bundle: {{name: b}}\n{}\nresources: {{jobs: {{j: {{trigger: {{table_update: {{table_names: ['{}']}}}}, "
      "{}}}}}}}\n",
      more, table, keys);
}

struct Folder : TemporaryFolder {
  ImportedBundle import_text(std::string_view text, const std::string& target = "",
                             const TextMap& variables = {}) const {
    write_file(*this / "databricks.yml", text);
    return import_bundle(path(), target, variables);
  }

  void refused(std::string_view text, std::string_view part, const std::string& target = "",
               const TextMap& variables = {}) const {
    try {
      import_text(text, target, variables);
      BOOST_ERROR("not refused: " << part);
    } catch (const std::runtime_error& error) {
      check_contains(error.what(), part);
    }
  }
};

BOOST_AUTO_TEST_CASE(each_target_passes_check_once_it_is_filled_in) {
  const TemporaryFolder folder;
  const std::string program = built_path("tablecue");
  for (const char* const target : {"dev", "prod"}) {
    const Finished imported =
        run_program({program, "import-bundle", shop, "--target", target, "--var", "catalog=mine"});
    BOOST_TEST(imported.status == 0);
    check_contains(imported.output, "mine.sales.orders");
    check_contains(imported.errors, "not carried over: resources.pipelines");
    write_file(folder / "tablecue.yaml", imported.output);

    std::vector<std::string> check{program, "check", "--config", folder / "tablecue.yaml"};
    const Environment token{{"DATABRICKS_TOKEN", "dapi-test"}};
    check_contains(run_program(check, token).errors, "\"revenue_job_id\" has no value");
    for (const auto& [name, value] : shop_blanks)
      check.insert(check.end(), {"--var", fmt::format("{}={}", name, value)});
    const Finished checked = run_program(check, token);
    BOOST_TEST(checked.status == 0, checked.errors);
  }
}

BOOST_AUTO_TEST_CASE(a_target_merges_over_the_includes) {
  const Config config = fill_in(import_bundle(shop, "prod", {}), shop_blanks);
  BOOST_TEST(config.instance == "shop-prod");
  BOOST_REQUIRE(config.jobs.size() == 3);
  BOOST_TEST(config.jobs[1]->trigger.schedule->text == "0 0 2 * * ?");
  const JobSpec& ingest = *config.jobs[0];
  BOOST_CHECK(ingest.run->file_arrival == "s3://lake/landing" && ingest.trigger.quiet == 90s);
  const JobSpec& revenue = *config.jobs[2];
  BOOST_TEST(tables_of(revenue) == "shop.sales.orders shop.sales.refunds ");
  BOOST_CHECK(revenue.trigger.condition == TriggerSpec::Condition::all_updated && !revenue.trigger.paused);
  BOOST_CHECK(revenue.trigger.quiet == 60s && revenue.trigger.min_interval == 300s && revenue.run->timeout == 7200s);
  BOOST_CHECK(revenue.max_concurrent_runs == 1 && revenue.run->max_retries == 0);
  BOOST_CHECK((revenue.run->parameters ==
               TextMap{{"mode", "strict"}, {"tables", "{{job.trigger.table_update.updated_tables}}"}}));
  BOOST_TEST(revenue.recipients.at(0).address == "ops@example.test");
  const auto& engine = std::get<EngineTarget>(revenue.run->target);
  BOOST_CHECK(engine.url == "https://prod.example.test" && engine.settings.at("job_id") == "11");
}

BOOST_AUTO_TEST_CASE(development_mode_fills_only_what_is_unset) {
  const Config config = fill_in(import_bundle(shop, "", {}), shop_blanks);
  BOOST_CHECK(!config.jobs.at(0)->trigger.paused && config.jobs[0]->max_concurrent_runs == 2);
  BOOST_CHECK(config.jobs.at(1)->trigger.paused);
  BOOST_CHECK(config.jobs.at(2)->trigger.paused && config.jobs[2]->max_concurrent_runs == 4);
  BOOST_TEST(config.jobs[2]->run->parameters.at("mode") == "dev");
  BOOST_TEST(std::get<EngineTarget>(config.jobs[2]->run->target).url == "https://dev.example.test");
}

BOOST_AUTO_TEST_CASE(all_that_is_left_out_is_listed_and_stands_in_comments) {
  const ImportedBundle imported = import_bundle(shop, "prod", {});
  const std::string listed = fmt::to_string(fmt::join(imported.left_out, "\n"));
  for (const char* const part :
       {"resources.pipelines: clean", "the top level: artifacts", "workspace: root_path", "targets: dev",
        "revenue: name, tasks", "revenue.queue", "sum.max_retries", "on_failure: 0481e838", "no_alert_for_skipped_runs",
        "parameters.run", "base_parameters.changed", "\"/Volumes/shop/landing/\""}) {
    check_contains(listed, part);
  }
  for (const std::string& sentence : imported.left_out)
    check_contains(imported.configuration, "\n# - " + sentence + "\n");
}

BOOST_FIXTURE_TEST_CASE(jobs_that_go_by_time_or_by_hand_are_carried_over, Folder) {
  const ImportedBundle imported = import_text(R"(bundle: {name: b}
resources:
  jobs:
    a: {trigger: {periodic: {interval: 2, unit: DAYS}, pause_status: PAUSED}}
    b: {triggers: [{table_update: {table_names: [c.s.t]}}, {periodic: {interval: 1, unit: HOURS}}]}
    c: {name: by hand}
    d: {continuous: {pause_status: UNPAUSED}}
)");
  const Config config = fill_in(
      imported, {{"a_job_id", "1"}, {"b_job_id", "2"}, {"c_job_id", "3"}, {"databricks_url", "https://w.test"}});
  BOOST_REQUIRE(config.jobs.size() == 3);
  BOOST_CHECK(config.jobs[0]->trigger.schedule->every == 48h && config.jobs[0]->trigger.paused);
  const TriggerSpec& either = config.jobs[1]->trigger;
  BOOST_CHECK(either.kind == TriggerNode::Kind::any_of && either.children.at(1).schedule->every == 1h);
  BOOST_CHECK(either.watched_tables() == std::vector{TableName{"c.s.t"}});
  BOOST_CHECK(config.jobs[2]->trigger.kind == TriggerNode::Kind::any_of && config.jobs[2]->trigger.children.empty());
  check_contains(fmt::to_string(fmt::join(imported.left_out, "\n")), "resources.jobs.d: the whole job");
}

BOOST_FIXTURE_TEST_CASE(an_include_that_adds_nothing_is_listed, Folder) {
  write_file(*this / "a.yml", "");
  write_file(*this / "b.yml", "include: [c.yml]");
  const ImportedBundle imported = import_text(with_job("", "include: ['*.yml']"));
  BOOST_REQUIRE(imported.left_out.size() == 3);
  check_contains(imported.left_out[1], "a.yml: the file is empty");
  check_contains(imported.left_out[2], "only the main file includes");
}

BOOST_FIXTURE_TEST_CASE(only_a_job_that_declares_the_document_gets_it, Folder) {
  const TextMap blanks{{"j_job_id", "1"}, {"databricks_url", "https://w.test"}};
  for (const char* const keys : {"", "parameters: [{name: region, default: eu}]"}) {
    const ImportedBundle imported = import_text(with_job(keys));
    check_contains(imported.left_out.at(0), "pass_document is false");
    const Config config = fill_in(imported, blanks);
    BOOST_TEST(std::get<EngineTarget>(config.jobs.at(0)->run->target).settings.at("pass_document") == "false");
  }
  const Config config = fill_in(import_text(with_job("parameters: [{name: tablecue_run, default: '{}'}]")), blanks);
  BOOST_TEST(!std::get<EngineTarget>(config.jobs.at(0)->run->target).settings.contains("pass_document"));
  BOOST_TEST(config.jobs[0]->run->parameters.empty());
}

BOOST_FIXTURE_TEST_CASE(the_workspace_id_goes_to_the_jobs_and_the_catalog, Folder) {
  for (const std::string workspace :
       {"host: 'https://w.test/?o=123'", "host: 'w.test?a=9&w=123#job'", "host: 'https://w.test/?workspace_id=123'",
        "host: 'https://w.test/?o=9', workspace_id: 123"}) {
    const Config config = fill_in(import_text(with_job("", "workspace: {" + workspace + "}")), {{"j_job_id", "1"}});
    const auto& engine = std::get<EngineTarget>(config.jobs.at(0)->run->target);
    BOOST_TEST(engine.url == "https://w.test");
    BOOST_TEST(engine.settings.at("workspace_id") == "123");
    BOOST_TEST(config.tables.at(0).catalog->headers.at("X-Databricks-Workspace-Id") == "123");
  }
}

BOOST_FIXTURE_TEST_CASE(the_last_value_of_a_repeated_key_counts, Folder) {
  const ImportedBundle imported = import_text(with_job("trigger: {periodic: {interval: 2, unit: HOURS}}"));
  check_contains(imported.left_out.back(), "the key is repeated");
  const Config config = fill_in(imported, {{"j_job_id", "1"}, {"databricks_url", "https://w.test"}});
  BOOST_CHECK(config.tables.empty() && config.jobs.at(0)->trigger.schedule->every == 2h);
}

BOOST_FIXTURE_TEST_CASE(variables_follow_the_order_of_databricks, Folder) {
  const std::string text =
      with_job("", "variables: {v: {default: declared}}\ntargets: {a: , b: {variables: {v: target}}}", "${var.v}.s.t");
  check_contains(import_text(text, "a").configuration, "declared.s.t");
  check_contains(import_text(text, "b").configuration, "target.s.t");
  write_file(*this / ".databricks/bundle/b/variable-overrides.json", R"({"v": "saved"})");
  check_contains(import_text(text, "b").configuration, "saved.s.t");
  setenv("BUNDLE_VAR_v", "environment", 1);
  check_contains(import_text(text, "b").configuration, "environment.s.t");
  check_contains(import_text(text, "b", {{"v", "given"}}).configuration, "given.s.t");
  unsetenv("BUNDLE_VAR_v");
}

BOOST_FIXTURE_TEST_CASE(the_name_of_a_target_leads_to_no_file_elsewhere, Folder) {
  const auto with_target = [](const std::string& name) {
    return with_job("", fmt::format("variables: {{v: declared}}\ntargets: {{'{}': }}", name), "${var.v}.s.t");
  };
  const TemporaryFolder outside;
  write_file(outside / "variable-overrides.json", R"({"v": "outside"})");
  write_file(*this / ".databricks/bundle/team/a..b/variable-overrides.json", R"({"v": "saved"})");
  const std::string climb = outside.path().lexically_relative(*this / ".databricks/bundle");
  for (const std::string& name : {std::string("../x"), climb, "team/../" + climb, outside.path().string()}) {
    refused(with_target(name), "leads out of .databricks/bundle");
    refused(with_target(name), "leads out of .databricks/bundle", name);
  }
  check_contains(import_text(with_target("team/a..b")).configuration, "saved.s.t");
}

BOOST_FIXTURE_TEST_CASE(what_only_a_workspace_knows_becomes_a_blank, Folder) {
  write_file(*this / "more/deep/schema.json", R"({"resources": {"schemas": {"s": {"name": "sales"}}}})");
  const std::string text =
      with_job("", "include: ['more/**/*.json', 'none/*.yml']\ntargets: {dev: {mode: development}, prod: }",
               "c.${resources.schemas.s.name}.t");
  check_contains(import_text(text, "prod").configuration, "c.sales.t");
  const Config config =
      fill_in(import_text(text, "dev"),
              {{"resources_schemas_s_name", "dev_ann_sales"}, {"j_job_id", "1"}, {"databricks_url", "https://w.test"}});
  BOOST_TEST(tables_of(*config.jobs.at(0)) == "c.dev_ann_sales.t ");
}

BOOST_FIXTURE_TEST_CASE(odd_text_stays_text, Folder) {
  const std::string text = with_job(
      R"(<<: *shared, name: "a\nlisten: 0.0.0.0:1", "b\nretention_days: x": 1,
         parameters: [{name: p, default: "x\r\n: \"é\" #"}, {name: q, default: "null"}, {name: r, default: "-"}])",
      "shared: &shared {timeout_seconds: 5, max_concurrent_runs: 0}");
  const Config config =
      fill_in(import_text("\xef\xbb\xbf" + text), {{"j_job_id", "1"}, {"databricks_url", "https://w.test"}});
  const JobSpec& job = *config.jobs.at(0);
  BOOST_CHECK((job.run->parameters == TextMap{{"p", "x\r\n: \"é\" #"}, {"q", "null"}, {"r", "-"}}));
  BOOST_CHECK(job.run->timeout == 5s && job.trigger.paused);
}

BOOST_FIXTURE_TEST_CASE(mistakes_are_named, Folder) {
  BOOST_CHECK_THROW(import_bundle(path(), "", {}), std::runtime_error);
  refused("", "is empty");
  refused("- a", "must be a map");
  refused(with_job("timeout_seconds: an hour"), "databricks.yml:3:");
  refused(with_job("", "targets: {a: , b: }"), "no default target. Choose with --target from a, b");
  refused(with_job("", "targets: {a: }"), "no target \"z\". It has a", "z");
  refused(with_job(""), "--var sets \"z\"", "", {{"z", "1"}});
  refused(with_job("", "", "${var.v}"), "\"v\" is not declared");
  refused(with_job("", "variables: {v: {description: x}}", "${var.v}"), "\"v\" has no value");
  refused(with_job("", "variables: {v: '${var.w}', w: '${var.v}'}", "${var.v}"), "depends on itself");
  refused(with_job("parameters: [{name: p, default: '${env.DATABRICKS_TOKEN}'}]"), "bundles do not have");
  refused(with_job("", "include: [gone.yml]"), "include \"gone.yml\" names no file");
  refused(with_job("", "targets: {a: {resources: [x]}}"), "cannot be merged");
  const auto scheduled = [](std::string_view cron, std::string_view zone) {
    return with_job(fmt::format("schedule: {{quartz_cron_expression: '{}', timezone_id: {}}}", cron, zone));
  };
  refused(scheduled("0 0 2 * * ?", "Europe/Berln"), "databricks.yml:3:");
  refused(scheduled("0 0 2 * * ?", "Europe/Berln"), "tz database");
  refused(scheduled("0 2 * * *", "UTC"), "quartz_cron_expression");
  refused(scheduled("0 0 2 30 2 ?", "UTC"), "never ticks");
  refused(with_job("triggers: [{periodic: {interval: 0, unit: DAYS}}]"), "interval");
  refused(with_job("triggers: [{periodic: {interval: 1, unit: YEARS}}]"), "unit");
  write_file(*this / "again.yml", "resources: {jobs: {j: {name: x}}}");
  refused(with_job("", "include: [again.yml]"), "declared twice");
}

BOOST_FIXTURE_TEST_CASE(a_bundle_is_bounded, Folder) {
  std::string aliases = "a0: &a0 [x, x]\n";
  std::string lists = "variables:\n  v0: [x, x]\n";
  std::string texts = "variables:\n  v0: xx\n";
  for (int level = 1; level <= 28; ++level) {
    aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
    lists += fmt::format("  v{0}: ['${{var.v{1}}}', '${{var.v{1}}}']\n", level, level - 1);
    texts += fmt::format("  v{0}: '${{var.v{1}}}${{var.v{1}}}'\n", level, level - 1);
  }
  refused(aliases, "more than 1000000 values");
  refused(with_job("tags: '${var.v28}'", lists), "more than 1000000 values");
  refused(with_job("name: '${var.v28}'", texts), "longer than 256 KiB");
  refused("a: " + std::string(100, '[') + std::string(100, ']'), "deeper than 64");
  refused(std::string(std::size_t{9} << 20, '#'), "larger than 8 MiB");
}

}  // namespace
}  // namespace tablecue::testing
