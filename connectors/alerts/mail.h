#pragma once

// One plain-text mail, and its way to the mail server.

#include <stop_token>
#include <string>

#include "connectors/alerts/send_result.h"
#include "rules/definition/spec.h"

namespace tablecue {

struct Mail {
  std::string id{};  // Letters, digits and -. The same for each resend.
  std::string to{};
  WallTime date{};
  std::string subject{};  // UTF-8, on one line.
  std::string body{};     // UTF-8, with each line ended by LF.
};

// Waits for the server's answer. A stop ends the wait within about a second.
SendResult send_mail(const SmtpSpec& smtp, const Mail& mail, const std::stop_token& stop);

}  // namespace tablecue
