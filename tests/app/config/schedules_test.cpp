#include "app/config/warnings.h"
#include "loading.h"

namespace tablecue::testing {
namespace {

constexpr WallTime new_year = std::chrono::sys_days(std::chrono::year(2026) / 1 / 1);

std::string with_trigger(std::string_view trigger, std::string_view more = "") {
  return fmt::format("tables: {{a: , b: }}\njobs:\n  j: {{trigger: {{{}}}, run: {{command: [x]}}, {}}}\n", trigger,
                     more);
}

std::string with_cron(std::string_view key, std::string_view expression) {
  return with_trigger(fmt::format("schedule: {{{}: '{}'}}", key, expression));
}

// The first three of 2026, to the second.
std::string quartz_ticks(std::string_view expression) {
  const Config config = load(with_cron("quartz_cron_expression", expression));
  const Schedule& schedule = *config.jobs.at(0)->trigger.schedule;
  std::vector<std::string> ticks;
  auto tick = next_tick(schedule, new_year - std::chrono::seconds(1));
  for (; tick && ticks.size() < 3; tick = next_tick(schedule, *tick)) {
    BOOST_CHECK(latest_tick(schedule, *tick) == tick);
    ticks.push_back(format_time(*tick).substr(5, 14));
  }
  return fmt::to_string(fmt::join(ticks, " "));
}

std::string warnings_of(const std::string& text) {
  return fmt::to_string(fmt::join(job_warnings(load(text), new_year), "\n"));
}

BOOST_AUTO_TEST_SUITE(schedules)

BOOST_AUTO_TEST_CASE(quartz_has_seconds_years_and_days_of_its_own) {
  BOOST_TEST(quartz_ticks("5/20 0 0 * * ?") == "01-01T00:00:05 01-01T00:00:25 01-01T00:00:45");
  BOOST_TEST(quartz_ticks("0 0 9 ? * 1") == "01-04T09:00:00 01-11T09:00:00 01-18T09:00:00");
  BOOST_TEST(quartz_ticks("0 0 0 L * ?") == "01-31T00:00:00 02-28T00:00:00 03-31T00:00:00");
  BOOST_TEST(quartz_ticks("0 0 0 L-2 * ?") == "01-29T00:00:00 02-26T00:00:00 03-29T00:00:00");
  BOOST_TEST(quartz_ticks("0 0 0 LW * ?") == "01-30T00:00:00 02-27T00:00:00 03-31T00:00:00");
  // The first of August is a Saturday, and the nearest workday is never in another month.
  BOOST_TEST(quartz_ticks("0 0 0 1W 1,2,8 ?") == "01-01T00:00:00 02-02T00:00:00 08-03T00:00:00");
  BOOST_TEST(quartz_ticks("0 0 0 ? * fri#5") == "01-30T00:00:00 05-29T00:00:00 07-31T00:00:00");
  BOOST_TEST(quartz_ticks("0 0 0 ? * 2L") == "01-26T00:00:00 02-23T00:00:00 03-30T00:00:00");
  BOOST_TEST(quartz_ticks("0 0 0 ? * SAT-SUN") == "01-03T00:00:00 01-04T00:00:00 01-10T00:00:00");
  BOOST_TEST(quartz_ticks("0 0 0 29 FEB ? 2026-2029") == "02-29T00:00:00");
}

BOOST_AUTO_TEST_CASE(a_bad_expression_is_refused_with_its_field) {
  refused(with_cron("cron", "60 * * * *"), "minute field");
  refused(with_cron("cron", "*/0 * * * *"), "minute field");
  refused(with_cron("cron", "0 24 * * *"), "hour field");
  refused(with_cron("cron", "0 0 0 * *"), "day of month field");
  refused(with_cron("cron", "0 0 * JUNO *"), "month field");
  refused(with_cron("cron", "0 0 * * 1,"), "day of week field");
  refused(with_cron("cron", "0 0 6 * * ?"), "quartz_cron_expression");
  refused(with_cron("cron", "@reboot"), "@hourly");
  refused(with_cron("cron", "0 0 31 2,4 *"), "never ticks");
  refused(with_cron("quartz_cron_expression", "0 0 0 1 * MON"), "needs a ?");
  refused(with_cron("quartz_cron_expression", "0 0 0 29 2 ? 2027"), "never ticks");
}

BOOST_AUTO_TEST_CASE(mistakes_in_triggers_deadlines_pools_and_gates_are_named) {
  refused(with_trigger("schedule: '0 6 * * *'"), "Write a map");
  refused(with_trigger("schedule: {cron: '@daily', every_seconds: 5}"), "cannot stand beside cron");
  refused(with_trigger("schedule: {cron: '@daily', time_zone: Berlin}"), "tz database");
  refused(with_trigger("schedule: {cron: '@daily', except: [2026-02-30]}"), "a date that exists");
  refused(with_trigger("schedule: {cron: '@daily'}, table_update: {table_names: [a]}"), "under all_of or any_of");
  refused("jobs:\n  j:\n    trigger:\n      schedule:\n        cron: */5 * * * *\n", "cron expression in quotes");
  refused("pools: {p: {slots: many}}", "pool \"p\"");
  refused("jobs: {j: {schedule: {cron: '@daily'}}}", "under the job's `trigger`");
  refused(with_trigger("any_of: []"), "is empty");
  refused(with_trigger("any_of: [{table_update: {table_names: [a], partition_by: day}}]"), "directly under `trigger`");
  refused(with_trigger("any_of: [{schedule: {cron: '@daily'}}, {schedule: {cron: '@hourly', catch_up: each}}]"),
          "the same catch_up");
  refused(with_trigger("schedule: {cron: '@daily'}, partition_by: region"), "needs a period");
  refused(with_trigger("table_update: {table_names: [a]}", "deadline: {cron: '@daily', then: page}"), "alert");
  refused(with_trigger("table_update: {table_names: [a]}", "pool: warehouse"), "Declare it under pools");
  refused(with_trigger("table_update: {table_names: [a], passed: [k]}"), "is no job");
  refused(with_trigger("table_update: {table_names: [a], passed: [j]}"), "passed makes a cycle");
  refused(with_trigger("table_update: {table_names: [a], passed: [k]}") +
              "  k: {trigger: {table_update: {table_names: [b]}}, run: {command: [x]}}\n",
          "watches none of these tables");
  std::string deep = "table_update: {table_names: [a]}";
  for (int level = 0; level < 8; ++level) deep = fmt::format("all_of: [{{{}}}]", deep);
  BOOST_TEST(mistakes_in(with_trigger(deep)) == "");
  refused(with_trigger("all_of: [{" + deep + "}]"), "8 levels");
}

BOOST_AUTO_TEST_CASE(what_is_allowed_but_hardly_meant_gets_a_warning) {
  const auto timers = [](int max_wait) {
    return with_trigger(fmt::format(
        "table_update: {{table_names: [a], wait_after_last_change_seconds: 60, max_wait_seconds: {}}}", max_wait));
  };
  BOOST_TEST(contains(warnings_of(timers(59)), "never waits for quiet"));
  BOOST_TEST(warnings_of(timers(60)) == "");
  BOOST_TEST(contains(warnings_of(with_cron("quartz_cron_expression", "0 0 0 * * ? 2025")), "no tick left"));
  BOOST_TEST(
      contains(warnings_of("pools: {p: {slots: 1, closed: [{cron: '@daily', for_seconds: 86400}]}}"), "never opens"));
  const auto backfill_in = [](std::string_view zone) {
    return with_trigger(
        fmt::format("table_update: {{table_names: [a]}}, partition_by: {{column: day, time_zone: {}}}", zone),
        "parameters: {day: '{{backfill.iso_date}}'}");
  };
  BOOST_TEST(contains(warnings_of(backfill_in("Asia/Tokyo")), "{{job.window.start.iso_date}}"));
  BOOST_TEST(warnings_of(backfill_in("UTC")) == "");
}

BOOST_AUTO_TEST_CASE(a_gate_that_skips_late_data_is_warned_of) {
  const auto warnings_with = [](std::string_view late_data, std::string_view passed) {
    return warnings_of(fmt::format(R"(
tables: {{t: }}
jobs:
  check: {{trigger: {{table_update: {{table_names: [t]}}, partition_by: day, {}}}, run: {{command: x}}}}
  publish: {{trigger: {{table_update: {{table_names: [t], {}}}}}, run: {{command: x}}}})",
                                   late_data, passed));
  };
  BOOST_TEST(contains(warnings_with("late_data: ignore", "passed: [check]"), "job \"check\" is a gate"));
  BOOST_TEST(contains(warnings_with("late_data_within_seconds: 5", "passed: [check]"), "pass unchecked"));
  BOOST_TEST(warnings_with("late_data: rerun", "passed: [check]") == "");
  BOOST_TEST(warnings_with("late_data: ignore", "") == "");
}

BOOST_AUTO_TEST_CASE(a_setting_without_effect_is_warned_of) {
  const auto warnings_with = [](std::string_view node, std::string_view keys = "", std::string_view top = "") {
    return warnings_of(
        fmt::format("tables: {{t: }}\njobs: {{j: {{trigger: {{table_update: {{table_names: [t], {}}}}}, run: "
                    "{{command: x}}, {}}}}}\n{}",
                    node, keys, top));
  };
  BOOST_TEST(contains(warnings_with("expire_after_seconds: 5"), "expire_after_seconds without"));
  BOOST_TEST(contains(warnings_with("min_time_from: completion"), "min_time_from without"));
  BOOST_TEST(contains(warnings_with("start_from: now, partition_by: day"), "start_from beside"));
  BOOST_TEST(
      contains(warnings_with("partition_by: day, late_data: ignore, late_data_within_seconds: 5"), "beside late_data"));
  BOOST_TEST(contains(warnings_with("partition_by: {column: x, period: none, time_zone: Asia/Tokyo}"), "a time_zone"));
  BOOST_TEST(contains(warnings_with("", "min_retry_interval_millis: 5"), "without max_retries"));
  BOOST_TEST(contains(warnings_with("", "", "pools: {p: {slots: 1}}"), "has no job"));
  BOOST_TEST(contains(warnings_with("", "upstream_grace_seconds: 5"), "without a job that writes"));
  BOOST_TEST(warnings_with("", "upstream_grace_seconds: 5}, up: {run: {command: x}, writes: [t]") == "");
  const std::string hook = "[{url: 'http://localhost/'}]}";
  BOOST_TEST(contains(warnings_with("", "webhook_notifications: {on_late: " + hook), "on_late without"));
  BOOST_TEST(warnings_with("", "expect_every_seconds: 5, webhook_notifications: {on_late: " + hook) == "");
  BOOST_TEST(warnings_with("", "webhook_notifications: {on_failure: " + hook) == "");
  BOOST_TEST(contains(warnings_of("tables: {t: {expect_every_seconds: 5}}"), "no job that would tell"));
  BOOST_TEST(contains(
      warnings_of("jobs: {j: {trigger: {schedule: {cron: '@daily'}, partition_by: [region, day]}, run: {command: x}}}"),
      "no table to learn"));
  BOOST_TEST(
      warnings_with("condition: ALL_UPDATED, expire_after_seconds: 5, min_time_from: completion, start_from: now, "
                    "min_time_between_triggers_seconds: 5",
                    "max_retries: 1, min_retry_interval_millis: 5, pool: p", "pools: {p: {slots: 1}}") == "");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
