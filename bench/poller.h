#pragma once

#include <functional>
#include <vector>

#include "bench/system.h"

namespace tablecue::bench {

// The one event loop of the load and the targets.
class Poller {
 public:
  Poller();

  // Calls `on_ready` while there is something to read, until the descriptor is closed. A handler may close its own.
  void watch(int descriptor, std::function<void()> on_ready);
  // Whether room to write calls it too.
  void watch_writes(int descriptor, bool wanted);

  // Handles what is ready, waiting for it until `deadline` at most.
  void turn(Time deadline);
  void run_for(Span span);

 private:
  void control(int operation, int descriptor, std::uint32_t events);

  Descriptor epoll_;
  Descriptor timer_;  // epoll's own timeout counts whole milliseconds.
  Time armed_for_;
  std::vector<std::function<void()>> handlers_;  // By descriptor.
};

}  // namespace tablecue::bench
