// What each key loads as, and the keys that are refused.

#include "loading.h"

namespace tablecue::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t mebibyte = std::size_t{1} << 20;

// Puts each of `keys` in place of KEY.
void check_unsupported(const std::string& text, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    refused(std::string(text).replace(text.find("KEY"), 3, key),
            fmt::format(" {} is not supported by this version", key));
  }
}

BOOST_AUTO_TEST_CASE(absent_keys_have_their_defaults) {
  const Config config = load(job("run: {command: [x]}"));
  BOOST_CHECK((config.listen == ListenAddress{"127.0.0.1", 8470}));
  BOOST_CHECK(config.data_dir == "/srv/data" && config.instance == "default" && config.retention == 30 * 24h);
  BOOST_CHECK(
      (config.limits == Limits{10'000, 64 * mebibyte, 256, 200'000, 4 * mebibyte, 256 * mebibyte, 30s, 60s, 30s}));
  BOOST_CHECK(config.tables.at(0).location.empty() && config.tables.at(0).source.empty());

  const JobSpec& spec = *config.jobs.at(0);
  BOOST_CHECK(spec.max_concurrent_runs == 1 && !spec.depends_on_past && spec.labels->renamed_from.empty());
  const TriggerSpec& trigger = spec.trigger;
  BOOST_CHECK(trigger.condition == TriggerSpec::Condition::any_updated && !trigger.paused && trigger.required.empty());
  BOOST_CHECK(trigger.quiet == 0s && trigger.min_interval == 0s && trigger.max_wait == 0s &&
              trigger.expire_after == 0s);
  BOOST_CHECK(trigger.min_time_from == TriggerSpec::MinTimeFrom::trigger);
  BOOST_CHECK(trigger.start_from == TriggerSpec::StartFrom::beginning);
  const RunSpec& run = *spec.run;
  BOOST_CHECK(run.timeout == 0s && run.max_retries == 0 && run.retry_interval == 0s && !run.idempotent);
  BOOST_CHECK((run.parameters.empty() && run.target == Target{CommandTarget{{"x"}, {}, "/srv"}}));
}

BOOST_AUTO_TEST_CASE(every_key_loads_as_written) {
  const Config config = load(R"(listen: localhost:9
data_dir: ../state
instance: staging
retention_days: 2
limits: {max_connections: 1, max_in_flight_mb: 2, max_running_commands: 3, max_waiting_partitions: 9, max_log_mb: 4, min_free_disk_mb: 5,
         request_timeout_seconds: 6, idle_timeout_seconds: 7.5, max_read_failure_seconds: 8}
tables:
  a: {location: "s3://lake/a", format: delta, source: s3}
  b: {source: commits}
jobs:
  one:
    trigger:
      pause_status: PAUSED
      table_update:
        table_names: [a]
        condition: ALL_UPDATED
        wait_after_last_change_seconds: 1.5
        min_time_between_triggers_seconds: 2
        min_time_from: completion
        max_wait_seconds: 3
        expire_after_seconds: 4
        start_from: now
        requires: [b]
    run: {command: [x, 010, no], env: {A: b}, working_dir: /work}
    parameters: {p: q}
    max_concurrent_runs: 5
    max_retries: 6
    min_retry_interval_millis: 7
    timeout_seconds: 8
    idempotent: true
    renamed_from: zero
  two:
    trigger: {table_update: {table_names: [b]}}
    run: {http: {url: "https://localhost/run", headers: {A: b}, wait_for_callback: true}}
    depends_on_past: true
)");
  BOOST_CHECK((config.listen == ListenAddress{"127.0.0.1", 9}));
  BOOST_CHECK(config.data_dir == "/state" && config.instance == "staging" && config.retention == 48h);
  BOOST_CHECK((config.limits == Limits{1, 2 * mebibyte, 3, 9, 4 * mebibyte, 5 * mebibyte, 6s, 7500ms, 8s}));
  BOOST_CHECK(config.tables.at(0).location == "s3://lake/a" && config.tables.at(0).source == "s3");
  BOOST_TEST(config.tables.at(1).source == "commits");

  const JobSpec& one = *config.jobs.at(0);
  BOOST_CHECK(one.name == "one" && one.labels->renamed_from == "zero" && one.max_concurrent_runs == 5 &&
              !one.depends_on_past);
  const TriggerSpec& trigger = one.trigger;
  BOOST_CHECK(trigger.paused && trigger.condition == TriggerSpec::Condition::all_updated);
  BOOST_CHECK(trigger.entries.at(0).name.value == "a" && trigger.required.at(0).value == "b");
  BOOST_CHECK(trigger.quiet == 1500ms && trigger.min_interval == 2s && trigger.max_wait == 3s &&
              trigger.expire_after == 4s);
  BOOST_CHECK(trigger.min_time_from == TriggerSpec::MinTimeFrom::completion);
  BOOST_CHECK(trigger.start_from == TriggerSpec::StartFrom::now);
  const RunSpec& run = *one.run;
  BOOST_CHECK(run.max_retries == 6 && run.retry_interval == 7ms && run.timeout == 8s && run.idempotent);
  BOOST_CHECK((run.parameters == TextMap{{"p", "q"}}));
  BOOST_CHECK((run.target == Target{CommandTarget{{"x", "010", "no"}, {{"A", "b"}}, "/work"}}));

  const JobSpec& two = *config.jobs.at(1);
  BOOST_CHECK(two.depends_on_past && !two.run->idempotent);
  BOOST_CHECK((two.run->target == Target{HttpTarget{"https://localhost/run", {{"A", "b"}}, true}}));
}

