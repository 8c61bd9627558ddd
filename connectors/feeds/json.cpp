#include "connectors/feeds/json.h"

#include <bit>

#include <simdjson.h>

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/feeds/json_items.h"

namespace tablecue {

namespace dom = simdjson::dom;

struct JsonElement {
  static Json wrap(dom::element element, const JsonItems* source) {
    Json json;
    if (!element.is_null()) json.element_ = std::bit_cast<decltype(json.element_)>(element);
    json.source_ = source;
    return json;
  }

  static dom::element of(const Json& json) { return std::bit_cast<dom::element>(json.element_); }

  template <class Type>
  static std::optional<Type> as(const Json& json) {
    Type value{};
    return json.exists() && of(json).get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
  }
};

Json Json::operator[](std::string_view key) const {
  dom::element found;
  if (!exists() || JsonElement::of(*this).at_key(key).get(found) != simdjson::SUCCESS) return {};
  return JsonElement::wrap(found, source_);
}

Json Json::at(std::string_view pointer) const {
  if (pointer.empty()) return *this;
  dom::element found;
  if (!exists() || JsonElement::of(*this).at_pointer(pointer).get(found) != simdjson::SUCCESS) return {};
  return JsonElement::wrap(found, source_);
}

bool Json::exists() const { return element_[0] != 0; }
bool Json::is_object() const { return exists() && JsonElement::of(*this).is_object(); }
bool Json::is_array() const { return exists() && JsonElement::of(*this).is_array(); }
bool Json::is_string() const { return exists() && JsonElement::of(*this).is_string(); }
bool Json::is_number() const { return exists() && JsonElement::of(*this).is_number(); }
std::string_view Json::string() const { return is_string() ? JsonElement::of(*this).get_string().value_unsafe() : ""; }
std::optional<bool> Json::boolean() const { return JsonElement::as<bool>(*this); }

std::string_view Json::text(std::string_view pointer) const {
  if (!pointer.empty()) return at(pointer).text();
  if (!exists()) return {};
  const dom::element element = JsonElement::of(*this);
  if (element.is_string()) return element.get_string().value_unsafe();
  if (element.is_bool()) return element.get_bool().value_unsafe() ? "true" : "false";
  return source_ != nullptr && element.is_int64() ? source_->number_at(element.get_int64().value_unsafe()) : "";
}

std::optional<std::int64_t> Json::integer() const {
  return source_ == nullptr && is_number() ? JsonElement::as<std::int64_t>(*this) : to_number(text());
}

std::optional<WallTime> Json::time() const {
  constexpr std::int64_t year_10000 = 253'402'300'800'000;
  const auto milliseconds = integer();
  if (!milliseconds || *milliseconds < 0 || *milliseconds >= year_10000) return std::nullopt;
  return WallTime{std::chrono::milliseconds(*milliseconds)};
}

std::string Json::json() const {
  if (!exists()) return "null";
  if (source_ == nullptr) return simdjson::minify(JsonElement::of(*this));
  if (!is_array() && !is_object()) return is_string() ? json_string(string()) : std::string(text());
  std::string parts;
  const auto add = [&](const std::string& part) { parts.append(parts.empty() ? "" : ",").append(part); };
  if (is_array()) for_each([&](Json item) { add(item.json()); });
  for_each_member([&](std::string_view key, Json value) { add(json_string(key) + ":" + value.json()); });
  return is_array() ? "[" + parts + "]" : "{" + parts + "}";
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (is_array()) for_each([&](Json item) { items.push_back(item); });
  return items;
}

void Json::for_each(const Visit& visit) const {
  if (const auto array = JsonElement::as<dom::array>(*this)) {
    for (const dom::element item : *array) visit(JsonElement::wrap(item, source_));
  } else if (exists()) {
    visit(*this);
  }
}

void Json::for_each_member(const std::function<void(std::string_view, Json)>& visit) const {
  if (const auto object = JsonElement::as<dom::object>(*this)) {
    for (const auto [key, value] : *object) visit(key, JsonElement::wrap(value, source_));
  }
}

struct JsonParser::State {
  dom::parser parser{};
  simdjson::error_code error{};
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}

JsonParser::~JsonParser() = default;

std::optional<Json> JsonParser::parse(std::string_view text, const JsonItems* source) {
  dom::element root;
  state_->error = text.empty() ? simdjson::EMPTY : state_->parser.parse(text.data(), text.size()).get(root);
  if (state_->error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (state_->error != simdjson::SUCCESS) return std::nullopt;
  return JsonElement::wrap(root, source);
}

std::string_view JsonParser::problem() const {
  switch (state_->error) {
    case simdjson::UTF8_ERROR: return "is not valid UTF-8";
    case simdjson::UNESCAPED_CHARS: return "is not valid JSON: a string holds a line break or a control character";
    case simdjson::STRING_ERROR: return "is not valid JSON: a string holds a bad escape";
    default: return "is not valid JSON: check its commas, colons, brackets and double quotes";
  }
}

void for_each_json(std::string_view body, const Json::Visit& visit) {
  JsonItems items(body);
  while (const std::optional<Json> item = items.next()) visit(*item);
}

}  // namespace tablecue
