#pragma once

#include <stdexcept>
#include <string>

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

}  // namespace tablecue
