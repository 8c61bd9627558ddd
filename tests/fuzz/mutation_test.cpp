#include <array>
#include <random>

#include <boost/test/unit_test.hpp>

#include "base/text.h"
#include "tests/fuzz/targets.h"

namespace tablecue::testing {
namespace {

constexpr auto awkward_pieces =
    std::to_array<std::string_view>({"\"",      "{",       "}",    "[",    "]",  ",",    ": ",    "\n",
                                     "\\u0000", "\\ud800", "\xff", "\xc3", "-",  "null", "1e999", "9223372036854775808",
                                     "`",       "%",       "{{",   "}}",   "${", "&a ",  "*a",    "${env.SECRET}"});

std::string mutation(const FuzzTarget& target, unsigned seed) {
  std::mt19937 random(seed);
  const auto one_of = [&](const auto& items) { return std::string_view(items[random() % items.size()]); };
  std::string input(one_of(target.corpus));
  for (std::size_t edits = 1 + (random() % 3); edits > 0 && !input.empty(); --edits) {
    const std::size_t at = random() % input.size();
    const std::size_t length = 1 + (random() % 12);
    const std::string_view donor = one_of(target.corpus);
    switch (random() % 5) {
      case 0: input[at] = static_cast<char>(input[at] ^ (1 << (random() % 8))); break;
      case 1: input.erase(at, length); break;
      case 2: input.insert(at, one_of(awkward_pieces)); break;
      case 3: input.replace(at, length, one_of(awkward_pieces)); break;
      default: input.insert(at, donor.substr(random() % donor.size(), length));
    }
  }
  return input;
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_parser_takes_its_corpus) {
  for (const FuzzTarget& target : fuzz_targets()) {
    BOOST_TEST_REQUIRE(!target.corpus.empty(), target.name);
    for (const std::string& input : target.corpus) BOOST_TEST(target.check(input), target.name << ": " << input);
  }
}

BOOST_AUTO_TEST_CASE(every_parser_keeps_its_invariants_under_mutation) {
  for (const FuzzTarget& target : fuzz_targets()) {
    unsigned taken = 0;
    for (unsigned seed = 0; seed < target.mutations; ++seed) {
      const std::string input = mutation(target, seed);
      try {
        taken += target.check(input) ? 1 : 0;
      } catch (const std::exception& error) {
        BOOST_ERROR(target.name << ", seed " << seed << ": " << error.what() << "\n" << valid_utf8(input));
      }
    }
    // Else the mutations test only one side of the parser.
    BOOST_TEST((taken > 0 && taken < target.mutations), target.name << " took " << taken);
  }
}

BOOST_AUTO_TEST_CASE(a_fuzzed_configuration_reaches_no_file_and_no_variable) {
  const auto target = std::ranges::find(fuzz_targets(), "configuration", &FuzzTarget::name);
  BOOST_TEST(target->check("tables: {t: {}}"));
  BOOST_TEST(!target->check("tables: {t: {}}\ninclude: 'none/*.yaml'"));
  BOOST_TEST(!target->check("tables: {t: {}}\ninstance: '${env.PATH}'"));
}

BOOST_AUTO_TEST_CASE(a_fuzzed_bundle_names_no_other_file) {
  const auto target = std::ranges::find(fuzz_targets(), "bundle", &FuzzTarget::name);
  BOOST_TEST(target->check("bundle: {name: b}"));
  BOOST_TEST(!target->check("bundle: {name: b}\ninclude: ['none/*.yml']"));
  BOOST_TEST(!target->check("bundle: {name: b}\ntargets: {..: {}}"));
}

}  // namespace tablecue::testing
