#include "connectors/feeds/json_value.h"

#include <bit>

#include <fmt/core.h>

#include "base/text.h"
#include "connectors/feeds/json_items.h"

namespace tablecue {
namespace {

void append_json(std::string& text, const JsonItems& items, Json value) {
  const char* separator = "";
  if (value.is_array()) {
    text += '[';
    const simdjson::dom::array members = value.get_array().value();
    for (const Json member : members) append_json(text.append(std::exchange(separator, ",")), items, member);
    text += ']';
  } else if (value.is_object()) {
    text += '{';
    const simdjson::dom::object members = value.get_object().value();
    for (const auto [name, member] : members) {
      append_json(text.append(std::exchange(separator, ",")).append(json_string(name)).append(":"), items, member);
    }
    text += '}';
  } else if (value.is_string()) {
    text += json_string(value.get_string().value());
  } else if (value.is_number()) {
    text += items.number_text(value);
  } else {
    text += items.describe(value);
  }
}

}  // namespace

JsonValue JsonValue::at(std::string_view pointer) const {
  if (pointer.empty()) return *this;
  Json found;
  if (!exists() || std::bit_cast<Json>(element_).at_pointer(pointer).get(found) != simdjson::SUCCESS) return {};
  return {items_, std::bit_cast<Element>(found)};
}

bool JsonValue::exists() const { return items_ != nullptr && !std::bit_cast<Json>(element_).is_null(); }
bool JsonValue::is_object() const { return exists() && std::bit_cast<Json>(element_).is_object(); }
bool JsonValue::is_array() const { return exists() && std::bit_cast<Json>(element_).is_array(); }

std::string_view JsonValue::text(std::string_view pointer) const {
  const JsonValue found = at(pointer);
  if (!found.exists()) return {};
  const auto value = std::bit_cast<Json>(found.element_);
  if (value.is_string()) return value.get_string().value();
  if (value.is_number()) return items_->number_text(value);
  if (value.is_bool()) return value.get_bool().value() ? "true" : "false";
  return {};
}

void JsonValue::for_each(const Visit& visit) const {
  if (is_array()) {
    const simdjson::dom::array members = std::bit_cast<Json>(element_).get_array().value();
    for (const Json member : members) visit({items_, std::bit_cast<Element>(member)});
  } else if (exists()) {
    visit(*this);
  }
}

std::string JsonValue::json() const {
  if (!exists()) return "null";
  std::string written;
  append_json(written, *items_, std::bit_cast<Json>(element_));
  return written;
}

void for_each_json(std::string_view body, const JsonValue::Visit& visit) {
  JsonItems items(body);
  while (const std::optional<Json> item = items.next()) visit({&items, std::bit_cast<JsonValue::Element>(*item)});
}

std::string json_string(std::string_view text) {
  std::string written = "\"";
  for (const char byte : valid_utf8(text)) {
    if (static_cast<unsigned char>(byte) < ' ') {
      written += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      if (byte == '"' || byte == '\\') written += '\\';
      written += byte;
    }
  }
  return written + '"';
}

}  // namespace tablecue
