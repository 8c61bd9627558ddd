#include "rules/run/references.h"

#include <boost/test/unit_test.hpp>

namespace tablecue::testing {
namespace {

using namespace std::chrono_literals;

BOOST_AUTO_TEST_CASE(references_expand_once_and_are_escaped) {
  Run run{.job = "a b\r\n", .parameters = {{"p", "{{job.name}}"}}};
  run.created_at = std::chrono::sys_days{2026y / 1 / 4} + 9h;
  Range& range = run.tables.edit()[{"m.s.t"}] = {{.version = {4}}, {.version = {7}}, true, run.created_at};
  const auto plain = [&](std::string_view text) { return expand_references(text, run, Landing::plain); };
  BOOST_TEST(plain("{{ job.trigger.table_update.`M.s.t`.version }}") == "7");
  BOOST_TEST(plain("{{job.trigger.table_update.m.s.t.from_version}}") == "4");
  BOOST_TEST(plain("{{job.trigger.table_update.commit_timestamp.iso_datetime}}") == "2026-01-04T09:00:00Z");
  BOOST_TEST(plain("{{{job.trigger.table_update.updated_tables}}}") == R"({["m.s.t"]})");
  BOOST_TEST(plain("{{job.trigger.time.iso_weekday}} {{job.trigger.type}}{{job.partition}}") == "7 table");
  BOOST_TEST(plain("{{job.parameters.p}} {{other}}") == "{{job.name}} {{other}}");
  BOOST_TEST(expand_references("/{{job.name}}", run, Landing::url) == "/a%20b%0D%0A");
  BOOST_TEST(expand_references("{{job.name}}", run, Landing::header) == "a b%0D%0A");
  range.to = {.id = "x"};
  BOOST_TEST(plain("{{job.trigger.table_update.version}}").empty());
}

BOOST_AUTO_TEST_CASE(every_time_has_every_argument) {
  const WallTime friday = std::chrono::sys_days{2026y / 2 / 6} + 7h + 8min + 9s;
  Run run;
  run.created_at = friday;
  run.tables.edit()[{"t"}].commit_timestamp = friday;
  const auto expand = [&](const std::string& name) {
    return expand_references("{{" + name + "}}", run, Landing::plain);
  };
  const TextMap values{{"iso_date", "2026-02-06"},
                       {"iso_datetime", "2026-02-06T07:08:09Z"},
                       {"year", "2026"},
                       {"month", "2"},
                       {"day", "6"},
                       {"hour", "7"},
                       {"minute", "8"},
                       {"second", "9"},
                       {"timestamp_ms", "1770361689000"},
                       {"iso_weekday", "5"},
                       {"is_weekday", "true"}};
  for (const std::string time :
       {"job.trigger.time.", "job.start_time.", "job.trigger.table_update.t.commit_timestamp."}) {
    for (const auto& [argument, value] : values) BOOST_TEST(expand(time + argument) == value);
  }
  run.admitted_at = friday + 24h;
  BOOST_TEST(expand("job.start_time.is_weekday") == "false");
  BOOST_TEST(expand("job.trigger.time.is_weekday") == "true");
  run.tables.edit()[{"t"}].commit_timestamp.reset();
  BOOST_TEST(expand("job.trigger.table_update.t.commit_timestamp.year").empty());
}

BOOST_AUTO_TEST_CASE(each_part_of_a_target_is_escaped_for_its_place) {
  const Run run{.job = "a/b\n"};
  const std::string name = "{{job.name}}";
  const Target command = CommandTarget{{name, "-" + name}, {{"JOB", name}}, "/srv"};
  BOOST_CHECK(
      (expand_references(command, run) == Target{CommandTarget{{"a/b\n", "-a/b\n"}, {{"JOB", "a/b\n"}}, "/srv"}}));
  const Target http = HttpTarget{"http://localhost/" + name + "?job=" + name, {{"X-Job", name}}, true};
  BOOST_CHECK((expand_references(http, run) ==
               Target{HttpTarget{"http://localhost/a%2Fb%0A?job=a%2Fb%0A", {{"X-Job", "a/b%0A"}}, true}}));
}

BOOST_AUTO_TEST_CASE(references_are_checked_against_the_job) {
  const std::vector<TableName> tables{{"a"}, {"b"}};
  BOOST_TEST(check_references("{{job.trigger.table_update.A.version}} {{x.y}}", {tables}).empty());
  for (const char* bad : {"{{job.trigger.table_update.version}}", "{{job.trigger.table_update.c.version}}",
                          "{{job.parameters.p}}", "{{task.nope}}"}) {
    BOOST_TEST(check_references(bad, {tables}).size() == 1U);
  }
}

}  // namespace
}  // namespace tablecue::testing
