#pragma once

#include <stdexcept>
#include <stop_token>
#include <string>

#include "rules/table/reading.h"

namespace tablecue {

// Ends a reading with a status other than ok. It is all that the parsers in this folder throw.
class ReadFault : public std::runtime_error {
 public:
  ReadFault(Reading::Status status, const std::string& cause) : std::runtime_error(cause), status_(status) {}

  static ReadFault missing(const std::string& cause) { return {Reading::Status::missing, cause}; }
  static ReadFault forbidden(const std::string& cause) { return {Reading::Status::forbidden, cause}; }
  static ReadFault failing(const std::string& cause) { return {Reading::Status::failing, cause}; }
  static ReadFault damaged(const std::string& cause) { return {Reading::Status::damaged, cause}; }
  static ReadFault unsupported(const std::string& cause) { return {Reading::Status::unsupported, cause}; }

  Reading::Status status() const { return status_; }

  // The same fault, with the name of the file that has it.
  ReadFault in(const std::string& file) const { return {status_, file + ": " + what()}; }

 private:
  Reading::Status status_;
};

inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw ReadFault::failing("the reading is stopped");
}

}  // namespace tablecue
