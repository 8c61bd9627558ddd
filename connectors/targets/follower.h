#pragma once

#include <functional>
#include <utility>

#include "connectors/targets/launcher.h"

namespace tablecue {

// Starts one attempt on one kind of target and follows it. It lives on the launcher's thread, and destroying it
// leaves the target's work alone.
class Follower {
 public:
  explicit Follower(AttemptObserver observer) : observer_(std::move(observer)) {}
  virtual ~Follower() = default;

  virtual void start() = 0;

  // Not called after the end.
  virtual void cancel() = 0;

  // Cleans up, at once or when it can, and then calls `done`, after which it is destroyed.
  virtual void release(std::function<void()> done) = 0;

  bool ended() const { return ended_; }

  // The observer hears nothing more.
  void silence() { observer_ = {}; }

 protected:
  bool started() const { return started_; }

  void report_start() {
    if (!std::exchange(started_, true) && observer_.on_started) observer_.on_started();
  }

  void report_remote(const Remote& remote) const {
    if (observer_.on_remote) observer_.on_remote(remote);
  }

  void report_end(Outcome outcome) {
    if (!std::exchange(ended_, true) && observer_.on_ended) observer_.on_ended(std::move(outcome));
  }

 private:
  AttemptObserver observer_;
  bool started_{};
  bool ended_{};
};

}  // namespace tablecue
