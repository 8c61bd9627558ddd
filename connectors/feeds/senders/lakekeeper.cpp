// Lakekeeper's CloudEvents, from a bridge that reads its NATS or Kafka topic. `data` is the Iceberg REST request.

#include <algorithm>

#include "base/text.h"
#include "connectors/feeds/cloud_event.h"
#include "connectors/feeds/ids.h"

namespace tablecue::senders {
namespace {

// What one commit request does to the branch `main`.
struct Move {
  bool changes_data{true};
  std::string operation{};
  std::string_view snapshot{};  // The new head, if it is known.
  bool is_new_snapshot{};
};

std::optional<Move> move_of_main(Json request) {
  if (!request.at("/updates").is_array()) return Move{};  // It does not say, so it may have.
  std::optional<std::string_view> head;                   // Empty if the branch is removed.
  std::map<std::string_view, Json> added;
  request.at("/updates").for_each([&](Json update) {
    const std::string_view action = update.text("/action");
    if (action == "add-snapshot") added[update.text("/snapshot/snapshot-id")] = update.at("/snapshot");
    if ((action == "set-snapshot-ref" || action == "remove-snapshot-ref") && update.text("/ref-name") == "main") {
      head = update.text("/snapshot-id");
    }
  });
  std::optional<std::string_view> old_head;
  request.at("/requirements").for_each([&](Json requirement) {
    if (requirement.text("/type") == "assert-ref-snapshot-id" && requirement.text("/ref") == "main") {
      old_head = requirement.text("/snapshot-id");
    }
  });
  if (!head || head == old_head) return std::nullopt;
  if (!added.contains(*head)) return Move{.snapshot = *head};  // A rollback, or a branch that is published.

  const auto operation_of = [](Json snapshot) { return snapshot.text("/summary/operation"); };
  const bool only_compacts =
      std::ranges::all_of(added, [&](const auto& entry) { return operation_of(entry.second) == "replace"; });
  const bool follows_old_head = !old_head || std::ranges::any_of(added, [&](const auto& entry) {
    return entry.second.text("/parent-snapshot-id") == *old_head;
  });
  return Move{.changes_data = !only_compacts || !follows_old_head,
              .operation = valid_utf8(operation_of(added[*head]).substr(0, max_name_bytes / 4)),
              .snapshot = *head,
              .is_new_snapshot = true};
}

class EventReader {
 public:
  EventReader(const CloudEvent& event, const Locations& locations, FeedResult& result)
      : event_(event), locations_(locations), result_(result) {}

  void read() {
    const std::string type = event_.required("type");
    const bool only_staged = event_.data.text("/stage-create") == "true";
    if (type == "updateTable") {
      read_update();
    } else if ((type == "createTable" && !only_staged) || type == "registerTable") {
      for (const TableSpec* table : own_tables()) {
        add(*table, {.event = Event::create, .id = id_of("create")});
        if (type == "registerTable") add(*table, {.id = id_of("commit")});
      }
    } else if (type == "dropTable") {
      for (const TableSpec* table : own_tables()) add(*table, {.event = Event::drop, .id = id_of("drop")});
    } else if (type == "undropTabulars" && event_.attribute("tabular-type") != "view") {
      for (const TableSpec* table : own_tables()) add(*table, {.event = Event::access_restored, .id = id_of("undrop")});
    } else if (type == "renameTable") {
      read_rename();
    } else {
      result_.unrelated.add(fmt::format("an event of type {} changes no table", quote(type)));
    }
  }

 private:
  void read_update() {
    const std::optional<Move> move = move_of_main(event_.data);
    bool creates = false;  // A staged table comes to be with its first commit.
    event_.data.at("/requirements").for_each([&](Json requirement) {
      creates = creates || requirement.text("/type") == "assert-create";
    });
    if (!move && !creates) {
      result_.unrelated.add(fmt::format("an update of {} leaves the branch main where it is", quote(own_name())));
      return;
    }
    for (const TableSpec* table : own_tables()) {
      if (creates) add(*table, {.event = Event::create, .id = id_of("create")});
      if (move) add_move(*table, *move);
    }
  }

  void read_rename() {
    std::string new_name;
    event_.data.at("/destination/namespace").for_each([&](Json level) { new_name.append(level.text()) += '.'; });
    const Locations::Tables former = tables_called(own_name());
    const Locations::Tables next = tables_called(new_name.append(event_.data.text("/destination/name")));
    if (former == next) {
      result_.unrelated.add(fmt::format("the renaming of {} changes no declared table", quote(own_name())));
      return;
    }
    for (const TableSpec* table : former) add(*table, {.event = Event::drop, .id = id_of("drop")});
    for (const TableSpec* table : next) {
      add(*table, {.event = Event::create, .id = id_of("create")});
      add(*table, {.id = id_of("commit")});
    }
  }

  // The levels of a namespace are joined with a dot in some events, and with the byte 0x1F in others.
  std::string own_name() const {
    std::string name = fmt::format("{}.{}", event_.required("namespace"), event_.required("name"));
    std::ranges::replace(name, '\x1f', '.');
    return name;
  }

  Locations::Tables tables_called(const std::string& name) const {
    const std::string in_warehouse = fmt::format("{}/{}", event_.attribute("warehouse-id"), name);
    for (const std::string& candidate : {event_.attribute("tabular-id"), in_warehouse, name}) {
      if (Locations::Tables tables = locations_.tables_named(candidate); !tables.empty()) return tables;
    }
    return {};
  }

  // Counts the event as unrelated if there are none.
  Locations::Tables own_tables() {
    Locations::Tables tables = tables_called(own_name());
    if (tables.empty()) result_.unrelated.add(fmt::format("{} is no declared table", quote(own_name())));
    return tables;
  }

  // A run learns its snapshot from the start of the id. The event's id follows, since a rollback comes back to a
  // snapshot that was seen before. A table's own log knows a new snapshot by its number alone.
  void add_move(const TableSpec& table, const Move& move) {
    std::string id = id_of("commit");
    if (!move.snapshot.empty()) {
      id =
          table.readable && move.is_new_snapshot ? std::string(move.snapshot) : fmt::format("{}@{}", move.snapshot, id);
    }
    add(table, {.id = fit_id(std::move(id)), .data_change = move.changes_data, .operation = move.operation});
  }

  void add(const TableSpec& table, Commit commit) {
    commit.table_id = fit_id(ascii_lower(event_.attribute("tabular-id")));
    commit.timestamp = event_time(event_.attribute("time"));
    result_.add({.table = table.name, .commit = std::move(commit)});
  }

  std::string id_of(std::string_view what) const { return event_id("lakekeeper", {event_.required("id"), what}); }

  const CloudEvent& event_;
  const Locations& locations_;
  FeedResult& result_;
};

}  // namespace

void lakekeeper(const FeedRequest& request, const Locations& locations, FeedResult& result) {
  for_each_cloud_event(request, result, [&](const CloudEvent& event) { EventReader(event, locations, result).read(); });
}

}  // namespace tablecue::senders
