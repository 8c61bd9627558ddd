#include "app/alerts/courier.h"

#include <mutex>

#include "app/alerts/post_office.h"

namespace tablecue {
namespace {

// Keeps a post office open for as long as some job has a recipient.
class OnDemandCourier final : public Courier {
 public:
  OnDemandCourier(Journal& journal, const Clock& clock) : journal_(journal), clock_(clock) {}

  void configure(const Config& config) override {
    const std::scoped_lock one_at_a_time(configure_mutex_);
    if (is_stopped_) return;
    auto book = std::make_shared<const AddressBook>(address_book_of(config));
    if (book->jobs.empty()) {
      close();
      // Nobody is owed anything, so this only closes the deliveries that are left.
      Ledger(journal_, {}).scan({}, {});
      return;
    }
    const std::scoped_lock lock(office_mutex_);
    if (!office_) office_ = std::make_unique<PostOffice>(journal_, clock_);
    office_->configure(std::move(book));
  }

  void wake() override {
    const std::scoped_lock lock(office_mutex_);
    if (office_) office_->wake();
  }

  void stop() override {
    const std::scoped_lock one_at_a_time(configure_mutex_);
    is_stopped_ = true;
    close();
  }

 private:
  // The office ends outside the lock, since the journal's thread must not wait for it in `wake`.
  void close() {
    std::unique_ptr<PostOffice> closing;
    const std::scoped_lock lock(office_mutex_);
    closing.swap(office_);
  }

  Journal& journal_;
  const Clock& clock_;
  std::mutex configure_mutex_;
  bool is_stopped_{};
  std::mutex office_mutex_;
  std::unique_ptr<PostOffice> office_;
};

}  // namespace

std::unique_ptr<Courier> make_courier(Journal& journal, const Clock& clock) {
  return std::make_unique<OnDemandCourier>(journal, clock);
}

}  // namespace tablecue
