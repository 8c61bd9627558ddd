// The small languages inside a configuration, which mutations of a whole file seldom reach.

#include <algorithm>

#include "app/config/view_sql.h"
#include "connectors/feeds/locations.h"
#include "rules/calendar/schedule.h"
#include "rules/definition/discovery.h"
#include "tests/fuzz/topics.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

bool check_cron(Cron::Dialect dialect, std::string_view text) {
  return is_accepted([&] {
    const Schedule schedule{.cron = parse_cron(text, dialect), .time_zone = "Australia/Lord_Howe"};
    INVARIANT(schedule.cron.seconds.any() && schedule.cron.minutes.any() && schedule.cron.hours.any());
    const WallTime now = WallTime{} + std::chrono::days(20'000);
    const auto tick = next_tick(schedule, now);
    if (!tick) return;
    INVARIANT(*tick > now && latest_tick(schedule, *tick) == tick);
    INVARIANT(latest_tick(schedule, *tick - std::chrono::seconds(1)) <= now);
  });
}

bool check_view_sql(std::string_view sql) {
  const TableName view{"main.s.v"};
  std::vector<TableName> tables;
  if (!is_accepted([&] { tables = config::tables_in_sql(sql, view); })) return false;
  INVARIANT(std::ranges::adjacent_find(tables, std::greater_equal<>()) == tables.end());
  for (const TableName& table : tables) INVARIANT(parse_table_name(table.value) == table);
  INVARIANT(config::tables_in_sql(fmt::format("/* FROM x */{}\n-- JOIN y", ascii_lower(sql)), view) == tables);
  return true;
}

bool check_location(std::string_view text) {
  const auto location = normal_location(text);
  if (!location) return false;
  INVARIANT(!location->empty() && !location->ends_with('/') && !has_control_character(*location));
  INVARIANT(location->starts_with('/') ? !contains(*location + '/', "/../")
                                       : location->starts_with("s3://") || location->starts_with("gs://") ||
                                             location->starts_with("abfss://"));
  // A name may hold these, but a text can give them only as %3F and %20.
  if (!contains(*location, "?") && !location->ends_with(' ')) INVARIANT(normal_location(*location) == location);
  return true;
}

// A glob on the first line, and a name on the second. Discovery must not pass over a folder that holds a match.
bool check_glob(std::string_view text) {
  if (text.find('\0') != text.npos) return false;
  const std::array globs{ascii_lower(take_line(text))};
  const TableName name{ascii_lower(text)};
  if (!matches_any(globs, name)) return false;
  for (std::size_t size = 0; size <= text.size(); ++size) INVARIANT(may_match_below(globs, text.substr(0, size)));
  return true;
}

}  // namespace

std::vector<FuzzTarget> expression_targets() {
  return {
      {"cron", std::bind_front(check_cron, Cron::Dialect::unix_cron), {"*/7 2 1,15 JAN-JUN MON", "30 2 * 10 0-6/2"}},
      {"quartz",
       std::bind_front(check_cron, Cron::Dialect::quartz),
       {"0 0/5 1-3 LW * ? 2026-2030", "5,10 15 2 ? OCT SUN#1", "0 0 0 L-3 * ?", "0 0 9 15W 2 ?", "0 0 9 ? * 6L"}},
      {"view-sql",
       check_view_sql,
       {"WITH w AS (SELECT * FROM `a`) SELECT 'x' FROM w JOIN s.b ON true -- c",
        "CREATE VIEW v (n) AS SELECT (SELECT 1 FROM c.default.t), r'\\' /* d */ FROM explode(e), \"f\""}},
      {"location",
       check_location,
       {"S3A://Lake/orders/", "gs://lake/a", "wasbs://c@account.blob.core.windows.net/t",
        "https://account.dfs.core.windows.net/c/day%3D1", "file://localhost/a/../b%20c", "/a/./b//"}},
      {"glob", check_glob, {"main.*.orders\nmain.sales.orders", "a.[b-d]?[!x]*\nA.cde.f", "a.b\na.b"}}};
}

}  // namespace tablecue::testing
