#pragma once

// JSON in a table's log or a catalog's reply.

#include "base/byte_order_mark.h"
#include "base/text.h"
#include "connectors/feeds/json.h"
#include "connectors/stores/fault.h"

namespace tablecue {

inline std::string_view bare_text(std::string_view text) { return trimmed(without_byte_order_mark(text)); }

// Throws a ReadFault unless the text is one JSON object.
inline Json parse_object(JsonParser& parser, std::string_view text) {
  const std::optional<Json> root = parser.parse(bare_text(text));
  if (!root) throw ReadFault::damaged("it is not valid JSON");
  if (!root->is_object()) throw ReadFault::damaged("it is not a JSON object");
  return *root;
}

}  // namespace tablecue
