#pragma once

// What each feed has received since the daemon started.

#include <deque>
#include <mutex>

#include "connectors/feeds/sender.h"

namespace tablecue {

// With more on one feed, the oldest is forgotten.
constexpr std::size_t max_pending_subscriptions = 10;

struct FeedStatus {
  struct Reason {
    WallTime at{};
    std::string text{};
  };

  std::size_t requests{};
  std::size_t accepted{};
  std::size_t duplicates{};
  std::size_t ignored{};
  std::size_t rejected{};  // Among the ignored.
  std::optional<WallTime> last_request{};
  // The last few, oldest first. They are kept apart, since everyday events would soon push out those that matter.
  std::deque<Reason> unrelated_reasons{};
  std::deque<Reason> rejected_reasons{};
  std::deque<Subscription> subscriptions{};  // Each stays until its topic delivers.
};

// Safe from any thread.
class FeedActivity {
 public:
  // Logs what was ignored, too.
  void note_request(const std::string& feed, const FeedResult& result, WallTime now);

  // What became of a request's notices.
  void note_stored(const std::string& feed, std::size_t accepted, std::size_t duplicates, std::size_t ignored);

  FeedStatus status_of(const std::string& feed) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, FeedStatus> feeds_;
};

}  // namespace tablecue
