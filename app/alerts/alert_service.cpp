#include "app/alerts/alert_service.h"

#include "app/alerts/alert_sender.h"

namespace tablecue {

AlertService::AlertService(Journal& journal, const Clock& clock) : journal_(journal), clock_(clock) {}

AlertService::~AlertService() = default;

void AlertService::configure(const Config& config) {
  const std::scoped_lock one_at_a_time(configure_mutex_);
  if (is_stopped_) return;
  auto recipients = std::make_shared<const Recipients>(recipients_of(config));
  if (recipients->jobs.empty()) {
    close();
    // There are no recipients, so this only closes the deliveries that are left.
    Deliveries(journal_, {}).scan({}, {});
    return;
  }
  const std::scoped_lock lock(sender_mutex_);
  if (!sender_) sender_ = std::make_unique<AlertSender>(journal_, clock_, failures_);
  sender_->configure(std::move(recipients));
}

void AlertService::wake() {
  const std::scoped_lock lock(sender_mutex_);
  if (sender_) sender_->wake();
}

void AlertService::stop() {
  const std::scoped_lock one_at_a_time(configure_mutex_);
  is_stopped_ = true;
  close();
}

// The sender ends outside the lock, since the journal's thread must not wait for it in `wake`.
void AlertService::close() {
  std::unique_ptr<AlertSender> closing;
  const std::scoped_lock lock(sender_mutex_);
  closing.swap(sender_);
}

}  // namespace tablecue
