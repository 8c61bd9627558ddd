#pragma once

#include "connectors/client/event_loop.h"
#include "rules/run/permits.h"

namespace tablecue {

// Past any of these, a request waits its turn. Under a lower limit in all, each is at most half of the next, so that
// neither one job nor one origin can take every turn.
constexpr std::size_t max_requests_per_job = 64;
constexpr std::size_t max_requests_per_origin = 256;
constexpr std::size_t max_requests_in_all = 1024;

// Bounds the HTTP requests in flight.
class RequestTurns {
 public:
  // Takes a sentence that names the limit which holds the request; an empty one once the turn has come.
  using OnWait = std::function<void(const std::string&)>;

  RequestTurns(EventLoop& loop, std::size_t most_in_all) : loop_(loop), most_in_all_(most_in_all) {}

  // Calls back from the loop: `on_wait` now and then once the wait has lasted a second, and both when the turn has
  // come. Dropping the result ends the turn, or the wait for it.
  [[nodiscard]] Pending wait(const std::string& job, const std::string& origin, Rank rank, OnWait on_wait,
                             std::function<void()> on_turn);

 private:
  struct Turn;

  EventLoop& loop_;
  std::size_t most_in_all_;
  PermitQueue permits_;
  std::map<PermitQueue::Claim, Turn*> turns_;
};

}  // namespace tablecue
