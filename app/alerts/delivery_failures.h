#pragma once

#include <map>
#include <mutex>

#include "http/api/delivery_status.h"

namespace tablecue {

// Which recipients are failing, by their identities. Safe from any thread.
class DeliveryFailures {
 public:
  // `failure.since` is the time of this attempt.
  void note(const std::string& identity, FailingRecipient failure);

  // It works again, or nothing waits for it any more.
  void forget(const std::string& identity);

  DeliveryStatus status() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, FailingRecipient> failing_;
  DeliveryStatus totals_;
};

}  // namespace tablecue
