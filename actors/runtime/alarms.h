#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include <boost/asio/steady_timer.hpp>
#include <boost/asio/system_timer.hpp>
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

  void set(WallTime time, auto ring) {
    // Asio waits by the monotonic clock, and would see that the wall clock was set only at its next timer.
    if (!is_watching_.exchange(true)) watch_wall_clock();
    auto owner = std::make_unique<boost::asio::system_timer>(thread_, std::min(time, latest_time));
    boost::asio::system_timer& timer = *owner;
    timer.async_wait([owner = std::move(owner), ring = std::move(ring)](boost::system::error_code) { ring(); });
  }

 private:
  static constexpr auto latest_time = std::chrono::floor<Duration>(std::chrono::system_clock::time_point::max());

  void watch_wall_clock() {
    set(std::chrono::seconds(1), std::function<void()>([this] { watch_wall_clock(); }));
  }

  std::atomic<bool> is_watching_{};
  boost::asio::thread_pool thread_{1};
};

}  // namespace tablecue
