#include <limits>
#include <random>
#include <set>

#include <boost/test/unit_test.hpp>

#include "base/refusal.h"
#include "base/text.h"
#include "rules/run/keys.h"
#include "rules/run/lifecycle.h"
#include "rules/table/version_set.h"

namespace tablecue {

// The values are the first half of sha256sum over each part's length, a colon and the part.
BOOST_AUTO_TEST_CASE(keys_never_change) {
  Run run{.job = "revenue"};
  run.tables.edit()[{"orders"}] = {.from = {.version = {4}}, .to = {.version = {7}}};
  BOOST_TEST(triggered_key("default", run).value == "tc-0a3aa74bf3412c31db46a6b565218cbc");
  BOOST_TEST(forced_key("default", "revenue", std::nullopt, "monday").value == "tc-2b0ca95126273b8194585bb37d5789c4");
}

BOOST_AUTO_TEST_CASE(every_part_of_a_key_counts) {
  Run base{.job = "j"};
  base.tables.edit()[{"t"}] = {};
  std::set<RunKey> keys{triggered_key("i", base), triggered_key("other", base), forced_key("i", "j", std::nullopt, "")};
  const std::vector<void (*)(Run&)> changes{
      [](Run& run) { run.job = "k"; },
      [](Run& run) { run.partition = ""; },
      [](Run& run) { run.revision = 2; },
      [](Run& run) { run.tables.edit()[{"u"}] = {}; },
      [](Run& run) { run.tables.edit()[{"t"}].to.life = {1}; },
      [](Run& run) { run.tables.edit()[{"t"}].from.version = {0}; },
      [](Run& run) { run.tables.edit()[{"t"}].to.version = {0}; },
      [](Run& run) { run.tables.edit()[{"t"}].from.id = "x"; },
      [](Run& run) { run.tables.edit()[{"t"}].to.id = "x"; },
  };
  for (const auto change : changes) {
    Run run = base;
    change(run);
    BOOST_TEST(keys.insert(triggered_key("i", run)).second);
  }
}

BOOST_AUTO_TEST_CASE(a_version_set_agrees_with_a_plain_set_at_both_ends_of_the_range) {
  constexpr std::int64_t width = 40;
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    const std::int64_t base = round % 2 == 0 ? 0 : std::numeric_limits<std::int64_t>::max() - (width - 1);
    VersionSet versions;
    std::set<std::int64_t> offsets;
    for (int inserts = 0; inserts < 25; ++inserts) {
      const auto first = static_cast<std::int64_t>(random() % width);
      const auto last = std::min(width - 1, first + static_cast<std::int64_t>(random() % 3));
      versions.insert({{base + first}, {base + last}});
      for (auto offset = first; offset <= last; ++offset) offsets.insert(offset);
    }
    std::size_t stretches = 0;
    for (std::int64_t offset = 0; offset < width; ++offset) {
      BOOST_REQUIRE(versions.contains({base + offset}) == offsets.contains(offset));
      if (offsets.contains(offset) && !offsets.contains(offset - 1)) ++stretches;
    }
    BOOST_TEST(versions.spans.size() == stretches);
  }
}

BOOST_AUTO_TEST_CASE(table_names_have_one_normal_form) {
  BOOST_TEST(parse_table_name(" `Main`.`Sales`.Orders\t").value == "main.sales.orders");
  BOOST_TEST(parse_table_name("CAFÉ").value == "cafÉ");
  BOOST_TEST(parse_table_name(std::string(max_name_bytes, 'x')).value.size() == max_name_bytes);
  for (const std::string& bad : {std::string(" `` "), std::string("a\0b", 3), std::string(max_name_bytes + 1, 'x')}) {
    BOOST_CHECK_THROW(parse_table_name(bad), Refusal);
  }
}

BOOST_AUTO_TEST_CASE(quoted_text_stays_on_one_line_and_valid) {
  BOOST_TEST(quote("a\nb\xff") == "\"a\\x0ab\uFFFD\"");
  BOOST_TEST(valid_utf8("é\xed\xa0\x80") == "é\uFFFD\uFFFD\uFFFD");
  BOOST_TEST(percent_encode("a/b é~") == "a%2Fb%20%C3%A9~");
}

BOOST_AUTO_TEST_CASE(times_are_rfc_3339) {
  BOOST_TEST(format_time(WallTime(std::chrono::seconds(1767258000))) == "2026-01-01T09:00:00Z");
  BOOST_TEST(format_time(WallTime(std::chrono::milliseconds(-1))) == "1969-12-31T23:59:59.999Z");
}

}  // namespace tablecue
