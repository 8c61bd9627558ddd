#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace tablecue {

// The longest table name, job name, id or token.
constexpr std::size_t max_name_bytes = 1024;

// A value that mixes with no other kind.
template <class Tag, class Value>
struct Strong {
  Value value{};

  auto operator<=>(const Strong&) const = default;
};

// A table's own commit number.
using Version = Strong<struct VersionTag, std::int64_t>;
constexpr Version no_version{-1};

// Counts the times that a table has been made, from 0.
using Life = Strong<struct LifeTag, std::uint32_t>;

// A place in the journal. It rises across restarts; 0 is before everything.
using Sequence = Strong<struct SequenceTag, std::uint64_t>;

// Stays with a job when it is renamed.
using JobId = Strong<struct JobIdTag, std::uint64_t>;

// "tc-" and 32 hexadecimal digits.
using RunKey = Strong<struct RunKeyTag, std::string>;

// In its normal form: make one from outside input with parse_table_name.
using TableName = Strong<struct TableNameTag, std::string>;

// Drops backticks and surrounding spaces, and lowers ASCII letters. Throws a Refusal whose message reads on from
// the name of the field, such as "is empty".
TableName parse_table_name(std::string_view text);

}  // namespace tablecue

template <class Tag, class Value>
struct std::hash<tablecue::Strong<Tag, Value>> {
  std::size_t operator()(const tablecue::Strong<Tag, Value>& strong) const { return std::hash<Value>{}(strong.value); }
};

template <class Tag, class Value>
struct fmt::formatter<tablecue::Strong<Tag, Value>> : fmt::formatter<std::string_view> {
  auto format(const tablecue::Strong<Tag, Value>& strong, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", strong.value);
  }
};
