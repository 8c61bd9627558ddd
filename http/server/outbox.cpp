#include "http/server/outbox.h"

namespace tablecue {

void Outbox::send(Connection* to, Response response) {
  // Waking under the lock keeps the server alive until it is done.
  const std::scoped_lock lock(mutex_);
  if (!wake_) return;
  letters_.push_back({to, std::move(response)});
  if (letters_.size() == 1) wake_();
}

void Outbox::take_all(std::vector<Letter>& letters) {
  letters.clear();
  const std::scoped_lock lock(mutex_);
  letters.swap(letters_);
}

void Outbox::close() {
  const std::scoped_lock lock(mutex_);
  wake_ = nullptr;
  letters_.clear();
}

OwedResponse::~OwedResponse() {
  if (!given_) give(error_response(500, "the server dropped this request without an answer"));
}

void OwedResponse::give(Response response) {
  if (!given_.exchange(true)) outbox_->send(to_, std::move(response));
}

}  // namespace tablecue
