#pragma once

// A bundle's YAML as plain values, which can be merged and filled in. A function that fails throws a config::Mistake.

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "app/config/value.h"

namespace tablecue::bundle {

using config::Mistake;
using config::Place;
using Kind = config::Node::Kind;

// A bundle past any of these is refused. The last two count what aliases and variables expand to.
constexpr std::size_t max_file_bytes = std::size_t{8} << 20;  // All files together.
constexpr std::size_t max_values = 1'000'000;
constexpr std::size_t max_text_bytes = std::size_t{64} << 20;

struct Item {
  using Members = std::map<std::string, Item, std::less<>>;

  Kind kind{};
  Place place{};
  std::string text{};
  std::vector<Item> items{};
  Members members{};

  bool is_set() const { return kind != Kind::null; }

  // A null item if there is no such member.
  const Item& operator[](std::string_view key) const;

  // A null item is an empty map and an empty list. `label` is what a message calls it.
  const Members& as_map(std::string_view label) const;
  const std::vector<Item>& as_list(std::string_view label) const;

  // For the readings in app/config/value.h.
  config::Value value(std::string_view label) const;
};

// As Databricks does it: maps merge by key, lists are joined, and text is replaced.
void merge(Item& base, Item overrides);

// A key inside a message or comment: as it is if it is a plain word, else in quotes.
std::string shown(std::string_view key);

// Reads files, and holds all that comes of them to the limits.
class Files {
 public:
  // With aliases and `<<` merges expanded.
  Item read(const std::filesystem::path& path);

  // Counts one more value.
  void charge(Place place, std::size_t bytes, std::size_t depth);

  // "file:line:column".
  std::string describe(Place place) const { return places_.describe(place); }

  // A sentence for each.
  const std::set<std::string>& repeated_keys() const { return repeated_keys_; }

 private:
  Item expand(const config::Tree& tree, const config::Node& node, std::size_t depth);

  config::Mistakes places_;
  std::set<std::string> repeated_keys_;
  std::size_t file_bytes_{};
  std::size_t values_{};
  std::size_t text_bytes_{};
};

}  // namespace tablecue::bundle
