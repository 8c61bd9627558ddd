// Files that are too large, or that expand to too much.

#include <algorithm>

#include "loading.h"

namespace tablecue::testing {
namespace {

constexpr std::size_t max_value_bytes = std::size_t{256} << 10;
constexpr std::size_t max_file_bytes = std::size_t{64} << 20;

// The largest limits take too long to reach in any other build.
#ifdef __OPTIMIZE__
constexpr bool is_optimised = true;
#else
constexpr bool is_optimised = false;
#endif

// `pattern` for each number from 0: {0} is the number, and {1} the next.
std::string repeat(int count, std::string_view pattern) {
  std::string text;
  for (int index = 0; index < count; ++index) text += fmt::format(fmt::runtime(pattern), index, index + 1);
  return text;
}

std::string with_argument(const std::string& argument) { return job("run: {command: [x, " + argument + "]}"); }

BOOST_AUTO_TEST_CASE(all_files_together_have_a_size_limit) {
  const TemporaryFolder folder;
  write_file(folder / "main.yaml", "include: [large.yaml]\n");
  write_file(folder / "large.yaml", "");
  const auto is_too_large = [](const ConfigError& error) {
    return contains(error.what(), "large.yaml: makes the configuration larger than 64 MiB");
  };
  std::filesystem::resize_file(folder / "large.yaml", max_file_bytes);
  BOOST_CHECK_EXCEPTION(load_config(folder / "main.yaml", {}), ConfigError, is_too_large);
  std::filesystem::resize_file(folder / "large.yaml", max_file_bytes + 1);
  BOOST_CHECK_EXCEPTION(load_config(folder / "large.yaml", {}), ConfigError, is_too_large);
  refused(std::string(max_file_bytes + 1, '#'), "larger than 64 MiB");
}

BOOST_AUTO_TEST_CASE(values_and_names_have_a_size_limit) {
  const std::string longest(max_value_bytes, 'x');
  BOOST_TEST(mistakes_in(with_argument(longest)).empty());
  refused(with_argument(longest + "x"), "longer than 256 KiB");
  refused("variables: {v: " + longest + "}\n" + with_argument("'x${var.v}'"), "longer than 256 KiB");
  BOOST_TEST(mistakes_in("instance: " + std::string(1024, 'x')).empty());
  refused("instance: " + std::string(1025, 'x'), "longer than 1024 bytes");
}

BOOST_AUTO_TEST_CASE(yaml_merges_and_variables_have_a_depth_limit) {
  const auto nested = [](std::size_t lists) {
    return "variables: {v: " + std::string(lists, '[') + std::string(lists, ']') + "}";
  };
  BOOST_TEST(mistakes_in(nested(62)).empty());
  refused(nested(63), "nests deeper than 64 levels");

  const auto merged = [](int merges) {
    return "tables:\n  t0: &m0 {format: delta}\n" + repeat(merges, "  t{1}: &m{1} {{<<: *m{0}}}\n");
  };
  BOOST_TEST(mistakes_in(merged(63)).empty());
  refused(merged(64), "nests deeper than 64 levels");

  const auto chained = [](int links) {
    return fmt::format("instance: ${{var.v0}}\nvariables:\n{}  v{}: end\n", repeat(links, "  v{0}: ${{var.v{1}}}\n"),
                       links);
  };
  BOOST_TEST(load(chained(63)).instance == "end");
  refused(chained(64), "variables nest deeper than 64 levels");
}

BOOST_AUTO_TEST_CASE(the_number_of_values_has_a_limit_as_written_and_as_expanded,
                     *boost::unit_test::enable_if<is_optimised>()) {
  refused(repeat(5'000'001, "a:\n"), "more than 10000000 keys and values");
  refused("tables:\n" + repeat(3200, "  t{0}:\n") + "views:\n  v:\n    depends_on:\n" + repeat(3200, "    - t{0}\n") +
              "jobs:\n  j: &j {trigger: {table_update: {table_names: [t0], requires: [v]}}, run: {command: x}}\n" +
              repeat(3200, "  j{0}: *j\n"),
          "expand to more than 10000000 values");
}

BOOST_AUTO_TEST_CASE(the_text_that_aliases_and_variables_expand_to_has_a_limit,
                     *boost::unit_test::enable_if<is_optimised>()) {
  const std::string longest(max_value_bytes, 'x');
  refused(with_argument("&long " + longest + repeat(512, ", *long")), "or 128 MiB");
  refused("variables:\n  long: " + longest + "\n" + repeat(256, "  v{0}: ${{var.long}}\n"),
          "variables expand to more than 64 MiB");
}

BOOST_AUTO_TEST_CASE(aliases_that_double_at_each_level_are_read_once) {
  const std::string doubling =
      "tables:\n  t0: &m0 {format: delta}\n" + repeat(60, "  t{1}: &m{1} {{<<: [*m{0}, *m{0}]}}\n");
  BOOST_TEST(load(doubling).tables.size() == 61U);
}

BOOST_AUTO_TEST_CASE(sql_has_limits_of_size_and_depth) {
  const auto listing = [](int more_values) {
    return view("SELECT * FROM a WHERE x IN (1" + repeat(more_values, ",1") + ")");
  };
  BOOST_TEST(mistakes_in(listing(9995)).empty());
  refused(listing(9996), "more than 20000 words and signs");
  refused(view("SELECT 1" + repeat(2000, "+1") + " FROM a"), "nests too deeply");
}

BOOST_AUTO_TEST_CASE(many_mistakes_in_a_large_file_are_listed_in_order) {
  constexpr int table_count = 2000;
  const auto mistakes_with = [](int one_in) {
    std::string text = "tables:\n" + repeat(table_count, "  orders_{0}:\n") + "jobs:\n";
    for (int index = 0; index < table_count; ++index) {
      text += fmt::format("  j{0}: {{trigger: {{table_update: {{table_names: [{1}_{0}]}}}}, run: {{command: x}}}}\n",
                          index, index % one_in == 0 ? "ordrs" : "orders");
    }
    return mistakes_in(text);
  };
  const std::string hundred = mistakes_with(20);
  BOOST_TEST(std::ranges::count(hundred, '\n') == 99);
  BOOST_TEST(contains(hundred.substr(0, hundred.find('\n')), R"(Did you mean "orders_0"?)"));
  std::size_t position = 0;
  for (int index = 0; index < table_count; index += 20) {
    position = hundred.find(fmt::format("/srv/t.yaml:{}:", table_count + 3 + index), position);
    BOOST_REQUIRE(position != std::string::npos);
  }
  const std::string all = mistakes_with(1);
  BOOST_TEST(std::ranges::count(all, '\n') == 100);
  BOOST_TEST(all.ends_with("there are more mistakes than these 100"));
}

}  // namespace
}  // namespace tablecue::testing
