#include "app/config/warnings.h"
#include "loading.h"

namespace tablecue::testing {
namespace {

std::string by(std::string_view partition_by, std::string_view command = "x") {
  return fmt::format(
      "data_dir: /\ntables: {{a: }}\njobs: {{j: {{trigger: {{table_update: {{table_names: [a]}}, partition_by: {}}}, "
      "run: {{command: ['{}']}}}}}}\n",
      partition_by, command);
}

std::string with_table(std::string_view keys) {
  return by(fmt::format("{{column: day, tables: {{a: {{{}}}}}}}", keys));
}

BOOST_AUTO_TEST_SUITE(partition_keys)

BOOST_AUTO_TEST_CASE(mistakes_are_named) {
  refused(by("{column: day, by: [day]}"), "as column does");
  refused(by("{column: day, week_starts: sunday}"), "needs period: week");
  refused(by("{column: [year, week], week_starts: sunday}"), "only weeks that start on Monday have numbers");
  refused(by("{column: region, tables: {a: {offsets: [-1, 0]}}}"), "to have a period");
  refused(with_table("offsets: [0, -6]"), "the first and the last");
  refused(with_table("offsets: [-6]"), "the first and the last");
  refused(with_table("offsets: [-1001, 0]"), "1000");
  refused(with_table("all: {region: []}"), "is empty");
  refused(with_table("all: {day: [x]}"), "does not go by");
  refused(with_table("needs: some"), "any");
  refused(by("[region, day]", "{{job.dimensions.store}}"), "names no dimension");
}

BOOST_AUTO_TEST_CASE(columns_that_were_read_by_their_values_get_a_warning_until_they_have_a_period) {
  const auto warnings_of = [](std::string_view partition_by) {
    return fmt::to_string(fmt::join(job_warnings(load(by(partition_by)), {}), "\n"));
  };
  BOOST_TEST(contains(warnings_of("[day, store_id]"), "Write {column: [day, store_id], period: day}"));
  BOOST_TEST(contains(warnings_of("[year, week]"), "hold weeks"));
  BOOST_TEST(contains(warnings_of("[p, r]"), "are text"));
  for (const char* const plain :
       {"day", "[region, day]", "[year, month, day]", "{column: [day, store_id], period: day}"})
    BOOST_TEST(warnings_of(plain) == "", plain);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
