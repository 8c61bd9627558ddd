#pragma once

#include <string>
#include <vector>

#include "base/time.h"

namespace tablecue {

// How one attempt to reach a recipient ended. Its texts are safe to log.
struct SendResult {
  std::string error{};        // Empty if the recipient has it.
  std::string reason{};       // The recipient's own words, which may differ each time.
  bool content_is_refused{};  // The recipient may well take other alerts.
  Duration retry_after{};

  std::string described() const { return reason.empty() ? error : error + ": " + reason; }
};

// A recipient's words on one short line. It may repeat what it was sent, so `secrets` and their parts are taken out.
std::string reason_from(std::string_view reply, const std::vector<std::string>& secrets);

}  // namespace tablecue
