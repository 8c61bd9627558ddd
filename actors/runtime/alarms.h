#pragma once

#include <memory>

#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

#include "base/time.h"

namespace tablecue {

// The actors' timers. CAF's clock hands each one to its thread through a small blocking queue, which costs a busy
// sender more than the rest of its message. Asio wakes its thread only for what is due.
class Alarms {
 public:
  // `ring` is called on the timers' thread, unless this is destroyed first.
  void set(Duration delay, auto ring) {
    auto owner = std::make_unique<boost::asio::steady_timer>(thread_, delay);
    boost::asio::steady_timer& timer = *owner;
    timer.async_wait([owner = std::move(owner), ring = std::move(ring)](boost::system::error_code) { ring(); });
  }

 private:
  boost::asio::thread_pool thread_{1};
};

}  // namespace tablecue
