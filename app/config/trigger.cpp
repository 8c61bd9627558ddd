#include "app/config/trigger.h"

#include <set>

#include <fmt/core.h>

#include "app/config/partition_by.h"
#include "app/config/schedule.h"
#include "base/text.h"
#include "rules/calendar/calendar.h"

namespace tablecue::config {
namespace {

constexpr std::size_t max_trigger_depth = 8;
constexpr std::size_t max_trigger_nodes = 100;

class TriggerReader {
  using Kind = TriggerNode::Kind;

 public:
  TriggerReader(Reader& reader, Tables& tables) : reader_(reader), tables_(tables) {}

  JobTrigger read(const Value& map, bool has_deadline) && {
    if (map.node.kind == Node::Kind::null || (map.node.kind == Node::Kind::map && map.node.size == 0))
      map.refuse("is empty. For a job that runs only when it is forced, leave it out");
    TriggerSpec& spec = result_.spec;
    read_node(map, spec, 0);
    result_.watched = spec.watched_tables();
    for (const TableName& name : result_.watched) {
      const TableSpec* const table = tables_.find(name);
      if (table == nullptr) continue;
      if (table->has_snapshots()) spec.special.edit().snapshot_tables.push_back(name);
      if (table->has_values()) spec.special.edit().value_tables.push_back(name);
      if (table->has_files()) spec.special.edit().file_tables.push_back(name);
      if (table->expect_every != Duration::zero()) spec.special.edit().expected.emplace_back(name, table->expect_every);
    }
    const auto may_be_view = [&](const TableName& name) { return tables_.may_be_view(name); };
    result_.may_have_other_tables =
        std::ranges::any_of(result_.watched, may_be_view) || std::ranges::any_of(spec.required_tables(), may_be_view);
    reader_.mistakes().attempt([&] { read_partitions(has_deadline); });
    return std::move(result_);
  }

 private:
  // For a key that holds for the whole tree. It may also stand in a table_update that is the only node.
  ReadValue keep_for_tree(std::optional<Value>& kept, bool is_allowed) const {
    return [&kept, is_allowed](const Value& value) {
      if (!is_allowed) value.refuse("holds for the whole trigger. Write it directly under `trigger`");
      if (std::exchange(kept, value)) value.refuse("is given twice, under `trigger` and under table_update");
    };
  }

  void read_node(const Value& map, TriggerNode& node, std::size_t depth) {
    if (depth > max_trigger_depth || ++nodes_ > max_trigger_nodes)
      map.refuse(
          fmt::format("is past the limit of {} nodes or {} levels in a trigger", max_trigger_nodes, max_trigger_depth));
    std::string kind;
    const auto one_kind = [&](Kind value_kind, const ReadValue& read) -> ReadValue {
      return [&, value_kind, read](const Value& value) {
        if (!kind.empty()) value.refuse(fmt::format("cannot stand beside {}. Put both under all_of or any_of", kind));
        kind = value.label;
        node.kind = value_kind;
        read(value);
      };
    };
    const auto read_children = [&](const Value& list) {
      reader_.read_items(list, [&](const Value& item) { read_node(item, node.children.emplace_back(), depth + 1); });
      if (list.node.size == 0) list.refuse("is empty");
    };
    const auto read_pause = [&](const Value& value) {
      if (depth > 0) value.refuse("holds for the whole trigger. Write it directly under `trigger`");
      result_.spec.paused = as_choice(value, {"UNPAUSED", "PAUSED"}) == 1;
    };
    reader_.read_keys(
        map,
        {{"table_update", one_kind(Kind::tables, [&](const Value& value) { read_update(value, node, depth == 0); })},
         {"file_arrival", one_kind(Kind::tables, [&](const Value& value) { read_file_arrival(value, node); })},
         {"schedule", one_kind(Kind::schedule, [&](const Value& value) { add_schedule(value, node, read_schedule); })},
         {"periodic", one_kind(Kind::schedule, [&](const Value& value) { add_schedule(value, node, read_periodic); })},
         {"all_of", one_kind(Kind::all_of, read_children)},
         {"any_of", one_kind(Kind::any_of, read_children)},
         {"pause_status", read_pause},
         {"partition_by", keep_for_tree(partition_by_, depth == 0)},
         {"late_data", keep_for_tree(late_data_, depth == 0)},
         {"late_data_within_seconds", keep_for_tree(late_data_within_, depth == 0)}});
    if (kind.empty() && (depth > 0 || !partition_by_))
      reader_.mistakes().add(map.node.place,
                             map.label + " needs table_update, file_arrival, schedule, periodic, all_of or any_of");
  }

  void add_schedule(const Value& map, TriggerNode& node,
                    Schedule (*read)(Reader&, const Value&, std::optional<Value>&)) {
    std::optional<Value> catch_up;
    node.schedule = std::make_shared<const Schedule>(read(reader_, map, catch_up));
    const auto choice =
        static_cast<TriggerSpec::CatchUp>(catch_up ? as_choice(*catch_up, {"merge", "each", "skip"}) : 0);
    if (!schedules_.empty() && choice != result_.spec.catch_up)
      map.refuse("needs the same catch_up as the job's other schedules");
    result_.spec.catch_up = choice;
    schedules_.push_back(map);
  }

  // Both spellings of the key share `is_given`.
  static ReadValue read_min_interval(TriggerNode& node, bool& is_given) {
    return [&](const Value& value) {
      if (std::exchange(is_given, true)) value.refuse("repeats min_time_between_triggers_seconds");
      node.min_interval = as_seconds(value);
    };
  }

