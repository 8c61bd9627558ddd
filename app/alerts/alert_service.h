#pragma once

#include <memory>

#include "rules/definition/spec.h"
#include "storage/records/journal.h"

namespace tablecue {

// Sends stored alerts to their recipients until each has them. Every call is safe from any thread and returns at once.
class AlertService {
 public:
  virtual ~AlertService() = default;

  // At the start, and at each reload. It sends nothing before the first call.
  virtual void configure(const Config& config) = 0;

  // New alerts are durable.
  virtual void wake() = 0;

  // Sends nothing more, and writes nothing more once this returns. It may still be woken.
  virtual void stop() = 0;
};

std::unique_ptr<AlertService> make_alert_service(Journal& journal, const Clock& clock);

}  // namespace tablecue
