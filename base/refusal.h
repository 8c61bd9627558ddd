#pragma once

#include <stdexcept>
#include <string>

#include <fmt/core.h>

namespace tablecue {

// A request that is turned down with nothing changed. The message is for the user and names the cause.
class Refusal : public std::runtime_error {
 public:
  enum class Kind { bad_input, forbidden, not_found, conflict, too_large, unavailable };

  Refusal(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

template <class... Arguments>
Refusal bad_input(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Refusal::Kind::bad_input, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

template <class... Arguments>
Refusal not_found(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Refusal::Kind::not_found, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

template <class... Arguments>
Refusal conflict(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Refusal::Kind::conflict, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

}  // namespace tablecue
