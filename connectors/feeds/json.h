#pragma once

// A plain view of simdjson's DOM. Nothing here minds a value of the wrong type: it reads as absent.

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace tablecue {

class JsonItems;

// A value, or the absence of one. It and all text taken from it live until its parser parses again.
class Json {
 public:
  using Visit = std::function<void(Json)>;

  Json operator[](std::string_view key) const;
  Json at(std::string_view pointer) const;  // RFC 6901.

  bool exists() const;  // False for null too.
  bool is_object() const;
  bool is_array() const;
  bool is_string() const;
  bool is_number() const;

  std::string_view string() const;
  // A string, a boolean, or a number from JsonItems, as it was written; else empty.
  std::string_view text(std::string_view pointer = {}) const;
  std::optional<bool> boolean() const;
  std::optional<std::int64_t> integer() const;  // Also one that stands in quotes.
  std::optional<WallTime> time() const;         // From milliseconds since 1970.
  std::string json() const;

  std::vector<Json> items() const;
  // Visits the items of an array, or else the value itself if it exists.
  void for_each(const Visit& visit) const;
  void for_each_member(const std::function<void(std::string_view key, Json value)>& visit) const;

 private:
  friend struct JsonElement;

  std::array<std::uintptr_t, 2> element_{};  // The bytes of a simdjson element, which refers into its document.
  const JsonItems* source_{};                // If set, it knows the numbers.
};

class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  // Nothing unless the text is one JSON value.
  std::optional<Json> parse(std::string_view text, const JsonItems* source = nullptr);

  // Why the last parse gave nothing. It reads on from a name for the text.
  std::string_view problem() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Visits the items of one array, or values in a row. Throws a Refusal on reaching what is not JSON.
void for_each_json(std::string_view body, const Json::Visit& visit);

}  // namespace tablecue
