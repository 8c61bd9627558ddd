#pragma once

// Walks maps and lists, with merges applied and variables filled in. A Mistake in one entry is recorded, and the
// walk goes on with the next.

#include <functional>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "app/config/mistakes.h"
#include "app/config/tree.h"
#include "app/config/value.h"
#include "app/config/variables.h"

namespace tablecue::config {

using ReadValue = std::function<void(const Value&)>;

// One key that a map may hold.
struct Key {
  enum class Presence { optional, required, misplaced };  // No advice names a misplaced one.

  std::string_view name{};
  ReadValue read{};  // Without one, the key is refused as not supported by this version.
  Presence presence{};
};

struct Entry {
  Value key{};
  Node value{};
};

class Reader {
 public:
  Reader(const Tree& tree, Mistakes& mistakes, Variables& variables)
      : tree_(tree), mistakes_(mistakes), variables_(variables) {}

  Mistakes& mistakes() { return mistakes_; }

  Variables& variables() { return variables_; }

  Value value_of(const Node& node, std::string label);

  // Reads a map with fixed keys, in the order of `keys` and then of `more`. An empty value is an empty map.
  void read_keys(const Value& map, std::initializer_list<Key> keys, std::span<const Key> more = {});

  // Reads a map whose keys are the user's names, in its own order. `key_label` is what messages call a key.
  void read_entries(const Value& map, std::string_view key_label, const std::function<void(const Entry&)>& read);

  std::vector<Entry> entries_of(const Value& map, std::string_view key_label);

  void read_items(const Value& list, const ReadValue& read);

  // Counts what the configuration expands to, and throws ConfigError past the limits.
  void charge(Place place, std::size_t nodes, std::size_t bytes);

 private:
  struct Gathered;

  void walk(const Value& map, std::string_view key_label, const std::function<void(Entry&)>& take);
  void gather(const Value& map, std::size_t depth, Gathered& gathered);
  void refuse_unknown(const Value& map, const Value& key, std::span<const Key> keys, std::span<const Key> more);

  const Tree& tree_;
  Mistakes& mistakes_;
  Variables& variables_;
  std::size_t nodes_{};
  std::size_t bytes_{};
};

}  // namespace tablecue::config
