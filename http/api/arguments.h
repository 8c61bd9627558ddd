#pragma once

// What operators' requests carry. Each function throws a Refusal that names the argument and what is expected.

#include <initializer_list>
#include <optional>

#include <boost/json/object.hpp>

#include "http/server/message.h"
#include "storage/queries/history.h"

namespace tablecue {

constexpr std::size_t max_page_size = 1000;

// Empty if it is absent.
std::string query_text(const Request& request, const std::string& name);
std::optional<std::uint64_t> query_number(const Request& request, const std::string& name);
PageRequest page_request(const Request& request);
// The `search` of a list, in lower case, and whether a text holds it in any letter case.
std::string search_in(const Request& request);
bool holds(std::string_view text, std::string_view search);

// A JSON object. An empty body is an empty one, and a null is an absent field.
class Body {
 public:
  explicit Body(const Request& request);

  // For requests where a field that is not understood could mean a run that nobody wanted.
  void allow_only(std::initializer_list<std::string_view> fields) const;

  std::optional<std::string> text(std::string_view field, std::size_t max_bytes) const;
  bool flag(std::string_view field, bool if_absent = false) const;
  // Empty if it is absent.
  std::optional<Body> object(std::string_view field) const;
  std::vector<std::string> fields() const;
  // Text, or a whole number as text.
  std::optional<std::string> value(std::string_view field, std::size_t max_bytes) const;
  // One such value, or a list of them.
  std::vector<std::string> values(std::string_view field, std::size_t max_bytes) const;

 private:
  explicit Body(boost::json::object object) : object_(std::move(object)) {}

  const boost::json::value* find(std::string_view field) const;

  boost::json::object object_;
};

}  // namespace tablecue
