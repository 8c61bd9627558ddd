#include "app/alerts/alert_service.h"

#include <mutex>

#include "app/alerts/alert_sender.h"

namespace tablecue {
namespace {

// Keeps a post office open for as long as some job has a recipient.
class OnDemandAlertService final : public AlertService {
 public:
  OnDemandAlertService(Journal& journal, const Clock& clock) : journal_(journal), clock_(clock) {}

  void configure(const Config& config) override {
    const std::scoped_lock one_at_a_time(configure_mutex_);
    if (is_stopped_) return;
    auto recipients = std::make_shared<const Recipients>(recipients_of(config));
    if (recipients->jobs.empty()) {
      close();
      // Nobody is owed anything, so this only closes the deliveries that are left.
      Deliveries(journal_, {}).scan({}, {});
      return;
    }
    const std::scoped_lock lock(sender_mutex_);
    if (!sender_) sender_ = std::make_unique<AlertSender>(journal_, clock_);
    sender_->configure(std::move(recipients));
  }

  void wake() override {
    const std::scoped_lock lock(sender_mutex_);
    if (sender_) sender_->wake();
  }

  void stop() override {
    const std::scoped_lock one_at_a_time(configure_mutex_);
    is_stopped_ = true;
    close();
  }

 private:
  // The office ends outside the lock, since the journal's thread must not wait for it in `wake`.
  void close() {
    std::unique_ptr<AlertSender> closing;
    const std::scoped_lock lock(sender_mutex_);
    closing.swap(sender_);
  }

  Journal& journal_;
  const Clock& clock_;
  std::mutex configure_mutex_;
  bool is_stopped_{};
  std::mutex sender_mutex_;
  std::unique_ptr<AlertSender> sender_;
};

}  // namespace

std::unique_ptr<AlertService> make_alert_service(Journal& journal, const Clock& clock) {
  return std::make_unique<OnDemandAlertService>(journal, clock);
}

}  // namespace tablecue
