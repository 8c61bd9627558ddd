#include "rules/references.h"

#include <boost/test/unit_test.hpp>

namespace tablecue::testing {
namespace {

using namespace std::chrono_literals;

BOOST_AUTO_TEST_CASE(references_expand_once_and_are_escaped) {
  Run run{.job = "a b\r\n", .parameters = {{"p", "{{job.name}}"}}};
  run.created_at = std::chrono::sys_days{2026y / 1 / 4} + 9h;
  Range& range = run.tables[{"m.s.t"}] = {{.version = {4}}, {.version = {7}}, true, run.created_at};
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
