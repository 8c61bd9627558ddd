#include "app/alerts/delivery_failures.h"

#include <algorithm>

namespace tablecue {

void DeliveryFailures::note(const std::string& identity, FailingRecipient failure) {
  const std::scoped_lock lock(mutex_);
  ++(failure.is_webhook ? totals_.failed_webhooks : totals_.failed_mails);
  FailingRecipient& known = failing_.try_emplace(identity, failure).first->second;
  failure.since = known.since;
  failure.attempts = known.attempts + 1;
  known = std::move(failure);
}

void DeliveryFailures::forget(const std::string& identity) {
  const std::scoped_lock lock(mutex_);
  failing_.erase(identity);
}

DeliveryStatus DeliveryFailures::status() const {
  const std::scoped_lock lock(mutex_);
  DeliveryStatus status = totals_;
  for (const auto& [identity, recipient] : failing_) status.failing.push_back(recipient);
  std::ranges::sort(status.failing, {}, &FailingRecipient::since);
  return status;
}

}  // namespace tablecue
