#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/names.h"
#include "base/time.h"

namespace tablecue {

// One whose last attempt failed. Nothing here is secret.
struct FailingRecipient {
  std::string name{};  // A mail address, or a webhook's scheme, host and port.
  bool is_webhook{};
  Sequence alert{};  // Of the last attempt,
  std::string job{};
  std::string error{};
  WallTime since{};
  std::uint64_t attempts{};
};

// Since the daemon started.
struct DeliveryStatus {
  std::vector<FailingRecipient> failing{};  // The longest failing first.
  std::uint64_t failed_mails{};
  std::uint64_t failed_webhooks{};
};

}  // namespace tablecue
