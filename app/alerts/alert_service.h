#pragma once

#include <memory>
#include <mutex>

#include "app/alerts/delivery_failures.h"
#include "rules/definition/spec.h"
#include "storage/records/journal.h"

namespace tablecue {

class AlertSender;

// Sends stored alerts to their recipients until each has them. Every call is safe from any thread and returns at once.
// It keeps an AlertSender running for as long as some job has a recipient.
class AlertService {
 public:
  AlertService(Journal& journal, const Clock& clock);
  ~AlertService();

  // At the start, and at each reload. It sends nothing before the first call.
  void configure(const Config& config);

  // New alerts are durable.
  void wake();

  // Sends nothing more, and writes nothing more once this returns. It may still be woken.
  void stop();

  DeliveryStatus status() const { return failures_.status(); }

 private:
  void close();

  Journal& journal_;
  const Clock& clock_;
  DeliveryFailures failures_;
  std::mutex configure_mutex_;
  bool is_stopped_{};
  std::mutex sender_mutex_;
  std::unique_ptr<AlertSender> sender_;
};

}  // namespace tablecue
