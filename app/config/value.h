#pragma once

// One value of the configuration, and its readings as each type. A reading that does not fit throws a Mistake.

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "app/config/tree.h"
#include "base/names.h"
#include "base/time.h"

namespace tablecue::config {

// Ten years. A longer wait is refused, so that no sum of waits overflows.
constexpr double max_seconds = 315'360'000;

// A node with its variables filled in.
struct Value {
  Node node{};
  std::string text{};
  // Set if part of `text` comes from the environment: what the file says, which messages show in its place.
  std::optional<std::string> written{};
  std::string label{};  // What messages call it, such as its key.
  // If part of `text` comes from the environment: with a reference in place of each such part. Else empty.
  std::string referenced{};

  const std::string& stored_text() const { return referenced.empty() ? text : referenced; }

  // What to store for a value that was read as `reading`. with_secrets makes that reading again.
  std::string stored(std::string reading) const { return referenced.empty() ? std::move(reading) : referenced; }

  // The text for a message, in quotes.
  std::string shown() const;

  // Throws a Mistake: the label, then `problem`.
  [[noreturn]] void refuse(std::string_view problem) const;

  // Throws a Mistake: the label, what was found, then `advice`.
  [[noreturn]] void refuse_as(std::string_view advice) const;
};

// Valid UTF-8 without NUL.
const std::string& as_text(const Value& value);

// Text of 1 to max_name_bytes bytes, without control characters.
const std::string& as_name(const Value& value);

// Trimmed text that goes into a header or a signature. No message shows it.
std::string as_credential(const Value& value);

TableName as_table_name(const Value& value);
std::string as_path(const Value& value, const std::filesystem::path& folder);
bool as_bool(const Value& value);
double as_number(const Value& value, double min, double max, std::string_view unit);
std::int64_t as_integer(const Value& value, std::int64_t min, std::int64_t max);

// Anything above 0 gives at least one tick, since a zero Duration means "off".
Duration to_duration(double seconds);
Duration as_seconds(const Value& value, double min = 0);

// The index of the value among `names`, in any letter case.
std::size_t as_choice(const Value& value, std::initializer_list<std::string_view> names);

}  // namespace tablecue::config
