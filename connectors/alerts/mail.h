#pragma once

// One plain-text mail, and its way to the mail server.

#include <stop_token>
#include <string>

#include "rules/definition/spec.h"

namespace tablecue {

struct Mail {
  std::string id{};  // Letters, digits and -. The same for each resend.
  std::string to{};
  WallTime date{};
  std::string subject{};  // UTF-8, on one line.
  std::string body{};     // UTF-8, with each line ended by LF.
};

// How one attempt to reach a recipient ended.
struct SendResult {
  std::string error{};        // Empty if the recipient has it. Safe to log.
  bool content_is_refused{};  // The recipient may well take other alerts.
  Duration retry_after{};
};

// Waits for the server's answer. A stop ends the wait within about a second.
SendResult send_mail(const SmtpSpec& smtp, const Mail& mail, const std::stop_token& stop);

}  // namespace tablecue
