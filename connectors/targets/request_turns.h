#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "connectors/client/event_loop.h"

namespace tablecue {

// Past either, a request waits its turn.
constexpr std::size_t max_requests_per_origin = 64;
constexpr std::size_t max_requests_in_all = 1024;

// Bounds the HTTP requests in flight. The origin with the fewest goes first, so that slow ones delay no other.
class RequestTurns {
 public:
  explicit RequestTurns(EventLoop& loop, std::size_t most_in_all = max_requests_in_all)
      : loop_(loop), most_in_all_(most_in_all) {}

  // Calls back from the loop when the turn has come. Dropping the result ends the turn, or the wait for it.
  [[nodiscard]] Pending wait(const std::string& origin, std::function<void()> on_turn);

 private:
  struct Origin {
    std::size_t in_flight{};
    std::map<std::uint64_t, std::function<void()>> waiting{};  // By ticket.
  };

  void leave(const std::string& origin, std::uint64_t ticket);
  void grant_soon();
  Origin* next_origin();

  EventLoop& loop_;
  std::size_t most_in_all_;
  std::map<std::string, Origin> origins_;
  std::size_t in_flight_{};
  std::uint64_t tickets_{};
  bool grant_posted_{};
};

}  // namespace tablecue
