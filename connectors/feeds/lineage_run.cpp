#include "connectors/feeds/lineage_run.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/encoding.h"
#include "connectors/feeds/json.h"

namespace tablecue {

void LineageRun::add(std::vector<LineageChange> news) {
  // A facet holds until another replaces it, so a dropped table that is merely named again is not written.
  std::map<std::string_view, Event> last_events;
  for (const LineageChange& change : changes) last_events[change.table.value] = change.event;
  std::erase_if(news, [&](const LineageChange& change) {
    const auto last = last_events.find(change.table.value);
    return last != last_events.end() && last->second == Event::drop && change.event == Event::commit &&
           change.operation.empty() && !change.version;
  });

  // A job that writes many files or partitions of a table names each as an output.
  std::vector<LineageChange> added;
  std::map<std::pair<std::string, Event>, std::size_t> places;
  for (LineageChange& change : news) {
    const auto [place, is_first] = places.try_emplace({change.table.value, change.event}, added.size());
    if (is_first || added[place->second].version != change.version) {
      added.push_back(std::move(change));
    } else {
      added[place->second].folders.merge(change.folders);
      added[place->second].data_change |= change.data_change;
    }
  }

  std::vector<LineageChange> kept;
  for (LineageChange& earlier : changes) {
    const auto place = places.find({earlier.table.value, earlier.event});
    if (place == places.end()) {
      const bool is_undone = earlier.event == Event::commit && places.contains({earlier.table.value, Event::drop});
      if (!is_undone) kept.push_back(std::move(earlier));
      continue;
    }
    LineageChange& later = added[place->second];
    later.folders.merge(earlier.folders);
    if (!later.version) later.version = earlier.version;
    if (later.operation.empty()) later.operation = std::move(earlier.operation);
  }
  std::ranges::move(added, std::back_inserter(kept));
  changes = std::move(kept);
}

bool LineageRun::cut_to_limit() {
  bool is_cut = changes.size() > max_lineage_entries;
  if (is_cut) changes.resize(max_lineage_entries);
  std::size_t room = max_lineage_entries - changes.size();
  for (LineageChange& change : changes) {
    for (; change.folders.size() > room; is_cut = true) change.folders.erase(std::prev(change.folders.end()));
    room -= change.folders.size();
  }
  return is_cut;
}

// This is stored: add members, and rename none.
std::string LineageRun::encoded() const {
  std::vector<std::string> items;
  for (const LineageChange& change : changes) {
    std::vector<std::string> folders(change.folders.size());
    std::ranges::transform(change.folders, folders.begin(), json_string);
    items.push_back(fmt::format(R"({{"table":{},"event":{},"version":{},"data":{},"operation":{},"folders":[{}]}})",
                                json_string(change.table.value), static_cast<int>(change.event),
                                change.version ? std::to_string(change.version->value) : "null", change.data_change,
                                json_string(change.operation), fmt::join(folders, ",")));
  }
  return fmt::format(R"({{"complete":{},"changes":[{}]}})", is_complete, fmt::join(items, ","));
}

LineageRun LineageRun::decoded(std::string_view text) {
  if (text.empty()) return {};
  JsonParser parser;
  const Json stored = parser.parse(text).value_or(Json{});
  LineageRun run{.is_complete = stored["complete"].boolean().value_or(false)};
  stored["changes"].for_each([&](Json item) {
    LineageChange change{.table = {std::string(item["table"].string())},
                         .event = static_cast<Event>(item["event"].integer().value_or(0)),
                         .data_change = item["data"].boolean().value_or(true),
                         .operation = std::string(item["operation"].string())};
    if (const auto version = item["version"].integer()) change.version = Version{*version};
    item["folders"].for_each([&](Json folder) { change.folders.emplace(folder.string()); });
    run.changes.push_back(std::move(change));
  });
  return run;
}

}  // namespace tablecue
