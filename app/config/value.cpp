#include "app/config/value.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "app/config/files.h"
#include "base/refusal.h"
#include "base/text.h"

namespace tablecue::config {
namespace {

bool is_in_seconds(const Value& value) {
  return value.label.ends_with("_seconds") || value.label == "min_time_between_triggers";
}

std::optional<double> parse_number(const Value& value) {
  std::string_view text = trimmed(value.text);
  if (text.starts_with('+')) text.remove_prefix(1);
  constexpr std::string_view units = "smhd";
  constexpr std::array unit_seconds{1.0, 60.0, 3600.0, 86'400.0};
  // Not M, which could be meant as months.
  const std::size_t unit = is_in_seconds(value) && !text.empty()
                               ? units.find(text.ends_with('M') ? 'M' : ascii_lower(text).back())
                               : std::string_view::npos;
  const bool has_unit = unit != std::string_view::npos;
  const auto number = to_number<double>(has_unit ? trimmed(text.substr(0, text.size() - 1)) : text);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  return *number * (has_unit ? unit_seconds.at(unit) : 1);
}

}  // namespace

std::string Value::shown() const { return quote(written ? *written : text); }

void Value::refuse(std::string_view problem) const { throw Mistake(node.place, fmt::format("{} {}", label, problem)); }

void Value::refuse_as(std::string_view advice) const {
  std::string found = shown();
  if (node.kind == Node::Kind::null) found = "empty";
  if (node.kind == Node::Kind::list) found = "a list";
  if (node.kind == Node::Kind::map) found = "a map";
  refuse(fmt::format("is {}. {}", found, advice));
}

const std::string& as_text(const Value& value) {
  if (value.node.kind == Node::Kind::map) value.refuse_as("Write text, in quotes if it starts with {{ or holds \": \"");
  if (value.node.kind == Node::Kind::null) value.refuse_as("Write text, in quotes if it is empty, null or ~");
  if (value.node.kind == Node::Kind::list) value.refuse_as("Write text");
  if (value.text.find('\0') != std::string::npos) value.refuse("holds a NUL byte");
  if (valid_utf8(value.text) != value.text) value.refuse("is not valid UTF-8");
  return value.text;
}

const std::string& as_name(const Value& value) {
  const std::string& name = as_text(value);
  if (trimmed(name).empty()) value.refuse("is empty");
  if (name.size() > max_name_bytes) value.refuse(fmt::format("is longer than {} bytes", max_name_bytes));
  if (has_control_character(name)) value.refuse("holds a control character: " + value.shown());
  return name;
}

std::string as_credential(const Value& value) {
  const std::string_view text = trimmed(as_text(value));
  if (text.empty()) value.refuse("is empty");
  if (has_control_character(text)) value.refuse("holds a control character");
  return std::string(text);
}

TableName as_table_name(const Value& value) {
  try {
    return parse_table_name(as_text(value));
  } catch (const Refusal& refusal) {
    value.refuse(value.written ? value.shown() + " is not a valid table name" : refusal.what());
  }
}

std::string as_path(const Value& value, const std::filesystem::path& folder) {
  if (as_text(value).empty()) value.refuse("is empty");
  if (value.text == "~" || value.text.starts_with("~/")) value.refuse_as("Write ${env.HOME} in place of ~");
  return path_from(folder, value.text);
}

bool as_bool(const Value& value) {
  const std::string word = ascii_lower(trimmed(value.text));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  value.refuse_as("Write true or false");
}

double as_number(const Value& value, double min, double max, std::string_view unit) {
  const auto number = parse_number(value);
  if (!number || *number < min || *number > max) {
    value.refuse_as(fmt::format("Write a number of {} from {} to {}{}", unit, min, max,
                                is_in_seconds(value) ? ", or one such as 90s, 5m, 2h or 1d" : ""));
  }
  return *number;
}

std::int64_t as_integer(const Value& value, std::int64_t min, std::int64_t max) {
  const auto number = parse_number(value);
  if (!number || *number < static_cast<double>(min) || *number > static_cast<double>(max) ||
      *number != std::floor(*number)) {
    value.refuse_as(fmt::format("Write a whole number from {} to {}", min, max));
  }
  return static_cast<std::int64_t>(*number);
}

Duration to_duration(double seconds) {
  const auto rounded = std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
  return seconds > 0 ? std::max(rounded, Duration(1)) : rounded;
}

Duration as_seconds(const Value& value, double min) {
  return to_duration(as_number(value, min, max_seconds, "seconds"));
}

std::size_t as_choice(const Value& value, std::initializer_list<std::string_view> names) {
  const auto* const found = std::ranges::find(names, ascii_lower(trimmed(value.text)), ascii_lower);
  if (found == names.end()) value.refuse_as(fmt::format("Write {}", fmt::join(names, " or ")));
  return static_cast<std::size_t>(found - names.begin());
}

}  // namespace tablecue::config
