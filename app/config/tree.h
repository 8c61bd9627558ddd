#pragma once

// The YAML of all files, held in a fraction of the memory that YAML::Node takes.

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/json/fwd.hpp>

#include "app/config/mistakes.h"

namespace tablecue::config {

// A configuration past any of these is refused.
constexpr std::size_t max_depth = 64;
constexpr std::size_t max_nodes = 10'000'000;
constexpr std::size_t max_value_bytes = std::size_t{256} << 10;

// An alias is a copy of its anchor's node, and shares its text or children. No node contains itself.
struct Node {
  enum class Kind : std::uint8_t { null, text, list, map };

  Kind kind{};
  Place place{};
  std::uint32_t first{};
  std::uint32_t size{};  // Bytes of text, or children. A map's keys and values alternate.
};

class Tree {
 public:
  // Adds one file, as decode_text gives it, and returns its root. Throws a Mistake in `file`.
  Node parse(std::string text, Place file);

  // The same for JSON that holds only objects, arrays, strings and null.
  Node add(const boost::json::value& json, Place file);

  // What lies between two of these is one file's.
  struct Size {
    std::uint32_t text{};
    std::uint32_t children{};
  };
  Size size() const;

  // Writes a file's part of the tree, in a form that only this program reads back.
  void save(std::ostream& out, Size begin, Size end, const Node& root) const;
  // In place of `parse`. It adds nothing, and gives nothing, if that is damaged or would pass a limit.
  std::optional<Node> restore(std::istream& in, Place file);

  // These two are valid until the next file is added.
  std::string_view text(const Node& node) const { return std::string_view(text_).substr(node.first, node.size); }

  const Node& child(const Node& node, std::size_t index) const { return children_[node.first + index]; }

 private:
  class Builder;

  std::string text_;
  std::vector<Node> children_;
};

}  // namespace tablecue::config
