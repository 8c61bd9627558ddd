#include "app/config/reader.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <fmt/format.h>

#include "app/config/files.h"

namespace tablecue::config {
namespace {

constexpr std::size_t max_expanded_bytes = 2 * max_config_bytes;

}  // namespace

struct Reader::Gathered {
  std::string_view key_label{};
  const std::function<void(Entry&)>& take;
  // Each key, with where it last stood and the map that it stood in.
  boost::unordered_flat_map<std::string, std::pair<Place, std::uint32_t>, std::hash<std::string>> keys{};
  std::set<std::uint32_t> merged_maps{};
};

Value Reader::value_of(const Node& node, std::string label) {
  Value value = variables_.fill_in(node);
  value.label = std::move(label);
  charge(node.place, 1, std::max(value.text.size(), value.referenced.size()));
  return value;
}

void Reader::charge(Place place, std::size_t nodes, std::size_t bytes) {
  nodes_ += nodes;
  bytes_ += bytes;
  if (nodes_ > max_nodes || bytes_ > max_expanded_bytes) {
    mistakes_.stop(place, fmt::format("aliases, variables and views expand to more than {} values or {} MiB", max_nodes,
                                      max_expanded_bytes >> 20));
  }
}

void Reader::read_keys(const Value& map, std::initializer_list<Key> keys, std::span<const Key> more) {
  struct Found {
    const Key* key{};
    Place place{};
    Node value{};
  };
  boost::container::small_vector<Found, 8> entries;
  walk(map, "a key", [&](Entry& entry) {
    for (const std::span<const Key> known : {std::span<const Key>(keys), more}) {
      if (const auto key = std::ranges::find(known, entry.key.text, &Key::name); key != known.end())
        return entries.push_back({&*key, entry.key.node.place, entry.value});
    }
    refuse_unknown(map, entry.key, keys, more);
  });
  const std::array<std::span<const Key>, 2> both{keys, more};
  for (const Key& key : both | std::views::join) {
    const auto found = std::ranges::find(entries, &key, &Found::key);
    if (found == entries.end()) {
      if (key.presence == Key::Presence::required) {
        mistakes_.add(map.node.place, fmt::format("{} needs {}", map.label, key.name));
      }
    } else if (key.read) {
      mistakes_.attempt([&] { key.read(value_of(found->value, std::string(key.name))); });
    } else {
      mistakes_.add(found->place, fmt::format("{} is not supported by this version", key.name));
    }
  }
}

void Reader::read_entries(const Value& map, std::string_view key_label, const std::function<void(const Entry&)>& read) {
  walk(map, key_label, [&](Entry& entry) { read(entry); });
}

void Reader::read_items(const Value& list, const ReadValue& read) {
  if (list.node.kind == Node::Kind::null) return;
  if (list.node.kind != Node::Kind::list) list.refuse_as("Write a list, such as [a, b]");
  for (std::size_t index = 0; index < list.node.size; ++index) {
    mistakes_.attempt([&] { read(value_of(tree_.child(list.node, index), "an item of " + list.label)); });
  }
}

std::vector<Entry> Reader::entries_of(const Value& map, std::string_view key_label) {
  std::vector<Entry> entries;
  walk(map, key_label, [&](Entry& entry) { entries.push_back(std::move(entry)); });
  return entries;
}

void Reader::walk(const Value& map, std::string_view key_label, const std::function<void(Entry&)>& take) {
  if (map.node.kind == Node::Kind::null) return;
  Gathered gathered{key_label, take};
  gather(map, 0, gathered);
}

// A map's own keys win over merged ones, and an earlier merge over a later one.
void Reader::gather(const Value& map, std::size_t depth, Gathered& gathered) {
  // Text in place of a map is not shown: it may be a header or a variable with a secret in it.
  if (map.node.kind != Node::Kind::map) map.refuse("must be a map, with a `key: value` on each line");
  if (depth == max_depth) map.refuse(fmt::format("nests deeper than {} levels", max_depth));
  if (map.node.size == 0 || gathered.merged_maps.contains(map.node.first)) return;
  if (depth > 0) gathered.merged_maps.insert(map.node.first);

  // Many maps have one key, and to note it would be most of what it costs to read them.
  const bool is_alone = depth == 0 && map.node.size == 2;
  if (depth == 0 && !is_alone) gathered.keys.reserve(map.node.size / 2);
  std::optional<Node> merge;
  for (std::size_t index = 0; index < map.node.size; index += 2) {
    mistakes_.attempt([&] {
      Entry entry{value_of(tree_.child(map.node, index), std::string(gathered.key_label)),
                  tree_.child(map.node, index + 1)};
      if (is_alone && as_text(entry.key) != "<<") return gathered.take(entry);
      const std::pair here(entry.key.node.place, map.node.first);
      const auto [last, is_new] = gathered.keys.try_emplace(as_text(entry.key), here);
      if (!is_new && last->second.second == map.node.first) {
        throw Mistake(entry.key.node.place, fmt::format("the key {} is repeated, first at {}", entry.key.shown(),
                                                        mistakes_.describe(last->second.first)));
      }
      last->second = here;
      if (entry.key.text == "<<") {
        merge = entry.value;
      } else if (is_new) {
        gathered.take(entry);
      }
    });
  }
  if (!merge) return;
  gathered.merged_maps.insert(map.node.first);
  const Value merged = value_of(*merge, "<<");
  if (merged.node.kind == Node::Kind::list) {
    read_items(merged, [&](const Value& item) { gather(item, depth + 1, gathered); });
  } else {
    gather(merged, depth + 1, gathered);
  }
}

void Reader::refuse_unknown(const Value& map, const Value& key, std::span<const Key> keys, std::span<const Key> more) {
  std::vector<std::string_view> names;
  const std::array both{keys, more};
  for (const Key& known : both | std::views::join) {
    if (known.read && known.presence != Key::Presence::misplaced) names.push_back(known.name);
  }
  std::string advice = key.written ? "" : mistakes_.suggest(key.text, names);
  // Databricks has these elsewhere.
  if (key.text == "schedule" || key.text == "pause_status") advice = ". Write it directly under the job's `trigger`";
  if (map.label == "partition_by" && (key.text == "offsets" || key.text == "all" || key.text == "needs"))
    advice = ". Write it under tables.NAME, for the table that it is about";
  if (advice.empty()) advice = fmt::format(". It takes {}", fmt::join(names, ", "));
  mistakes_.add(key.node.place, fmt::format("unknown key {} in {}{}", key.shown(), map.label, advice));
}

}  // namespace tablecue::config
