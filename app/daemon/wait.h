#pragma once

#include <functional>
#include <future>
#include <memory>

namespace tablecue {

// Gives `start` a callback, and returns once that has been called, from whatever thread.
inline void wait_for(const std::function<void(std::function<void()>)>& start) {
  const auto called = std::make_shared<std::promise<void>>();
  const auto future = called->get_future();
  start([called] { called->set_value(); });
  future.wait();
}

}  // namespace tablecue
