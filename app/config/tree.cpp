#include "app/config/tree.h"

#include <algorithm>
#include <istream>
#include <ostream>
#include <span>

#include <boost/json/value.hpp>
#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "app/config/files.h"
#include "base/text.h"

namespace tablecue::config {
namespace {

// The parser lets an unclosed quote swallow the rest of the file. This comment goes last, and shows up in such a value.
constexpr std::string_view end_marker = "#\x01 end of file";

// Before a file in JSON style, this keeps the parser from holding all of it back as a possible key.
constexpr std::string_view document_start = "--- ";

// Hands text to the parser, and stops it from reading far without giving a node: what it holds back takes a hundred
// times its size in memory.
class MeteredInput : public std::streambuf {
 public:
  explicit MeteredInput(std::string& text) : text_(text) { setg(text.data(), text.data(), text.data()); }

  void on_node(Place place) {
    last_node_ = place;
    held_bytes_ = 0;
  }

 private:
  int_type underflow() override {
    constexpr std::size_t chunk_bytes = 4096;
    const auto at = static_cast<std::size_t>(egptr() - text_.data());
    std::string_view chunk = std::string_view(text_).substr(at, chunk_bytes);
    if (chunk.empty()) return traits_type::eof();
    if (const auto end = chunk.find('\n'); end != std::string_view::npos) chunk = chunk.substr(0, end + 1);
    if (at == 0 || text_[at - 1] == '\n') in_comment_ = trimmed(chunk).starts_with('#');
    if (!in_comment_) held_bytes_ += chunk.size();
    if (held_bytes_ > max_value_bytes + 2 * chunk_bytes) {
      throw Mistake(last_node_, fmt::format("the value after this is longer than {} KiB. Is a quote or bracket open?",
                                            max_value_bytes >> 10));
    }
    setg(text_.data(), egptr(), egptr() + chunk.size());
    return traits_type::to_int_type(chunk.front());
  }

  std::string& text_;
  Place last_node_;
  std::size_t held_bytes_{};
  bool in_comment_{};
};

std::string_view line_at(std::string_view text, std::uint32_t line) {
  for (; line > 1 && !text.empty(); --line) text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  return text.substr(0, text.find('\n'));
}

std::string syntax_advice(std::string_view text, std::uint32_t number) {
  const std::string_view line = line_at(text, number);
  if (line.starts_with("```")) return "Remove the Markdown fence";
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "Indent with spaces, not tabs";
  }
  // Text from a web page has these. The parser takes one for a letter, and may stumble only on the next line.
  for (const std::uint32_t near : {std::max(number, 2U) - 1, number}) {
    if (line_at(text, near).find("\u00a0") == std::string_view::npos) continue;
    return fmt::format("Line {} holds a no-break space (U+00A0). Write a plain space", near);
  }
  if (line.find("cron") != std::string_view::npos) return "Put the cron expression in quotes";
  if (line.find("${") != std::string_view::npos || line.find("{{") != std::string_view::npos) {
    return "Put a value with ${...} or {{...}} in quotes, and look for an unclosed quote above";
  }
  return "Check the indentation, and look for an unclosed quote or bracket here or above";
}

struct SavedHead {
  Tree::Size begin{};
  Tree::Size length{};
  Node root{};
};

template <class T>
std::string_view raw_bytes(std::span<const T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

std::array<std::size_t, 3> checksums_of(const std::array<std::string_view, 3>& parts) {
  const std::hash<std::string_view> hash;
  return {hash(parts[0]), hash(parts[1]), hash(parts[2])};
}

}  // namespace

class Tree::Builder : public YAML::EventHandler {
 public:
  Builder(Tree& tree, MeteredInput& input, Place file, std::size_t added_columns)
      : tree_(tree), input_(input), file_(file), added_columns_(static_cast<int>(added_columns)) {}

  Node root() const { return pending_.empty() ? Node{.place = file_} : pending_.front(); }

