#include "rules/calendar/calendar.h"

#include <set>

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "app/config/load.h"
#include "base/refusal.h"

namespace tablecue::testing {
namespace {

Config load(std::string_view update, std::string_view job = "") {
  return load_config_text(
      fmt::format(
          "tables: {{a: {{}}, b: {{source: commits}}}}\nviews: {{v: {{depends_on: [b]}}}}\njobs:\n  j: {{trigger: "
          "{{table_update: {{table_names: [a], {}}}}}, run: {{command: [x]}}, {}}}\n",
          update, job),
      "/etc/t.yaml", {});
}

PartitionSpec spec_of(std::string_view partition_by) {
  return *load(fmt::format("partition_by: {}", partition_by)).jobs.at(0)->trigger.partition_by;
}

// The partitions that the values go to, or the refusal.
std::string placed(const PartitionSpec& spec, const PartitionValues& values) try {
  std::vector<std::string> names;
  for (const Placement& placement : place(spec, {"a"}, values)) names.push_back(placement.partition.name);
  return fmt::to_string(fmt::join(names, " "));
} catch (const Refusal& refusal) {
  return refusal.what();
}

void expect(const PartitionSpec& spec, std::initializer_list<const char*> spellings, std::string_view wanted) {
  for (const char* const spelling : spellings) {
    const std::string result = placed(spec, {{"p", spelling}});
    BOOST_TEST(
        (wanted.empty() ? result == spelling : result.ends_with(wanted) && (result[0] == '"' || result == wanted)),
        spelling << " gives " << result);
  }
}

std::string mistake_in(std::string_view update, std::string_view job = "") try {
  load(update, job);
  return "";
} catch (const ConfigError& error) {
  return error.what();
}

}  // namespace

BOOST_AUTO_TEST_CASE(one_day_in_any_spelling_is_one_partition) {
  const auto days = {"2026-01-13", "20260113",   "2026/01/13",  "2026.1.13",        "2026_01_13", " 2026-01-13\r",
                     "13/01/2026", "01/13/2026", "13-JAN-2026", "January 13, 2026", "13.1.2026"};
  expect(spec_of("p"), days, "2026-01-13");
  const PartitionSpec daily = spec_of("{column: p, period: day, time_zone: Asia/Tokyo}");
  expect(daily, days, "2026-01-13");
  expect(daily, {"2026-01-13 00:00:00", "2026-01-13T00:00:00.000Z", "2026-01-12T15:00:00Z"}, "2026-01-13");
  expect(spec_of("p"), {"02/02/2026"}, "2026-02-02");
  BOOST_TEST(placed(spec_of("event_date"), {{"event_date", "2026-01-13 00:00:00"}}) == "2026-01-13");
  BOOST_TEST(placed(spec_of("[region, day]"), {{"region", "eu"}, {"day", "20260113"}}) == "region=eu/day=2026-01-13");
}

BOOST_AUTO_TEST_CASE(hours_and_months_have_their_spellings_too) {
  expect(spec_of("p"),
         {"2026-01-01T05", "2026-01-01-05", "2026-01-01T05:00:00Z", "2026-01-01 05:59:59.123456",
          "2026-01-01T07:00:00+02:00", "2025-12-31T21:00:00-0800", "20260101T050000Z"},
         "2026-01-01T05");
  expect(spec_of("{column: p, period: hour}"), {"2026010105"}, "2026-01-01T05");
  expect(spec_of("p"), {"2026-03", "2026/3", "Mar 2026"}, "2026-03");
  expect(spec_of("{column: p, period: month}"), {"202603", "2026-03-01"}, "2026-03");
}

BOOST_AUTO_TEST_CASE(what_could_be_read_in_two_ways_gets_a_message) {
  expect(spec_of("p"), {"01/02/2026", "1-2-2026", "26-01-02", "1/2/26"}, "more than one date. Write it as YYYY-MM-DD");
  expect(spec_of("p"), {"2026-02-30", "2026-01-01T24", "31/31/2026"}, "is not in the calendar");
  const PartitionSpec daily = spec_of("{column: p, period: day}");
  expect(daily, {"monday", "20455"}, "is not a date");
  expect(daily, {"2026-01"}, "is a whole month, where the period is day");
  expect(daily, {"2026-01-01T05:00:00Z"}, "give it period: hour in partition_by");
}

BOOST_AUTO_TEST_CASE(other_values_stay_as_they_are) {
  expect(spec_of("p"),
         {"eu west/1", "202603", "12345678", "20261399", "1.2.3", "2026.10", "-5", "may", "A", "2026-13", "10.0.0.1"},
         "");
  expect(spec_of("{column: p, period: none}"), {"20260101", "01/02/2026"}, "");
  for (const auto& none : std::vector<std::optional<std::string>>{std::nullopt, "", "__HIVE_DEFAULT_PARTITION__"}) {
    BOOST_TEST(placed(spec_of("p"), {{"p", none}}).empty());
  }
}

BOOST_AUTO_TEST_CASE(several_columns_make_one_value_and_come_back_from_it) {
  const std::vector<std::tuple<std::string, PartitionValues, std::string>> cases{
      {"[day, hour]", {{"day", "2026-01-02"}, {"hour", "05"}}, "2026-01-02T05"},
      {"{column: [day, hour], hours_in: Europe/Berlin}", {{"day", "2026-01-02"}, {"hour", "00"}}, "2026-01-01T23"},
      {"[y, m, d]", {{"y", "2026"}, {"m", "01"}, {"d", "02"}}, "2026-01-02"},
      {"[day, store_id]", {{"day", "2026-01-02"}, {"store_id", "5"}}, "day=2026-01-02/store_id=5"},
      {"[region, day]", {{"day", "2026-01-02"}, {"region", "eu/*"}}, "region=eu%2F%2A/day=2026-01-02"},
      {"{column: ts, period: day, by: [a, b]}",
       {{"a", "1"}, {"b", "2"}, {"ts", "2026-01-02"}},
       "a=1/b=2/ts=2026-01-02"},
      {"[hour, region, day]",
       {{"day", "2026-01-02"}, {"hour", "05"}, {"region", "7"}},
       "hour=05/region=7/day=2026-01-02"},
      {"{column: [day, slot], period: hour}", {{"day", "2026-01-02"}, {"slot", "05"}}, "2026-01-02T05"},
      {"[year, week]", {{"year", "2026"}, {"week", "W03"}}, "2026-W03"},
      {"[year, quarter]", {{"year", "2026"}, {"quarter", "Q2"}}, "2026-Q2"},
      {"year", {{"year", "2026"}}, "2026"},
      {"{column: week, week_starts: sunday}", {{"week", "2026-01-11"}}, "2026-01-11"},
      {"[order_date, ship_date]",
       {{"order_date", "2026-01-02"}, {"ship_date", "2026-01-03"}},
       "order_date=2026-01-02/ship_date=2026-01-03"},
      {"[p, r]", {{"p", "2026"}, {"r", "01"}}, "p=2026/r=01"},
      {"[region, shop]", {{"region", "eu/west"}, {"shop", "a=b c"}}, "region=eu%2Fwest/shop=a%3Db%20c"},
      {"region", {{"region", "eu/a=%41"}}, "eu/a=%41"}};
  for (const auto& [columns, values, name] : cases) {
    const PartitionSpec spec = spec_of(columns);
    BOOST_TEST(placed(spec, values) == name);
    BOOST_CHECK(read_partition_name(spec, name).window == place(spec, {"a"}, values).at(0).partition.window);
    BOOST_TEST(read_partition_name(spec, name).name == name);
    BOOST_TEST((values_of(spec, place(spec, {"a"}, values).at(0).partition) == std::vector{values}), columns);
  }
  BOOST_TEST(placed(spec_of("[day, hour]"), {{"Day", "20260102"}, {"HOUR", "5"}, {"other", "x"}}) == "2026-01-02T05");
  BOOST_TEST(placed(spec_of("[day, hour]"), {{"day", "2026-01-02"}, {"hour", "2026-01-02-05"}}) == "2026-01-02T05");
}

BOOST_AUTO_TEST_CASE(weeks_quarters_and_years_have_their_spellings_and_take_finer_values) {
  expect(spec_of("{column: p, period: week}"), {"2026-W01", "2026w1", "2026-01", "202601", "2025-12-29"}, "2026-W01");
  expect(spec_of("{column: p, period: quarter}"), {"2026-Q2", "2026q2", "2026-2", "2026-04-01"}, "2026-Q2");
  expect(spec_of("{column: p, period: year}"), {"2026", "2026-01-01"}, "2026");
  BOOST_TEST(placed(spec_of("[year, week]"), {{"year", "2026"}, {"week", "3"}}) == "2026-W03");
  BOOST_TEST(placed(spec_of("[year, week]"), {{"year", "2025"}, {"week", "53"}}).ends_with("not in the calendar"));
  BOOST_TEST(placed(spec_of("{column: day, period: week}"), {{"day", "2027-01-03"}}) == "2026-W53");
  BOOST_TEST(placed(spec_of("[year, quarter, month, day]"), {{"year", "2026"}, {"month", "4"}, {"day", "1"}}) ==
             "2026-04-01");
  const PartitionSpec weekly = spec_of("{column: day, period: week, by: [region]}");
  const Partition week = place(weekly, {"a"}, {{"region", "eu"}, {"day", "2026-01-14"}}).at(0).partition;
  BOOST_TEST(week.name == "region=eu/week=2026-W03");
  BOOST_CHECK(read_partition_name(weekly, week.name).window == week.window);
  BOOST_TEST(values_of(weekly, week).size() == 7U);
}

BOOST_AUTO_TEST_CASE(a_timestamp_counts_for_the_day_that_it_lies_in) {
  const PartitionSpec india = spec_of("{column: day, time_zone: Asia/Kolkata, tables: {a: {column: p, needs: any}}}");
  expect(india, {"2026-01-01T18:29:59Z", "2026-01-01 00:00:00", "2026-01-01"}, "2026-01-01");
  expect(india, {"2026-01-01T18:45:00Z", "2026-01-01 18:30:00"}, "2026-01-02");
}

BOOST_AUTO_TEST_CASE(an_hour_across_midnight_belongs_to_both_days) {
  const PartitionSpec india = spec_of("{column: day, time_zone: Asia/Kolkata, tables: {a: {column: p, period: hour}}}");
  expect(india, {"2026-01-01T18"}, "2026-01-01 2026-01-02");
  expect(india, {"2026-01-02T00:00:00+05:30", "2026-01-01T18:30:00Z"}, "2026-01-02");
}

BOOST_AUTO_TEST_CASE(days_tile_time_in_every_kind_of_zone) {
  using std::chrono::minutes;
  const std::map<std::string, std::set<long>> day_lengths{{"UTC", {1440}},
                                                          {"Europe/Berlin", {1380, 1440, 1500}},
                                                          {"America/Santiago", {1380, 1440, 1500}},
                                                          {"Australia/Lord_Howe", {1410, 1440, 1470}}};
  for (const auto& [zone, expected] : day_lengths) {
    const PartitionSpec spec = spec_of(fmt::format("{{column: p, time_zone: {}}}", zone));
    std::set<long> lengths;
    for (Partition day = read_partition_name(spec, "2024-01-01"); day.name < "2025";) {
      const Partition next = partition_beside(spec, day, 1);
      BOOST_TEST((next.window->start == day.window->end && next.name > day.name), zone << day.name);
      BOOST_TEST(partition_beside(spec, next, -1).name == day.name);
      lengths.insert(std::chrono::floor<minutes>(day.window->end - day.window->start).count());
      day = next;
    }
    BOOST_TEST(lengths == expected, zone);
  }
}

BOOST_AUTO_TEST_CASE(mistakes_in_partitions_and_chains_are_named) {
  const std::vector<std::array<std::string_view, 3>> cases{
      {"partition_by: {column: p, time_zone: Mars/Base}", "", "tz database"},
      {"partition_by: {column: p, time_zone: /etc/localtime}", "", "tz database"},
      {"partition_by: {colum: p}", "", "column"},
      {"partition_by: {column: p, start: soon}", "", "YYYY-MM-DD"},
      {"partition_by: {column: p, allow_empty: true}", "", "needs complete_after_seconds"},
      {"partition_by: {column: p, tables: {b: {column: h}}}", "", "Name a table that the job watches"},
      {"partition_by: {column: p, tables: {a: {period: hour}}}", "", "needs partition_by to have a period"},
      {"partition_by: {column: day, tables: {a: {period: month}}}", "", "longer than the job's"},
      {"late_data: ignore", "", "needs partition_by"},
      {"", "writes: [a]", R"(cycle, in which each job would start the next: "j" -> "j")"},
      {"", "writes: [v]", "That is a view"},
      {"", "announce_writes: true", "needs writes"},
      {"", "writes: [b], announce_writes: true", "another sender"},
      {"", "fingerprint: 'echo {{job.partition}}'", "string for the shell"}};
  for (const auto& [update, job, wanted] : cases) {
    const std::string mistake = mistake_in(update, job);
    BOOST_TEST(mistake.find(wanted) != std::string::npos, update << job << " gives " << mistake);
  }
}

}  // namespace tablecue::testing