BOOST_AUTO_TEST_CASE(an_unsupported_key_is_refused_not_ignored) {
  check_unsupported("variables: {v: {KEY: x}}", {"lookup"});
}

EngineTarget engine(std::string_view run) {
  return std::get<EngineTarget>(load(job(fmt::format("run: {{{}}}", run))).jobs.at(0)->run->target);
}

BOOST_AUTO_TEST_CASE(engine_keys_load_as_written) {
  BOOST_CHECK((engine("databricks: {url: 'HTTPS://h/', token_file: t, job_id: 9007199254740993, poll_seconds: 1.5}") ==
               EngineTarget{EngineTarget::Kind::databricks,
                            "https://h",
                            {{"token_file", "/srv/t"}, {"job_id", "9007199254740993"}, {"poll_seconds", "1.5"}}}));
  BOOST_TEST(engine("kubernetes: {url: 'http://h', spec: {parallelism: 2, suspend: False, template: {spec: {"
                    "containers: [{args: [1, true, '{{job.name}}']}], volumes: [{secret: {defaultMode: 0644}}]}}}}")
                 .spec == R"({"parallelism":2,"suspend":false,"template":{"spec":{"containers":[{"args":)"
                          R"(["1","true","{{job.name}}"]}],"volumes":[{"secret":{"defaultMode":420}}]}}})");
}

BOOST_AUTO_TEST_CASE(mistakes_in_engine_keys_are_named) {
  for (const auto& [run, words] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"airflow: {url: 'http://h'}", "airflow needs dag_id"},
           {"airflow: {url: 'http://h', dagid: d}", R"(Did you mean "dag_id"?)"},
           {"airflow: {url: 'http://u:p@h', dag_id: d}", "must hold no user"},
           {"airflow: {url: 'http://h', dag_id: '{{job.name}}'}", "cannot hold a reference"},
           {"airflow: {url: 'http://h', dag_id: d, username: u}", "both username and password"},
           {"airflow: {url: 'http://h', dag_id: d, token: t, token_file: f}", "takes one credential"},
           {"airflow: {url: 'http://h', dag_id: d}, command: x", "needs exactly one of"},
           {"airflow: {url: 'http://h', dag_id: d}, env: {A: b}", "not to airflow"},
           {"temporal: {url: 'h:7233', workflow_type: w, task_queue: q}", "must start with http"},
           {"prefect: {url: 'http://h', deployment: d}", "Write FLOW/DEPLOYMENT"},
           {"databricks: {url: 'http://h', job_id: revenue}", "Write the job's number"},
           {"kubernetes: {url: 'http://h', spec: {kind: Job, spec: {}}}", "template.spec.containers"},
           {"kubernetes: {url: 'http://h', spec: {template: {spec: {containers: [{image: '{{job.nme}}'}]}}}}",
            "job.nme"},
           {"kubernetes: {url: 'http://h', spec: {ttlSecondsAfterFinished: 0, template: {spec: {containers: [{}]}}}}",
            "under 60"}}) {
    refused(job(fmt::format("run: {{{}}}", run)), words);
  }
}

BOOST_AUTO_TEST_CASE(two_jobs_cannot_claim_one_former_name) {
  BOOST_TEST(mistakes_in(R"(tables: {t: }
jobs:
  a: {renamed_from: old, trigger: &on_t {table_update: {table_names: [t]}}, run: {command: x}}
  b: {renamed_from: old, trigger: *on_t, run: {command: x}}
)") == R"(/srv/t.yaml:4:21: renamed_from names "old", which another job claims too, at /srv/t.yaml:3:21)");
}

}  // namespace
}  // namespace tablecue::testing