  Place place_of(const YAML::Mark& mark) const {
    const int column = std::max(0, mark.column - (mark.line == 0 ? added_columns_ : 0));
    return {file_.file, static_cast<std::uint32_t>(mark.line + 1), static_cast<std::uint32_t>(column + 1)};
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (!pending_.empty()) second_document_ = place_of(mark);
  }

  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // The parser places a missing value at whatever follows it, which may be lines away from its key.
    const bool after_key =
        !open_.empty() && open_.back().node.kind == Node::Kind::map && (pending_.size() - open_.back().first) % 2 == 1;
    add({.place = after_key ? pending_.back().place : place_of(mark)}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (anchor >= anchors_.size() || !anchors_[anchor])
      throw Mistake(place_of(mark), "this alias is inside its anchor");
    input_.on_node(place_of(mark));
    add(*anchors_[anchor], YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    const Place place = begin_node(mark, tag);
    if (value.find(end_marker) != std::string::npos) throw Mistake(place, "this quote is never closed");
    const auto first = static_cast<std::uint32_t>(tree_.text_.size());
    tree_.text_ += value;
    add({Node::Kind::text, place, first, static_cast<std::uint32_t>(value.size())}, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open({Node::Kind::list, begin_node(mark, tag)}, anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open({Node::Kind::map, begin_node(mark, tag)}, anchor);
  }

  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node node{};
    YAML::anchor_t anchor{};
    std::size_t first{};  // In pending_.
  };

  Place begin_node(const YAML::Mark& mark, std::string_view tag) {
    if (second_document_) {
      throw Mistake(*second_document_, "a second YAML document starts here. A file holds one: use include for more");
    }
    const Place place = place_of(mark);
    if (tag.size() > 1 && tag != "tag:yaml.org,2002:str") {
      // It is not shown, since it may be a secret that starts with "!".
      throw Mistake(place, "a tag is not supported. Put text that starts with ! in quotes");
    }
    input_.on_node(place);
    return place;
  }

  void open(Node node, YAML::anchor_t anchor) {
    if (open_.size() == max_depth) throw Mistake(node.place, fmt::format("nests deeper than {} levels", max_depth));
    open_.push_back({node, anchor, pending_.size()});
  }

  void close() {
    auto [node, anchor, first] = open_.back();
    open_.pop_back();
    node.first = static_cast<std::uint32_t>(tree_.children_.size());
    node.size = static_cast<std::uint32_t>(pending_.size() - first);
    tree_.children_.insert(tree_.children_.end(), pending_.end() - node.size, pending_.end());
    pending_.resize(first);
    add(node, anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (tree_.children_.size() + pending_.size() >= max_nodes) {
      throw Mistake(file_, fmt::format("the configuration has more than {} keys and values", max_nodes));
    }
    pending_.push_back(node);
    if (anchor == YAML::NullAnchor) return;
    anchors_.resize(std::max(anchors_.size(), anchor + 1));
    anchors_[anchor] = node;
  }

  Tree& tree_;
  MeteredInput& input_;
  Place file_;
  int added_columns_;
  std::optional<Place> second_document_;
  std::vector<Open> open_;
  std::vector<Node> pending_;  // Finished nodes whose parent is still open.
  std::vector<std::optional<Node>> anchors_;
};

Node Tree::parse(std::string text, Place file) {
  const std::string_view prefix = trimmed(text).starts_with('{') ? document_start : "";
  text = fmt::format("{}{}{}{}\n", prefix, text, text.ends_with('\n') ? "" : "\n", end_marker);
  MeteredInput input(text);
  input.on_node(file);
  std::istream stream(&input);
  Builder builder(*this, input, file, prefix.size());
  try {
    YAML::Parser parser(stream);
    // A "---" at the very end makes a second document with nothing in it, which does no harm.
    parser.HandleNextDocument(builder);
    parser.HandleNextDocument(builder);
    if (parser.HandleNextDocument(builder)) throw Mistake(file, "is not one YAML document. Look for a stray , or ---");
  } catch (const YAML::Exception& error) {
    const Place place = builder.place_of(error.mark);
    throw Mistake(place, fmt::format("is not valid YAML: {}. {}", quote(error.msg), syntax_advice(text, place.line)));
  }
  return builder.root();
}

Tree::Size Tree::size() const {
  return {static_cast<std::uint32_t>(text_.size()), static_cast<std::uint32_t>(children_.size())};
}

void Tree::save(std::ostream& out, Size begin, Size end, const Node& root) const {
  const SavedHead head{begin, {end.text - begin.text, end.children - begin.children}, root};
  const std::array parts{raw_bytes(std::span(&head, 1)), std::string_view(text_).substr(begin.text, head.length.text),
                         raw_bytes(std::span(children_).subspan(begin.children, head.length.children))};
  const auto checksums = checksums_of(parts);
  out << parts[0] << parts[1] << parts[2] << raw_bytes<std::size_t>(checksums);
}

std::optional<Node> Tree::restore(std::istream& in, Place file) {
  const auto read = [&]<class T>(std::span<T> items) {
    in.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(items.size_bytes()));
    return raw_bytes<T>(items);
  };
  const Size begin = size();
  SavedHead head;
  const std::string_view head_bytes = read(std::span(&head, 1));
  if (!in || head.length.text > 2 * max_config_bytes || head.length.children >= max_nodes - begin.children)
    return std::nullopt;
  text_.resize(begin.text + head.length.text);
  children_.resize(begin.children + head.length.children);
  const std::span<Node> children = std::span(children_).subspan(begin.children);
  const auto found = checksums_of({head_bytes, read(std::span<char>(text_).subspan(begin.text)), read(children)});
  std::array<std::size_t, 3> expected{};
  read(std::span<std::size_t>(expected));
  if (!in || found != expected) {
    text_.resize(begin.text);
    children_.resize(begin.children);
    return std::nullopt;
  }
  // Other files may have come before it, or grown.
  const auto move_here = [&](Node& node) {
    node.place.file = file.file;
    if (node.kind == Node::Kind::text) node.first += begin.text - head.begin.text;
    if (node.kind == Node::Kind::list || node.kind == Node::Kind::map)
      node.first += begin.children - head.begin.children;
  };
  std::ranges::for_each(children, move_here);
  move_here(head.root);
  return head.root;
}

Node Tree::add(const boost::json::value& json, Place file) {
  if (json.is_null()) return {.place = file};
  if (const auto* const text = json.if_string()) {
    const auto first = static_cast<std::uint32_t>(text_.size());
    text_.append(text->data(), text->size());
    return {Node::Kind::text, file, first, static_cast<std::uint32_t>(text->size())};
  }
  std::vector<Node> children;
  if (json.is_array()) {
    for (const auto& item : json.get_array()) children.push_back(add(item, file));
  } else {
    for (const auto& [key, value] : json.as_object())
      children.insert(children.end(), {add(key, file), add(value, file)});
  }
  const auto first = static_cast<std::uint32_t>(children_.size());
  children_.insert(children_.end(), children.begin(), children.end());
  return {json.is_array() ? Node::Kind::list : Node::Kind::map, file, first,
          static_cast<std::uint32_t>(children.size())};
}

}  // namespace tablecue::config
