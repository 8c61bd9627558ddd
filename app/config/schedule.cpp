#include "app/config/schedule.h"

#include <fmt/format.h>

#include "base/refusal.h"
#include "base/text.h"
#include "rules/calendar/date_spelling.h"
#include "rules/calendar/zone.h"

namespace tablecue::config {
namespace {

constexpr double min_every_seconds = 0.01;
constexpr std::int64_t max_slots = 1'000'000;

std::chrono::sys_days as_date(const Value& value) try {
  const auto date = read_date(trimmed(as_name(value)), Period::day);
  if (!date || date->period != Period::day) value.refuse_as("Write a date as YYYY-MM-DD");
  return std::chrono::year(date->year) / date->month / date->day;
} catch (const Refusal&) {
  value.refuse_as("Write a date that exists, as YYYY-MM-DD");
}

// Each use of a schedule has one key of its own beside these.
Schedule read_ticks(Reader& reader, const Value& map, const Key& own) {
  Schedule schedule;
  std::optional<Value> kind;
  std::optional<Value> zone;
  const auto note_kind = [&](const Value& value) {
    if (kind) value.refuse("cannot stand beside " + kind->label);
    kind = value;
  };
  const auto read_cron = [&](Cron::Dialect dialect) -> ReadValue {
    return [&, dialect](const Value& value) {
      note_kind(value);
      try {
        schedule.cron = parse_cron(as_name(value), dialect);
      } catch (const Refusal& refusal) {
        value.refuse_as(value.written ? "That is no valid expression" : refusal.what());
      }
      schedule.text = trimmed(value.text);
    };
  };
  const auto read_every = [&](const Value& value) {
    note_kind(value);
    schedule.every = as_seconds(value, min_every_seconds);
    schedule.text = "every " + format_duration(schedule.every);
  };
  const auto read_zone = [&](const Value& value) {
    if (std::exchange(zone, value)) value.refuse("repeats time_zone");
    schedule.time_zone = as_time_zone(value);
  };
  const auto read_except = [&](const Value& list) {
    reader.read_items(list, [&](const Value& item) { schedule.except.insert(as_date(item)); });
  };
  if (map.node.kind == Node::Kind::text) map.refuse_as("Write a map, such as {cron: \"0 6 * * *\"}");
  reader.read_keys(map, {{"cron", read_cron(Cron::Dialect::unix_cron)},
                         {"quartz_cron_expression", read_cron(Cron::Dialect::quartz)},
                         {"every_seconds", read_every},
                         {"time_zone", read_zone},
                         {"timezone_id", read_zone},
                         {"except", read_except},
                         own});
  if (!kind) map.refuse("needs cron, quartz_cron_expression or every_seconds");
  if (schedule.text.empty() || schedule.every != Duration::zero()) return schedule;
  if (!next_tick(schedule, WallTime{})) kind->refuse_as("It never ticks, since none of its months has such a day");
  if (schedule.time_zone != "UTC") schedule.text += " in " + schedule.time_zone;
  return schedule;
}

PoolSpec::Closure read_closure(Reader& reader, const Value& map) {
  PoolSpec::Closure closure;
  closure.schedule =
      read_ticks(reader, map,
                 {"for_seconds", [&](const Value& value) { closure.length = as_seconds(value, min_every_seconds); },
                  Key::Presence::required});
  return closure;
}

}  // namespace

std::string as_time_zone(const Value& value) {
  std::string name(trimmed(as_name(value)));
  if (ascii_lower(name) == "utc") return "UTC";
  if (!is_time_zone(name)) value.refuse_as("Write a name from the tz database, such as Europe/Berlin or UTC");
  return name;
}

Schedule read_schedule(Reader& reader, const Value& map, std::optional<Value>& catch_up) {
  return read_ticks(reader, map, {"catch_up", [&](const Value& value) { catch_up = value; }});
}

Schedule read_periodic(Reader& reader, const Value& map, std::optional<Value>& catch_up) {
  constexpr std::array<std::int64_t, 4> unit_seconds{60, 3600, 86'400, 604'800};
  std::int64_t seconds = 1;
  const auto read_unit = [&](const Value& value) {
    seconds = unit_seconds.at(as_choice(value, {"MINUTES", "HOURS", "DAYS", "WEEKS"}));
  };
  const auto read_interval = [&](const Value& value) {
    seconds *= as_integer(value, 1, static_cast<std::int64_t>(max_seconds) / seconds);
  };
  reader.read_keys(map, {{"unit", read_unit, Key::Presence::required},
                         {"interval", read_interval, Key::Presence::required},
                         {"catch_up", [&](const Value& value) { catch_up = value; }}});
  const Duration every = std::chrono::seconds(seconds);
  return {.text = "every " + format_duration(every), .every = every};
}

Deadline read_deadline(Reader& reader, const Value& map) {
  Deadline deadline;
  deadline.schedule = read_ticks(
      reader, map, {"then", [&](const Value& value) { deadline.then_runs = as_choice(value, {"alert", "run"}) == 1; }});
  return deadline;
}

Pools read_pools(Reader& reader, const Value& map) {
  Pools pools;
  reader.read_entries(map, "the pool's name", [&](const Entry& entry) {
    PoolSpec& pool = pools[as_name(entry.key)];
    reader.mistakes().set_subject("pool " + entry.key.shown());
    const auto read_closed = [&](const Value& list) {
      reader.read_items(list, [&](const Value& item) { pool.closed.push_back(read_closure(reader, item)); });
    };
    reader.read_keys(
        reader.value_of(entry.value, "pool " + entry.key.shown()),
        {{"slots", [&](const Value& value) { pool.slots = as_integer(value, 0, max_slots); }, Key::Presence::required},
         {"closed", read_closed}});
  });
  reader.mistakes().set_subject("");
  return pools;
}

}  // namespace tablecue::config
