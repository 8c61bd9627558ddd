#include "http/api/arguments.h"

#include <algorithm>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "base/byte_order_mark.h"
#include "base/encoding.h"
#include "base/text.h"

namespace tablecue {
namespace {}  // namespace

std::string query_text(const Request& request, const std::string& name) {
  const auto found = request.query.find(name);
  return found == request.query.end() ? "" : found->second;
}

std::optional<std::uint64_t> query_number(const Request& request, const std::string& name) {
  const std::string text = query_text(request, name);
  if (text.empty()) return std::nullopt;
  const auto number = to_number<std::uint64_t>(text);
  if (number.value_or(0) == 0) throw bad_input("{} is {}. Give a whole number from 1 up.", name, quote(text));
  return number;
}

PageRequest page_request(const Request& request) {
  PageRequest page{.token = query_text(request, "page_token")};
  page.limit = std::min<std::uint64_t>(query_number(request, "limit").value_or(page.limit), max_page_size);
  return page;
}

std::string search_in(const Request& request) { return ascii_lower(trimmed(query_text(request, "search"))); }

bool holds(std::string_view text, std::string_view search) {
  return ascii_lower(text).find(search) != std::string::npos;
}

Body::Body(const Request& request) {
  constexpr std::size_t max_bytes = std::size_t{1} << 20;
  if (request.body.size() > max_bytes) throw Refusal(Refusal::Kind::too_large, "the body is larger than 1 MiB");
  const auto converted = utf8_from_utf16(request.body);
  const std::string_view text = without_byte_order_mark(converted ? *converted : request.body);
  if (trimmed(text).empty()) return;
  std::error_code error;
  boost::json::value value = boost::json::parse(text, error);
  if (error) throw bad_input("the body is not JSON: {}", error.message());
  if (!value.is_object()) throw bad_input("the body must be a JSON object");
  object_ = std::move(value.as_object());
}

void Body::allow_only(std::initializer_list<std::string_view> fields) const {
  for (const auto& field : object_) {
    const std::string_view name = field.key();
    if (field.value().is_null() || std::ranges::count(fields, name) > 0) continue;
    throw bad_input("the field {} is not supported. The fields are: {}.", quote(name), fmt::join(fields, ", "));
  }
}

std::optional<std::string> Body::text(std::string_view field, std::size_t max_bytes) const {
  const auto* const value = find(field);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) throw bad_input("{} must be a string", field);
  if (value->get_string().size() > max_bytes) throw bad_input("{} is longer than {} bytes", field, max_bytes);
  return std::string(value->get_string());
}

bool Body::flag(std::string_view field, bool if_absent) const {
  const auto* const value = find(field);
  if (value != nullptr && !value->is_bool()) throw bad_input("{} must be true or false", field);
  return value != nullptr ? value->get_bool() : if_absent;
}

std::optional<Body> Body::object(std::string_view field) const {
  const auto* const value = find(field);
  if (value == nullptr) return std::nullopt;
  if (!value->is_object()) throw bad_input("{} must be an object", field);
  return Body(value->get_object());
}

std::optional<std::string> Body::value(std::string_view field, std::size_t max_bytes) const {
  const auto* const found = find(field);
  return found != nullptr && found->is_int64() ? std::to_string(found->get_int64()) : text(field, max_bytes);
}

std::vector<std::string> Body::values(std::string_view field, std::size_t max_bytes) const {
  const auto* const found = find(field);
  if (found == nullptr || !found->is_array()) return {value(field, max_bytes).value_or("")};
  std::vector<std::string> texts;
  for (const auto& item : found->get_array())
    texts.push_back(Body(boost::json::object{{field, item}}).value(field, max_bytes).value_or(""));
  return texts;
}

std::vector<std::string> Body::fields() const {
  std::vector<std::string> names;
  for (const auto& field : object_) names.emplace_back(field.key());
  return names;
}

const boost::json::value* Body::find(std::string_view field) const {
  const auto* const value = object_.if_contains(field);
  return value == nullptr || value->is_null() ? nullptr : value;
}

}  // namespace tablecue
