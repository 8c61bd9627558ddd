#include "connectors/feeds/commits.h"

#include <random>

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "base/refusal.h"
#include "base/text.h"
#include "tests/support/support.h"

namespace tablecue {
namespace {

using testing::contains;

std::string item(std::string_view fields) { return fmt::format(R"({{"table":"t",{}}})", fields); }

Commit commit_of(std::string_view fields, std::string_view key = {}) {
  const std::vector<Notice> notices = parse_commits(item(fields), key);
  BOOST_REQUIRE_EQUAL(notices.size(), 1);
  return notices[0].commit;
}

void check_refused(std::string_view body, std::string_view part, Refusal::Kind kind = Refusal::Kind::bad_input,
                   std::string_view key = {}) {
  try {
    parse_commits(body, key);
    BOOST_ERROR("accepted " << quote(body));
  } catch (const Refusal& refusal) {
    BOOST_CHECK_MESSAGE(refusal.kind() == kind && contains(refusal.what(), part), quote(body)
                                                                                      << " gave: " << refusal.what());
  }
}

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) all += text;
  return all;
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xff);
    bytes += static_cast<char>(big_endian ? unit & 0xff : unit >> 8);
  }
  return bytes;
}

constexpr std::string_view full_item =
    R"({"table":" `Main`.Sales.Orders ","version":7,"id":"a\"}b","event":"COMMIT","data_change":false,)"
    R"("operation":"MERGE","timestamp":"2026-01-01T09:00:00Z","table_id":"AB-CD",)"
    R"("partitions":[{"day":"2026-01-01","rate":1.50,"eu":true,"shop":null},{"n":-3}],"more":{"a":[1e999]}})";

}  // namespace

BOOST_AUTO_TEST_SUITE(commits)

BOOST_AUTO_TEST_CASE(every_field_is_read) {
  const Notice notice = parse_commits(full_item, "").at(0);
  const Commit& commit = notice.commit;
  BOOST_CHECK_EQUAL(notice.table.value, "main.sales.orders");
  BOOST_CHECK(commit.version == Version{7});
  BOOST_CHECK_EQUAL(commit.id, "a\"}b");
  BOOST_CHECK(commit.event == Event::commit && !commit.data_change && !notice.log_file);
  BOOST_CHECK_EQUAL(commit.operation, "MERGE");
  BOOST_CHECK_EQUAL(format_time(*commit.timestamp), "2026-01-01T09:00:00Z");
  BOOST_CHECK_EQUAL(commit.table_id, "ab-cd");
  const std::vector<PartitionValues> partitions{{{"day", "2026-01-01"}, {"rate", "1.50"}, {"eu", "true"}, {"shop", {}}},
                                                {{"n", "-3"}}};
  BOOST_CHECK(commit.partitions == partitions);
}

BOOST_AUTO_TEST_CASE(versions_are_exact) {
  for (const auto* seven : {"7", "7.0", "0.7e1", "700E-2", R"("7")", R"(" 007 ")", R"("7.0")"}) {
    BOOST_CHECK_EQUAL(commit_of(fmt::format(R"("version":{})", seven)).version->value, 7);
  }
  BOOST_CHECK_EQUAL(commit_of(R"("version":0)").version->value, 0);
  BOOST_CHECK_EQUAL(commit_of(R"("version":9223372036854775807)").version->value, INT64_MAX);
  for (const auto* bad : {"-1", "-1.0", "7.5", "7.00000000000000000001", "4503599627370497.5", "9007199254740993.0",
                          "9223372036854775808", "99999999999999999999999", "1e999", "1e-999", "true", "[7]", R"("")",
                          R"("seven")", R"("0x7")", R"("1.000")", R"("1,000")", R"("7.0x")"}) {
    check_refused(item(fmt::format(R"("version":{})", bad)), R"(item 1: "version" is )");
  }
}

BOOST_AUTO_TEST_CASE(ids_and_the_idempotency_key) {
  BOOST_CHECK_EQUAL(commit_of(R"("id":-9007199254740993)").id, "-9007199254740993");
  BOOST_CHECK_EQUAL(commit_of(R"("id":123456789012345678901234567890)").id, "123456789012345678901234567890");
  check_refused(item(R"("id":1.5e18)"), "rounded");
  BOOST_CHECK_EQUAL(commit_of(R"("id":null)", R"("k")").id, "k");
  BOOST_CHECK_EQUAL(commit_of(R"("event":"drop")", "k").id, "k");
  BOOST_CHECK_EQUAL(commit_of(R"("id":"own")", "k").id, "own");
  const std::string one = item(R"("version":1)");
  BOOST_CHECK_EQUAL(parse_commits(one + "\r\n", "k").at(0).commit.id, "k");
  for (const std::string& body : {"[" + one + "]", one + one}) {
    for (const Notice& notice : parse_commits(body, "k")) BOOST_CHECK_EQUAL(notice.commit.id, "");
  }
  check_refused(one, "Idempotency-Key", Refusal::Kind::bad_input, std::string(1025, 'k'));
  check_refused(one, "Idempotency-Key", Refusal::Kind::bad_input, "\xff");
}

