#include "http/server/response_queue.h"

namespace tablecue {

void ResponseQueue::send(Connection* to, Response response) {
  // Waking under the lock keeps the server alive until it is done.
  const std::scoped_lock lock(mutex_);
  if (!wake_) return;
  items_.push_back({to, std::move(response)});
  if (items_.size() == 1) wake_();
}

void ResponseQueue::take_all(std::vector<Item>& items) {
  items.clear();
  const std::scoped_lock lock(mutex_);
  items.swap(items_);
}

void ResponseQueue::close() {
  const std::scoped_lock lock(mutex_);
  wake_ = nullptr;
  items_.clear();
}

PendingResponse::~PendingResponse() {
  if (!given_) give(error_response(500, "the server dropped this request without an answer"));
}

void PendingResponse::give(Response response) {
  if (!given_.exchange(true)) responses_->send(to_, std::move(response));
}

}  // namespace tablecue
