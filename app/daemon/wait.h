#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <memory>
#include <stop_token>

#include "base/time.h"
#include "storage/records/journal.h"

namespace tablecue {

// Gives `start` a callback, and returns once that has been called, from whatever thread.
inline void wait_for(const std::function<void(std::function<void()>)>& start) {
  const auto called = std::make_shared<std::promise<void>>();
  const auto future = called->get_future();
  start([called] { called->set_value(); });
  future.wait();
}

inline void submit_and_wait(Journal& journal, Batch batch) {
  wait_for([&](std::function<void()> done) { journal.submit(std::move(batch), std::move(done)); });
}

// False if it is stopped first.
inline bool sleep_for(Duration length, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, length, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace tablecue