BOOST_AUTO_TEST_CASE(events_and_what_they_need) {
  BOOST_CHECK(commit_of(R"("event":"Create","id":"a")").event == Event::create);
  BOOST_CHECK(commit_of(R"("event":"drop","id":"a")").event == Event::drop);
  BOOST_CHECK(commit_of(R"("event":"access_lost")").event == Event::access_lost);
  BOOST_CHECK(commit_of(R"("event":"access_restored")").event == Event::access_restored);
  check_refused(item(R"("event":"reset","id":"a")"), R"("event" is "reset")");
  check_refused(item(R"("event":"drop","version":1)"), R"("id" is missing)");
  check_refused(item(R"("version":null,"id":"")"), "both missing");
  check_refused(R"({"version":1})", R"("table" is missing)");
  check_refused(item(R"("version":null,"version":2)"), R"("version" is given twice)");
}

BOOST_AUTO_TEST_CASE(only_sure_maintenance_changes_no_data) {
  const auto changes = [](std::string_view operation) {
    return commit_of(fmt::format(R"("version":1,"operation":"{}")", operation)).data_change;
  };
  for (const auto* name : {"OPTIMIZE", "Vacuum End", "set tblproperties"}) BOOST_CHECK(!changes(name));
  for (const auto* name : {"", "WRITE", "replace", "RESTORE", "FSCK", "DROP COLUMNS"}) BOOST_CHECK(changes(name));
  BOOST_CHECK(commit_of(R"("version":1,"operation":"OPTIMIZE","data_change":true)").data_change);
  check_refused(item(R"("version":1,"data_change":"no")"), R"("data_change" is "no")");
}

BOOST_AUTO_TEST_CASE(timestamps) {
  const auto fields = [](std::string_view value) { return fmt::format(R"("version":1,"timestamp":{})", value); };
  const auto read = [&](std::string_view value) { return format_time(*commit_of(fields(value)).timestamp); };
  for (const auto* same :
       {R"("2026-01-01t00:00:00.25z")", R"("2026-01-01 01:30:00.250000000000+01:30")",
        R"("2025-12-31T19:00:00.25-0500")", "1767225600250", "1767225600250.7", R"("1767225600250")"}) {
    BOOST_CHECK_EQUAL(read(same), "2026-01-01T00:00:00.250Z");
  }
  BOOST_CHECK_EQUAL(read(R"("0000-01-01T00:00:00Z")"), "0000-01-01T00:00:00Z");
  BOOST_CHECK_EQUAL(read("253402300799999"), "9999-12-31T23:59:59.999Z");
  for (const auto* bad : {"253402300800000", "1e300", R"("nan")", R"("2026-02-30T00:00:00Z")", R"("01/02/2026")",
                          R"("0000-01-01T00:00:00+01:00")", R"("2026-01-01T24:00:00Z")", "{}"}) {
    check_refused(item(fields(bad)), "years 0 to 9999");
  }
  check_refused(item(fields(R"("2026-01-01T00:00:00")")), "no time zone");
  check_refused(item(fields("1767225600")), "looks like seconds");
  check_refused(item(fields(R"("20260101")")), "looks like a date");
}

BOOST_AUTO_TEST_CASE(bad_partitions_are_named) {
  check_refused(item(R"("version":1,"partitions":{"day":1})"), R"("partitions" is an object)");
  check_refused(item(R"("version":1,"partitions":["day=1"])"), R"(holds "day=1")");
  check_refused(item(R"("version":1,"partitions":[{"day":[]}])"), R"(an array for the column "day")");
  check_refused(item(R"("version":1,"partitions":[{"day":1,"day":2}])"), "twice");
}

BOOST_AUTO_TEST_CASE(broken_framing_is_named) {
  const std::string one = item(R"("version":1)");
  BOOST_CHECK(parse_commits(" [ ] ", "").empty());
  check_refused("", "empty");
  check_refused("\xef\xbb\xbf\r\n", "empty");
  check_refused(one + "\n{\"table\":", "item 2 (line 2) is cut short");
  check_refused("[" + one, "never closed");
  check_refused("[" + one + ",]", "no comma after it");
  check_refused("[" + one + one + "]", "comma");
  check_refused("[" + one + "]" + one, "followed by");
  check_refused("[" + one + ",7]", "item 2: found 7");
  check_refused(item(R"("version":01)"), R"("01")");
  check_refused(item("\"id\":\"\xff\""), "UTF-8");
}

