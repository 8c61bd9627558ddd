#include "connectors/formats/json.h"

#include <bit>

#include <simdjson.h>

#include "base/byte_order_mark.h"
#include "base/text.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"

namespace tablecue {

namespace dom = simdjson::dom;

struct JsonElement {
  static Json wrap(dom::element element) {
    Json json;
    json.element_ = std::bit_cast<decltype(json.element_)::value_type>(element);
    return json;
  }

  template <class Type>
  static std::optional<Type> as(const Json& json) {
    Type value{};
    if (!json.element_ || std::bit_cast<dom::element>(*json.element_).get(value) != simdjson::SUCCESS) return {};
    return value;
  }
};

Json Json::operator[](std::string_view key) const {
  const auto object = JsonElement::as<dom::object>(*this);
  dom::element value;
  return object && object->at_key(key).get(value) == simdjson::SUCCESS ? JsonElement::wrap(value) : Json{};
}

bool Json::is_null() const { return !element_ || std::bit_cast<dom::element>(*element_).is_null(); }

bool Json::is_object() const { return JsonElement::as<dom::object>(*this).has_value(); }

bool Json::is_array() const { return JsonElement::as<dom::array>(*this).has_value(); }

std::string_view Json::text() const { return JsonElement::as<std::string_view>(*this).value_or(""); }

std::optional<bool> Json::boolean() const { return JsonElement::as<bool>(*this); }

std::optional<std::int64_t> Json::integer() const {
  const auto number = JsonElement::as<std::int64_t>(*this);
  return number ? number : whole_number(text());
}

std::optional<WallTime> Json::time() const {
  constexpr std::int64_t year_10000 = 253'402'300'800'000;
  const auto milliseconds = integer();
  if (!milliseconds || *milliseconds < 0 || *milliseconds >= year_10000) return std::nullopt;
  return WallTime{std::chrono::milliseconds(*milliseconds)};
}

std::string Json::written() const {
  return element_ ? simdjson::minify(std::bit_cast<dom::element>(*element_)) : "null";
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (const auto array = JsonElement::as<dom::array>(*this)) {
    for (const dom::element item : *array) items.push_back(JsonElement::wrap(item));
  }
  return items;
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  std::vector<std::pair<std::string_view, Json>> members;
  if (const auto object = JsonElement::as<dom::object>(*this)) {
    for (const auto [key, value] : *object) members.emplace_back(key, JsonElement::wrap(value));
  }
  return members;
}

struct JsonParser::State {
  dom::parser parser{};
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}

JsonParser::~JsonParser() = default;

Json JsonParser::parse_object(std::string_view text) {
  text = bare_text(text);
  dom::element root;
  const auto error = text.empty() ? simdjson::EMPTY : state_->parser.parse(text.data(), text.size()).get(root);
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error != simdjson::SUCCESS) throw ReadFault::damaged("it is not valid JSON");
  if (!root.is_object()) throw ReadFault::damaged("it is not a JSON object");
  return JsonElement::wrap(root);
}

std::string_view bare_text(std::string_view text) { return trimmed(without_byte_order_mark(text)); }

}  // namespace tablecue