  static ReadValue read_min_time_from(TriggerNode& node) {
    return [&](const Value& value) {
      node.min_time_from = static_cast<TriggerNode::MinTimeFrom>(as_choice(value, {"trigger", "completion"}));
    };
  }

  void read_file_arrival(const Value& map, TriggerNode& node) {
    const auto read_url = [&](const Value& value) {
      const TableSpec& table = tables_.files_at(value);
      node.entries.push_back({table.name, {table.name}});
      result_.has_secret_names = result_.has_secret_names || value.written;
      if (!result_.file_arrival.empty()) return;
      // As it is written, unless that is a path, which may mean another folder to the command.
      result_.file_arrival = table.location.starts_with('/') && !value.text.starts_with('/')
                                 ? table.location
                                 : std::string(trimmed(value.text));
    };
    bool has_min_interval = false;
    reader_.read_keys(map,
                      {{"url", read_url, Key::Presence::required},
                       {"wait_after_last_change_seconds", [&](const Value& value) { node.quiet = as_seconds(value); }},
                       {"min_time_between_triggers_seconds", read_min_interval(node, has_min_interval)},
                       {"min_time_between_triggers", read_min_interval(node, has_min_interval)},
                       {"max_wait_seconds", [&](const Value& value) { node.max_wait = as_seconds(value); }},
                       {"min_time_from", read_min_time_from(node)}});
  }

  void read_update(const Value& map, TriggerNode& node, bool is_root) {
    const auto read_condition = [&](const Value& value) {
      node.condition = static_cast<TriggerNode::Condition>(as_choice(value, {"ANY_UPDATED", "ALL_UPDATED"}));
    };
    const auto read_start_from = [&](const Value& value) {
      node.start_from = static_cast<TriggerNode::StartFrom>(as_choice(value, {"beginning", "now"}));
    };
    const auto read_required = [&](const Value& list) {
      reader_.read_items(list, [&](const Value& item) {
        std::ranges::move(tables_.tables_under(item), std::back_inserter(node.required));
        std::ranges::move(tables_.lost_views_under(item), std::back_inserter(node.required));
      });
    };
    const auto read_passed = [&](const Value& list) {
      reader_.read_items(list, [&](const Value& item) {
        as_name(item);
        result_.gates.push_back({item, node.watched_tables()});
      });
    };
    bool has_min_interval = false;
    reader_.read_keys(
        map, {{"table_names", [&](const Value& value) { read_table_names(value, node); }, Key::Presence::required},
              {"condition", read_condition},
              {"wait_after_last_change_seconds", [&](const Value& value) { node.quiet = as_seconds(value); }},
              {"min_time_between_triggers_seconds", read_min_interval(node, has_min_interval)},
              {"min_time_between_triggers", read_min_interval(node, has_min_interval)},
              {"max_wait_seconds", [&](const Value& value) { node.max_wait = as_seconds(value); }},
              {"min_time_from", read_min_time_from(node)},
              {"expire_after_seconds", [&](const Value& value) { node.expire_after = as_seconds(value); }},
              {"start_from", read_start_from},
              {"requires", read_required},
              {"passed", read_passed},
              {"partition_by", keep_for_tree(partition_by_, is_root)},
              {"late_data", keep_for_tree(late_data_, is_root)},
              {"late_data_within_seconds", keep_for_tree(late_data_within_, is_root)}});
    if (!node.required.empty()) node.required = node.required_tables();
  }

  void read_table_names(const Value& list, TriggerNode& node) {
    std::set<TableName> seen;
    reader_.read_items(list, [&](const Value& item) {
      TriggerEntry entry{as_table_name(item), tables_.tables_under(item)};
      if (!seen.insert(entry.name).second) item.refuse("repeats " + item.shown());
      result_.has_secret_names = result_.has_secret_names || item.written;
      node.entries.push_back(std::move(entry));
      std::ranges::move(tables_.lost_views_under(item), std::back_inserter(node.required));
    });
    if (list.node.size == 0) list.refuse("is empty, so the job would never fire");
  }

  void read_partitions(bool has_deadline) {
    if (!partition_by_) {
      for (const auto& key : {late_data_, late_data_within_}) {
        if (key) reader_.mistakes().add(key->node.place, key->label + " needs partition_by");
      }
      return;
    }
    std::vector<TableName> tables = result_.spec.required_tables();
    tables.insert(tables.end(), result_.watched.begin(), result_.watched.end());
    const auto spec = std::make_shared<PartitionSpec>(
        read_partition_by(reader_, *partition_by_, result_.may_have_other_tables ? nullptr : &tables));
    result_.spec.partition_by = spec;
    if (late_data_) spec->ignores_late_data = as_choice(*late_data_, {"rerun", "ignore"}) == 1;
    if (late_data_within_) spec->late_data_within = as_seconds(*late_data_within_);
    if (schedules_.size() > 1) schedules_.back().refuse("is the job's second, but a partition has only one tick");
    if (schedules_.empty() && !has_deadline) return;
    PartitionColumns& columns = spec->columns;
    columns.period = period_of(*spec);
    if (!columns.period)
      partition_by_->refuse("needs a period, such as day, since the job has a schedule or a deadline");
  }

  Reader& reader_;
  Tables& tables_;
  JobTrigger result_;
  std::size_t nodes_{};
  std::vector<Value> schedules_;
  std::optional<Value> partition_by_;
  std::optional<Value> late_data_;
  std::optional<Value> late_data_within_;
};

}  // namespace

JobTrigger read_trigger(Reader& reader, Tables& tables, const Value& map, bool has_deadline) {
  return TriggerReader(reader, tables).read(map, has_deadline);
}

}  // namespace tablecue::config
