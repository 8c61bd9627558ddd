#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "base/time.h"

namespace tablecue {

// The actors' timers. CAF's clock hands each one to its thread through a small blocking queue, which costs a busy
// sender more than the rest of its message. This thread wakes only for what is due, or for a new earliest deadline.
class Alarms {
 public:
  Alarms() : thread_([this](const std::stop_token& stop) { run(stop); }) {}

  // `ring` is called on the timers' thread, unless this is destroyed first.
  void set(Duration delay, std::function<void()> ring) {
    const std::lock_guard lock(mutex_);
    const auto added = pending_.emplace(Steady::now() + delay, std::move(ring));
    if (added == pending_.begin()) changed_.notify_one();
  }

 private:
  using Steady = std::chrono::steady_clock;

  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !pending_.empty(); }) && !stop.stop_requested()) {
      const Steady::time_point due = pending_.begin()->first;
      if (due > Steady::now()) {
        changed_.wait_until(lock, stop, due, [&] { return pending_.begin()->first < due; });
        continue;
      }
      const auto alarm = pending_.extract(pending_.begin());
      lock.unlock();
      alarm.mapped()();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::multimap<Steady::time_point, std::function<void()>> pending_;
  std::jthread thread_;
};

}  // namespace tablecue
