#pragma once

// The parts that the formats' cursors are made of. Cursors are stored, so a field's name never changes meaning.

#include <string>
#include <string_view>
#include <vector>

#include "rules/definition/spec.h"

namespace tablecue {

// 16 hexadecimal digits of a SHA-256.
std::string fingerprint(std::string_view bytes);

std::string encode_fields(const TextMap& fields);
TextMap decode_fields(std::string_view text);

using EncodedField = std::pair<std::string_view, std::string_view>;

// A view of a cursor, which has no fields if another format wrote it. Every poll makes one, so it copies nothing.
class CursorFields {
 public:
  CursorFields(std::string_view cursor, std::string_view format);

  bool empty() const { return encoded_.empty(); }
  // Empty for a field that it lacks.
  std::string operator[](std::string_view name) const;

 private:
  std::vector<EncodedField> encoded_;
};

// Which table is at a place. A change of `shown` begins a new life, so it is never empty and never used twice.
struct TableIdentity {
  std::string own{};     // What the log calls itself; empty if that is unknown.
  std::string shown{};   // The table_id of commits: `own` where that will do, else derived.
  std::string former{};  // Fingerprints of the latest earlier values of `shown`.

  static TableIdentity from(const CursorFields& fields);
  void add_to(TextMap& fields) const;

  // Another table is here, or the same one with another log. `evidence` is anything that is particular to that log.
  void begin_life(const std::string& own_id, std::string_view evidence);
  // The log has told its id, in this life. Returns whether `shown` has become that.
  bool learn(const std::string& own_id);
};

}  // namespace tablecue
