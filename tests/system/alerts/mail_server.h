#pragma once

#include <boost/json/array.hpp>

#include "tests/support/process.h"
#include "tests/support/support.h"

namespace tablecue::testing {

// Runs mail_server.py. Its login is "cue" with "open sesame".
class MailServer {
 public:
  // "none", "starttls" or "smtps".
  explicit MailServer(std::string security);

  // A start after a stop takes the same port.
  void start();
  void stop() { process_.reset(); }

  // The configuration's `smtp` line. `keys` is more of the inside of its map.
  std::string smtp(std::string_view keys = "") const;
  std::string trust() const;  // Its ca_file key.

  boost::json::array logins() const { return records("logins"); }
  boost::json::array mails() const { return records("mails"); }
  boost::json::array wait_for_mails(std::size_t count) const;

 private:
  boost::json::array records(std::string_view name) const;

  TemporaryFolder folder_;
  std::string security_;
  int port_{};
  std::optional<Process> process_;
};

}  // namespace tablecue::testing
