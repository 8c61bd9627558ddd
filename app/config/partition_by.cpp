#include "app/config/partition_by.h"

#include <algorithm>

#include <fmt/core.h>

#include "app/config/schedule.h"
#include "base/refusal.h"
#include "base/text.h"
#include "rules/calendar/calendar.h"

namespace tablecue::config {
namespace {

constexpr std::size_t max_columns = 8;

class PartitionByReader {
 public:
  PartitionByReader(Reader& reader, std::span<const TableName> tables) : reader_(reader), tables_(tables) {}

  PartitionSpec read(const Value& value) {
    if (value.node.kind != Node::Kind::map) {
      spec_.columns.names = columns(value);
      return std::move(spec_);
    }
    std::optional<Value> start;
    const auto read_period = [&](const Value& period) {
      const std::size_t choice = as_choice(period, {"hour", "day", "month", "none"});
      spec_.is_dated = choice <= static_cast<std::size_t>(Period::month);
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
                {"period", read_period},
                {"time_zone", [&](const Value& zone) { spec_.time_zone = as_time_zone(zone); }},
                {"hours_in", [&](const Value& zone) { spec_.columns.hour_zone = as_time_zone(zone); }},
                {"start", [&](const Value& first) { start = first; }},
                {"complete_after_seconds", [&](const Value& wait) { spec_.complete_after = as_seconds(wait); }},
                {"allow_empty", read_allow_empty},
                {"tables", [&](const Value& map) { read_tables(map); }}});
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

  void read_start(const Value& value) {
    try {
      const Partition slot = read_partition_name(spec_, as_name(value));
      if (slot.window) spec_.start = slot.window->start;
    } catch (const Refusal&) {
      spec_.start.reset();
    }
    if (!spec_.start) value.refuse_as("Write a date as YYYY-MM-DD");
  }

  // Tables that name their periods need one of the job to be finer than.
  void settle_period(const Value& needed_by) {
    if (spec_.columns.period) return;
    if (!spec_.columns.names.empty()) spec_.columns.period = period_suggested_by(spec_.columns.names.back());
    if (!spec_.columns.period || !spec_.is_dated)
      needed_by.refuse("needs partition_by to have a period of hour, day or month");
  }

  void read_tables(const Value& map) {
    reader_.read_entries(map, "a table's name", [&](const Entry& entry) {
      const TableName table = as_table_name(entry.key);
      if (std::ranges::count(tables_, table) == 0) {
        entry.key.refuse_as("Name a table that the job watches or requires; for a view, a table under it");
      }
      PartitionColumns own = spec_.columns;
      const auto read_columns = [&](const Value& value) {
        own.names = columns(value);
        if (own.names != spec_.columns.names) own.period.reset();
      };
      const auto read_period = [&](const Value& value) {
        own.period = static_cast<Period>(as_choice(value, {"hour", "day", "month"}));
        settle_period(value);
        if (own.period > spec_.columns.period) value.refuse("is longer than the job's own period");
      };
      const Value value = reader_.value_of(entry.value, "the table");
      if (value.node.kind == Node::Kind::map) {
        reader_.read_keys(value, {{"column", read_columns},
                                  {"period", read_period},
                                  {"hours_in", [&](const Value& zone) { own.hour_zone = as_time_zone(zone); }}});
      } else {
        read_columns(value);
      }
      if (!spec_.tables.emplace(table, std::move(own)).second) entry.key.refuse("repeats " + entry.key.shown());
    });
  }

  Reader& reader_;
  std::span<const TableName> tables_;
  PartitionSpec spec_;
};

}  // namespace

PartitionSpec read_partition_by(Reader& reader, const Value& value, std::span<const TableName> tables) {
  return PartitionByReader(reader, tables).read(value);
}

}  // namespace tablecue::config
