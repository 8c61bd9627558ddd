#pragma once

// A sender's JSON, free of simdjson. Nothing here minds a value of the wrong type: it reads as absent.

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace tablecue {

class JsonItems;

// Valid only during the call of for_each_json's `visit` that it comes from, as is all text taken from it.
class JsonValue {
 public:
  using Visit = std::function<void(JsonValue)>;

  JsonValue() = default;  // Absent.

  // By a JSON pointer (RFC 6901).
  JsonValue at(std::string_view pointer) const;

  bool exists() const;  // False for null too.
  bool is_object() const;
  bool is_array() const;

  // A string, or a number or boolean as it was written; else empty.
  std::string_view text(std::string_view pointer = {}) const;

  // Visits the members of an array, or else the value itself if it exists.
  void for_each(const Visit& visit) const;

  // As JSON text, with every number as it was written.
  std::string json() const;

 private:
  friend void for_each_json(std::string_view body, const Visit& visit);

  // The bytes of a simdjson element, which is a plain reference into its document.
  using Element = std::array<std::byte, 2 * sizeof(void*)>;

  JsonValue(const JsonItems* items, Element element) : items_(items), element_(element) {}

  const JsonItems* items_{};
  Element element_{};
};

// Visits the members of one array, or values in a row. Throws a Refusal on reaching what is not JSON.
void for_each_json(std::string_view body, const JsonValue::Visit& visit);

// `text` as a JSON string.
std::string json_string(std::string_view text);

}  // namespace tablecue
