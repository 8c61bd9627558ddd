#include "app/bundle/item.h"

#include <algorithm>

#include "app/config/files.h"
#include "base/text.h"

namespace tablecue::bundle {

const Item& Item::operator[](std::string_view key) const {
  static const Item absent;
  const auto found = members.find(key);
  return found == members.end() ? absent : found->second;
}

const Item::Members& Item::as_map(std::string_view label) const {
  if (is_set() && kind != Kind::map) value(label).refuse("must be a map, with a `key: value` on each line");
  return members;
}

const std::vector<Item>& Item::as_list(std::string_view label) const {
  if (is_set() && kind != Kind::list) value(label).refuse_as("Write a list, such as [a, b]");
  return items;
}

config::Value Item::value(std::string_view label) const {
  return {.node = {kind, place}, .text = text, .label = std::string(label)};
}

void merge(Item& base, Item overrides) {
  if (!overrides.is_set()) return;
  if (base.is_set() && base.kind != overrides.kind) {
    throw Mistake(overrides.place, "this cannot be merged with what it overrides: both must be maps, lists or text");
  }
  if (base.kind == Kind::map) {
    for (auto& [key, member] : overrides.members) merge(base.members[key], std::move(member));
  } else if (base.kind == Kind::list) {
    std::ranges::move(overrides.items, std::back_inserter(base.items));
  } else {
    base = std::move(overrides);
  }
}

std::string shown(std::string_view key) {
  return key.size() <= max_name_bytes && is_word(key, "_-.") ? std::string(key) : quote(key);
}

Item Files::read(const std::filesystem::path& path) {
  const Place file = places_.add_file(path.string());
  std::error_code error;
  if (const auto size = std::filesystem::file_size(path, error); !error) file_bytes_ += size;
  if (file_bytes_ > max_file_bytes) {
    throw Mistake(file, fmt::format("makes the bundle's files larger than {} MiB", max_file_bytes >> 20));
  }
  config::Tree tree;
  const config::Node root =
      tree.parse(config::decode_text(config::read_config_file(path, max_file_bytes, file), file), file);
  Item item = expand(tree, root, 0);
  item.as_map("the file");
  return item;
}

void Files::charge(Place place, std::size_t bytes, std::size_t depth) {
  if (depth > config::max_depth) throw Mistake(place, fmt::format("nests deeper than {} levels", config::max_depth));
  text_bytes_ += bytes;
  if (++values_ > max_values || text_bytes_ > max_text_bytes) {
    throw Mistake(place, fmt::format("with its aliases and variables, the bundle has more than {} values or {} MiB",
                                     max_values, max_text_bytes >> 20));
  }
}

Item Files::expand(const config::Tree& tree, const config::Node& node, std::size_t depth) {
  charge(node.place, node.kind == Kind::text ? node.size : 0, depth);
  Item item{.kind = node.kind, .place = node.place};
  if (node.kind == Kind::text) item.text = tree.text(node);
  for (std::size_t index = 0; node.kind == Kind::list && index < node.size; ++index) {
    item.items.push_back(expand(tree, tree.child(node, index), depth + 1));
  }
  for (std::size_t index = 0; node.kind == Kind::map && index < node.size; index += 2) {
    const Item key = expand(tree, tree.child(node, index), depth + 1);
    const auto [member, added] = item.members.try_emplace(config::as_text(key.value("a key")));
    if (!added && key.text == "<<") throw Mistake(key.place, "<< is repeated. Write one, with a list");
    if (!added) {
      repeated_keys_.insert(fmt::format("{}, at {}: the key is repeated. As in Databricks, only its last value counts",
                                        shown(key.text), describe(key.place)));
    }
    member->second = expand(tree, tree.child(node, index + 1), depth + 1);
  }
  if (auto merged = item.members.extract("<<")) {
    // A map's own keys win over merged ones, and an earlier merge over a later one.
    Item& sources = merged.mapped();
    for (Item& source : sources.kind == Kind::list ? std::span(sources.items) : std::span(&sources, 1)) {
      source.as_map("what << merges");
      item.members.merge(source.members);
    }
  }
  return item;
}

}  // namespace tablecue::bundle
