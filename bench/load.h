#pragma once

#include <limits>

#include "bench/poller.h"
#include "bench/samples.h"
#include "bench/sockets.h"

namespace tablecue::bench {

struct LoadPlan {
  std::size_t connections{64};
  double seconds{10};
  double rate{};  // Requests a second, each timed from when it was due. 0 is a closed loop.
  // For single requests with pauses between them, where the load generator's own waking would be much of the time.
  bool timed_from_send{};
  std::size_t max_requests{std::numeric_limits<std::size_t>::max()};
};

// Writes the requests and hears how they went. A connection has one under way at most.
class RequestSource {
 public:
  virtual ~RequestSource() = default;
  virtual void append_body(std::size_t connection, Time due, std::string& body) = 0;
  virtual void on_acknowledged(std::size_t /*connection*/, std::string_view /*reply*/) {}
  virtual void on_refused(std::size_t /*connection*/) {}
};

struct Tick {
  double seconds{};  // Since the load began.
  double requests_per_second{};
};

struct LoadResult {
  Time began{};
  double seconds{};  // Until the last reply.
  std::size_t acknowledged{};
  std::size_t refused{};  // With another status than 2xx, or a closed connection.
  std::size_t unsent{};   // Due in an open loop, but still without a free connection at the end.
  std::string first_refusal{};
  Samples reply_millis{};
  std::vector<Tick> timeline{};

  double requests_per_second() const { return static_cast<double>(acknowledged) / seconds; }
};

using OnTick = std::function<void(const Tick&)>;

// Sends POSTs that begin with `head` (see post_head), and waits for every reply. Throws if the server cannot be
// reached, acknowledges nothing, or is silent for a minute.
LoadResult drive(Poller& poller, const Endpoint& endpoint, const std::string& head, RequestSource& source,
                 const LoadPlan& plan, const OnTick& on_tick = {});

}  // namespace tablecue::bench