BOOST_AUTO_TEST_CASE(utf16_reads_as_utf8) {
  const std::u16string text = u"{\"table\":\"t\",\"id\":\"\u00e9\U0001F600\"}\r\n";
  for (const bool big_endian : {false, true}) {
    for (const std::u16string& marked : {text, u"\ufeff" + text}) {
      BOOST_CHECK_EQUAL(parse_commits(utf16(marked, big_endian), "").at(0).commit.id, "\u00e9\U0001F600");
    }
  }
  check_refused(utf16(text, false) + "x", "UTF-16");
  check_refused(utf16(text + char16_t{0xd800}, false), "surrogate");
}

BOOST_AUTO_TEST_CASE(limits_hold_exactly) {
  const std::string line = item(R"("version":1)") + "\n";
  BOOST_CHECK_EQUAL(parse_commits(repeated(line, 10'000), "").size(), 10'000);
  check_refused(repeated(line, 10'001), "10000 items", Refusal::Kind::too_large);
  check_refused(item(R"("version":1,"partitions":[)" + repeated("{},", max_partition_values_in_request) + "{}]"),
                "partition values", Refusal::Kind::too_large);

  const auto nested = [](std::size_t depth) {
    return item(R"("version":1,"x":)" + repeated("[", depth - 1) + repeated("]", depth - 1));
  };
  BOOST_CHECK_EQUAL(parse_commits(nested(64), "").size(), 1);
  check_refused(nested(65), "deeper than 64");
  check_refused("[" + nested(64) + "]", "deeper than 64");

  for (const auto* pattern :
       {R"({{"version":1,"table":"{}"}})", R"({{"table":"t","id":"{}"}})", R"({{"table":"t","id":1,"table_id":"{}"}})",
        R"({{"table":"t","id":1,"operation":"{}"}})", R"({{"table":"t","id":1,"partitions":[{{"{}":1}}]}})",
        R"({{"table":"t","id":1,"partitions":[{{"a":"{}"}}]}})"}) {
    BOOST_CHECK_EQUAL(parse_commits(fmt::format(fmt::runtime(pattern), std::string(1024, 'n')), "").size(), 1);
    check_refused(fmt::format(fmt::runtime(pattern), std::string(1025, 'n')), "longer than 1024");
  }
}

BOOST_AUTO_TEST_CASE(no_cut_inside_an_item_is_accepted) {
  const std::string body = fmt::format("{0}\n{0}", full_item);
  for (std::size_t size = full_item.size() + 2; size < body.size(); ++size)
    check_refused(body.substr(0, size), "item 2");
}

BOOST_AUTO_TEST_CASE(generated_commits_survive_every_framing) {
  std::mt19937_64 random(1);
  const std::vector<std::pair<std::string, std::string>> pieces{
      {"\\\"", "\""}, {"\\\\", "\\"}, {"\\u00e9", "\u00e9"}, {"\\n", "\n"}, {"}", "}"}, {"[", "["}, {",1.5", ",1.5"}};
  for (int round = 0; round < 200; ++round) {
    std::vector<Commit> wanted(1 + random() % 8);
    std::vector<std::string> items;
    for (Commit& commit : wanted) {
      commit.version = Version{static_cast<std::int64_t>(random() >> (1 + random() % 63))};
      std::string escaped;
      for (auto count = random() % 6; count > 0; --count) {
        const auto& [written, meant] = pieces[random() % pieces.size()];
        escaped += written;
        commit.id += meant;
      }
      items.push_back(fmt::format(R"({{{0}"id":{0}"{1}",{0}"table":"t","version":{0}{2}{0}}})",
                                  round % 2 == 0 ? "" : "\r\n  ", escaped, commit.version->value));
    }
    for (const std::string& body :
         {fmt::format("[{}]", fmt::join(items, ",")), fmt::format("{}\n", fmt::join(items, "\n")),
          fmt::format("{}", fmt::join(items, "")), fmt::format("\xef\xbb\xbf{}", fmt::join(items, "\r\n\r\n"))}) {
      const std::vector<Notice> notices = parse_commits(body, "");
      BOOST_REQUIRE_EQUAL(notices.size(), wanted.size());
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        BOOST_CHECK(notices[i].commit.version == wanted[i].version && notices[i].commit.id == wanted[i].id);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(mutated_bodies_parse_or_are_refused) {
  std::mt19937 random(2);
  constexpr std::string_view syntax = "{}[]\",:\\-.e019 \n";
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string body = round % 2 == 0 ? fmt::format("[{0},{0}]", full_item) : fmt::format("{0}\n{0}", full_item);
    for (auto count = 1 + random() % 3; count > 0; --count) {
      const char byte = random() % 4 == 0 ? static_cast<char>(random()) : syntax[random() % syntax.size()];
      const std::size_t at = random() % body.size();
      const std::size_t removed = random() % 3;
      body.replace(at, removed, random() % 2, byte);
    }
    try {
      BOOST_CHECK_EQUAL(parse_commits(body, "").size(), 2);
      ++accepted;
    } catch (const Refusal& refusal) {
      BOOST_CHECK_EQUAL(valid_utf8(refusal.what()), refusal.what());
    }
  }
  BOOST_CHECK(accepted > 0 && accepted < 5000);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue
