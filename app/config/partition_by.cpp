#include "app/config/partition_by.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "app/config/schedule.h"
#include "base/refusal.h"
#include "base/text.h"
#include "rules/calendar/calendar.h"

namespace tablecue::config {
namespace {

constexpr std::size_t max_columns = 8;
constexpr std::int64_t max_offset = 1000;
constexpr std::size_t max_combinations = 1000;

class PartitionByReader {
 public:
  PartitionByReader(Reader& reader, const std::vector<TableName>* tables) : reader_(reader), tables_(tables) {}

  PartitionSpec read(const Value& value) {
    if (value.node.kind != Node::Kind::map) {
      spec_.columns.names = columns(value);
      sort_out_columns(spec_.columns);
      return std::move(spec_);
    }
    std::optional<Value> start;
    std::optional<Value> tables;
    std::optional<Value> week_starts;
    const auto read_period = [&](const Value& period) {
      const std::size_t choice = as_choice(period, {"hour", "day", "week", "month", "quarter", "year", "none"});
      spec_.is_dated = choice <= static_cast<std::size_t>(Period::year);
      if (spec_.is_dated) spec_.columns.period = static_cast<Period>(choice);
    };
    const auto read_allow_empty = [&](const Value& flag) {
      spec_.allow_empty = as_bool(flag);
      if (spec_.allow_empty && spec_.complete_after == Duration::zero()) {
        flag.refuse("needs complete_after_seconds, which says when what is missing may pass");
      }
    };
    reader_.read_keys(
        value, {{"column", [&](const Value& names) { spec_.columns.names = columns(names); }, Key::Presence::required},
                {"by", [&](const Value& names) { read_dimensions(names, spec_.columns); }},
                {"period", read_period},
                {"week_starts", [&](const Value& day) { week_starts = day; }},
                {"time_zone", [&](const Value& zone) { spec_.time_zone = as_time_zone(zone); }},
                {"hours_in", [&](const Value& zone) { spec_.columns.hour_zone = as_time_zone(zone); }},
                {"start", [&](const Value& first) { start = first; }},
                {"complete_after_seconds", [&](const Value& wait) { spec_.complete_after = as_seconds(wait); }},
                {"allow_empty", read_allow_empty},
                {"tables", [&](const Value& map) { tables = map; }}});
    if (spec_.is_dated) {
      sort_out_columns(spec_.columns);
    } else {
      spec_.columns.dimensions.clear();
    }
    if (week_starts) reader_.mistakes().attempt([&] { read_week_starts(*week_starts); });
    if (tables) read_tables(*tables);
    if (start) read_start(*start);
    return std::move(spec_);
  }

 private:
  std::vector<std::string> columns(const Value& value) {
    std::vector<std::string> names;
    const auto add = [&](const Value& column) {
      std::string name = ascii_lower(trimmed(as_name(column)));
      if (std::ranges::count(names, name) > 0) column.refuse("repeats " + column.shown());
      names.push_back(std::move(name));
    };
    if (value.node.kind != Node::Kind::list) {
      add(value);
    } else if (value.node.size == 0 || value.node.size > max_columns) {
      value.refuse(fmt::format("must list 1 to {} columns", max_columns));
    } else {
      reader_.read_items(value, add);
    }
    return names;
  }

  // They stand in front, in a partition's name.
  void read_dimensions(const Value& value, PartitionColumns& own) {
    own.dimensions = columns(value);
    for (const std::string& name : own.dimensions) {
      if (std::ranges::count(own.names, name) > 0) value.refuse(fmt::format("names {}, as column does", quote(name)));
    }
    own.names.insert(own.names.begin(), own.dimensions.begin(), own.dimensions.end());
  }

  void read_week_starts(const Value& value) {
    spec_.week_starts = static_cast<std::uint32_t>(
        as_choice(value, {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}));
    if (period_of(spec_) != Period::week) value.refuse("needs period: week");
    spec_.columns.period = Period::week;
    if (spec_.week_starts != 0 && spec_.columns.time.size() > 1 && period_held(spec_.columns) == Period::week)
      value.refuse("needs a column of dates, since only weeks that start on Monday have numbers");
  }

  void read_offsets(const Value& list, PartitionColumns& own) {
    if (list.node.kind != Node::Kind::list) list.refuse_as("Write the first and the last, such as [-6, 0]");
    std::vector<std::int64_t> ends;
    reader_.read_items(list, [&](const Value& item) { ends.push_back(as_integer(item, -max_offset, max_offset)); });
    if (ends.size() != list.node.size) return;
    if (ends.size() != 2 || ends[0] > ends[1]) list.refuse("must be the first and the last, such as [-6, 0]");
    settle_period(list);
    own.first_offset = ends[0];
    own.last_offset = ends[1];
  }

  void read_all(const Value& map, PartitionColumns& own) {
    if (map.node.kind != Node::Kind::map || map.node.size == 0)
      map.refuse("must name values, such as {region: [eu, us]}");
    settle_period(map);
    std::size_t combinations = 1;
    reader_.read_entries(map, "a column", [&](const Entry& entry) {
      const std::string column = ascii_lower(trimmed(as_name(entry.key)));
      if (std::ranges::count(spec_.columns.names, column) > 0 || own.all.contains(column))
        entry.key.refuse_as("Name a column of the table once, and one that the job does not go by");
      const Value list = reader_.value_of(entry.value, "all." + entry.key.shown());
      std::set<std::string> values;
      reader_.read_items(list, [&](const Value& item) { values.insert(as_name(item)); });
      if (values.empty()) list.refuse("is empty");
      if (values.size() > max_combinations / combinations)
        list.refuse(fmt::format("makes more than {} combinations", max_combinations));
      combinations *= values.size();
      own.all[column] = {values.begin(), values.end()};
    });
  }

  void read_start(const Value& value) {
    if (!spec_.is_dated) value.refuse("needs dates, but period is none");
    try {
      const Partition first = read_partition_name(spec_, as_name(value));
      if (first.window) spec_.start = first.window->start;
    } catch (const Refusal&) {
      spec_.start.reset();
    }
    if (!spec_.start) value.refuse_as("Write a date as YYYY-MM-DD");
  }

  // Tables that name their periods need one of the job to be finer than.
  void settle_period(const Value& needed_by) {
    if (spec_.columns.period) return;
    spec_.columns.period = period_of(spec_);
    if (!spec_.columns.period) needed_by.refuse("needs partition_by to have a period, such as day");
  }

  void read_tables(const Value& map) {
    reader_.read_entries(map, "a table's name", [&](const Entry& entry) {
      const TableName table = as_table_name(entry.key);
      if (tables_ != nullptr && std::ranges::count(*tables_, table) == 0) {
        entry.key.refuse_as("Name a table that the job watches or requires; for a view, a table under it");
      }
      PartitionColumns own = spec_.columns;
      bool is_sorted_out = true;
      const auto read_columns = [&](const Value& value) {
        const std::vector<std::string> names = columns(value);
        if (names == spec_.columns.names) return;
        own = {.names = names,
               .period = names == spec_.columns.time ? own.period : std::nullopt,
               .hour_zone = own.hour_zone};
        is_sorted_out = false;
      };
      const auto read_by = [&](const Value& value) {
        if (std::exchange(is_sorted_out, false)) own.names = own.time;
        read_dimensions(value, own);
      };
      const auto read_period = [&](const Value& value) {
        own.period = static_cast<Period>(as_choice(value, {"hour", "day", "week", "month", "quarter", "year"}));
        settle_period(value);
        if (own.period > spec_.columns.period) value.refuse("is longer than the job's own period");
      };
      const auto read_needs = [&](const Value& value) {
        own.needs_any = as_choice(value, {"all", "any"}) == 1;
        settle_period(value);
      };
      const Value value = reader_.value_of(entry.value, "the table");
      if (value.node.kind == Node::Kind::map) {
        reader_.read_keys(value, {{"column", read_columns},
                                  {"by", read_by},
                                  {"period", read_period},
                                  {"hours_in", [&](const Value& zone) { own.hour_zone = as_time_zone(zone); }},
                                  {"offsets", [&](const Value& list) { read_offsets(list, own); }},
                                  {"all", [&](const Value& columns) { read_all(columns, own); }},
                                  {"needs", read_needs}});
      } else {
        read_columns(value);
      }
      if (!is_sorted_out && spec_.is_dated) sort_out_columns(own);
      if (!spec_.tables.emplace(table, std::move(own)).second) entry.key.refuse("repeats " + entry.key.shown());
    });
  }

  Reader& reader_;
  const std::vector<TableName>* tables_;
  PartitionSpec spec_;
};

}  // namespace

PartitionSpec read_partition_by(Reader& reader, const Value& value, const std::vector<TableName>* tables) {
  return PartitionByReader(reader, tables).read(value);
}

}  // namespace tablecue::config
