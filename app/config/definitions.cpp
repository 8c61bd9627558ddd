#include "app/config/definitions.h"

#include <algorithm>

#include <boost/json/parse.hpp>

#include "base/encoding.h"

namespace tablecue::config {
namespace {

struct JsonWriter {
  Reader& reader;
  std::size_t max_bytes{};
  std::string json{};
  bool is_too_large{};

  void write(const Value& value, std::size_t depth) {
    is_too_large = is_too_large || depth > max_depth || json.size() + value.stored_text().size() > max_bytes;
    if (is_too_large) return;
    const char* separator = "";
    if (value.node.kind == Node::Kind::list) {
      json += '[';
      reader.read_items(value, [&](const Value& item) {
        json += std::exchange(separator, ",");
        write(item, depth + 1);
      });
      json += ']';
    } else if (value.node.kind == Node::Kind::map) {
      std::vector<Entry> entries = reader.entries_of(value, "a key");
      std::ranges::sort(entries, {}, [](const Entry& entry) -> const std::string& { return entry.key.stored_text(); });
      json += '{';
      for (const Entry& entry : entries) {
        json.append(std::exchange(separator, ",")).append(json_string(entry.key.stored_text())) += ':';
        write(reader.value_of(entry.value, "a value"), depth + 1);
      }
      json += '}';
    } else {
      json += value.node.kind == Node::Kind::null ? "null" : json_string(value.stored_text());
    }
  }
};

}  // namespace

std::optional<std::string> canonical_json(Reader& reader, const Node& node, std::size_t max_bytes) {
  JsonWriter writer{reader, max_bytes};
  writer.write(reader.value_of(node, "a value"), 0);
  if (writer.is_too_large || writer.json.size() > max_bytes) return std::nullopt;
  writer.json.shrink_to_fit();
  return std::move(writer.json);
}

boost::json::value parse_definition(std::string_view json) {
  boost::json::parse_options options;
  options.max_depth = max_depth + 1;
  return boost::json::parse(json, {}, options);
}

boost::json::value document_of(const TextMap& definitions) {
  boost::json::object document;
  for (const auto& [key, json] : definitions) {
    if (key == folder_key) continue;
    const std::size_t slash = key.find('/');
    boost::json::value& section = document.emplace(key.substr(0, slash), boost::json::object()).first->value();
    section.as_object().emplace(key.substr(slash + 1), parse_definition(json));
  }
  return document;
}

}  // namespace tablecue::config
