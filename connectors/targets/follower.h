#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "connectors/targets/attempt_files.h"
#include "connectors/targets/launcher.h"
#include "rules/definition/present_access.h"

namespace tablecue {

class EventLoop;
class ShimSpawner;
struct Network;

// An attempt, with where its files lie and who hears of it.
struct Launch {
  AttemptPaths paths{};
  Attempt attempt{};
  AttemptObserver observer{};
};

// Starts one attempt on one kind of target and follows it. It lives on the launcher's thread, and destroying it
// leaves the target's work alone.
class Follower {
 public:
  explicit Follower(Launch launch)
      : paths_(std::move(launch.paths)), attempt_(std::move(launch.attempt)), observer_(std::move(launch.observer)) {}
  virtual ~Follower() = default;

  virtual void start() = 0;

  // Not called after the end.
  virtual void cancel() = 0;

  // Cleans up, at once or when it can, and then calls `done`, after which it is destroyed.
  virtual void release(std::function<void()> done) = 0;

  const std::string& job() const { return attempt_.job; }

  // Takes the job's target, with the values of its secrets.
  void renew_access(const Target& present) { take_present_access(attempt_.target, present); }

  bool ended() const { return ended_; }

  // The observer hears nothing more.
  void silence() { observer_ = {}; }

 protected:
  bool started() const { return started_; }

  void report_start() {
    if (!std::exchange(started_, true) && observer_.on_started) observer_.on_started();
  }

  // Only a change is passed on.
  void report_remote(const Remote& remote) {
    if (std::exchange(attempt_.remote, remote) != remote && observer_.on_remote) observer_.on_remote(remote);
  }

  void report_end(Outcome outcome) {
    if (!std::exchange(ended_, true) && observer_.on_ended) observer_.on_ended(std::move(outcome));
  }

  // Adds a line to the attempt's output, after the time of day.
  void note(std::string_view line) const {
    const auto now = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
    note_in_output(paths_, format_time(now).append(" ").append(line));
  }

  const AttemptPaths paths_;
  Attempt attempt_;

 private:
  AttemptObserver observer_;
  bool started_{};
  bool ended_{};
};

// Runs a command under a shim, or picks up what an earlier process left.
std::unique_ptr<Follower> follow_command(EventLoop& loop, ShimSpawner& shims, Launch launch);

// Posts the document, and sends the same request again until an answer settles the attempt. The timeout runs from
// the first request, so waiting for a first turn never makes an outcome unknown.
std::unique_ptr<Follower> follow_http(Network& network, Launch launch);

// Makes the engine's run, unless it is known to have been made, and polls it to its end. An attempt is said to have
// failed or been cancelled only when the engine's run has ended or is known not to exist, since another may follow.
std::unique_ptr<Follower> follow_engine(Network& network, Launch launch);

}  // namespace tablecue
