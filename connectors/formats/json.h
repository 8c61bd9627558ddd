#pragma once

// A plain view of simdjson's DOM, which keeps 64-bit integers exact.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace tablecue {

// A value, or the absence of one. It lives until its parser parses again. Asking for the wrong type gives nothing.
class Json {
 public:
  Json operator[](std::string_view key) const;

  bool is_null() const;  // Or absent.
  bool is_object() const;
  bool is_array() const;

  std::string_view text() const;
  std::optional<bool> boolean() const;
  std::optional<std::int64_t> integer() const;  // Also one that stands in quotes.
  std::optional<WallTime> time() const;         // From milliseconds since 1970.
  std::string written() const;                  // As JSON.
  std::vector<Json> items() const;
  std::vector<std::pair<std::string_view, Json>> members() const;

 private:
  friend struct JsonElement;

  std::optional<std::array<std::byte, 2 * sizeof(void*)>> element_;  // The bytes of a simdjson::dom::element.
};

class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  // Throws a ReadFault unless the text is one JSON object.
  Json parse_object(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Without a UTF-8 byte order mark and surrounding white space.
std::string_view bare_text(std::string_view text);

}  // namespace tablecue
