#pragma once

#include <functional>
#include <mutex>
#include <queue>

#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

#include "base/time.h"

namespace tablecue {

// The actors' timers. CAF's clock hands each one to its thread through a small blocking queue, which costs a busy
// sender more than the rest of its message, and one Asio timer for each would take more memory than a sleeping job.
class Alarms {
 public:
  using Ring = std::function<void()>;

  ~Alarms() {
    thread_.stop();
    thread_.join();
  }

  // `ring` is called on the timers' thread, unless this is destroyed first.
  void set(Duration delay, Ring ring) { by_delay_.add(std::chrono::steady_clock::now() + delay, std::move(ring)); }
  void set(WallTime time, Ring ring) { by_wall_clock_.add(std::min(time, latest_time), std::move(ring)); }

 private:
  static constexpr auto latest_time = std::chrono::floor<Duration>(std::chrono::system_clock::time_point::max());

  template <class Clock>
  class Queue {
   public:
    Queue(boost::asio::thread_pool& thread, Duration longest_wait) : timer_(thread), longest_wait_(longest_wait) {}

    void add(Clock::time_point time, Ring ring) {
      const std::lock_guard lock(mutex_);
      const bool is_first = alarms_.empty() || time < alarms_.top().time;
      alarms_.push({time, std::move(ring)});
      if (is_first) wait();
    }

   private:
    struct Alarm {
      Clock::time_point time{};
      Ring ring{};
      bool operator<(const Alarm& other) const { return time > other.time; }
    };

    // Needs the lock held.
    void wait() {
      timer_.expires_after(std::min<std::chrono::nanoseconds>(alarms_.top().time - Clock::now(), longest_wait_));
      timer_.async_wait([this](boost::system::error_code is_replaced) {
        if (!is_replaced) ring_due();
      });
    }

    void ring_due() {
      std::unique_lock lock(mutex_);
      for (const auto now = Clock::now(); !alarms_.empty() && alarms_.top().time <= now; lock.lock()) {
        const Ring ring = alarms_.top().ring;
        alarms_.pop();
        lock.unlock();
        ring();
      }
      if (!alarms_.empty()) wait();
    }

    std::mutex mutex_;
    std::priority_queue<Alarm, std::deque<Alarm>> alarms_;
    boost::asio::steady_timer timer_;
    Duration longest_wait_;
  };

  boost::asio::thread_pool thread_{1};
  Queue<std::chrono::steady_clock> by_delay_{thread_, std::chrono::days(1)};
  // It waits by the monotonic clock too, and so has to look whether the wall clock was set.
  Queue<std::chrono::system_clock> by_wall_clock_{thread_, std::chrono::seconds(1)};
};

}  // namespace tablecue
