#pragma once

#include <unordered_map>

#include "bench/poller.h"

namespace tablecue::bench {

struct Delivery {
  std::string document{};
  Time at{};  // When an HTTP request arrived, or a command began.
};

// Where the jobs land: the HTTP target, to which tablecue-bench-job also reports. It listens on loopback.
class Receiver {
 public:
  Receiver(Poller& poller, std::uint16_t port);
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;

  std::uint16_t port() const;

  // What has arrived since the last call.
  std::vector<Delivery> take() { return std::exchange(deliveries_, {}); }
  // Runs the poller until something arrives, and gives the time of the first. Throws after a minute.
  Time await_start();

 private:
  struct Caller {
    Descriptor socket{};
    std::string request{};
  };

  void accept_caller();
  void read_from(int descriptor);

  Poller& poller_;
  Descriptor listener_;
  std::unordered_map<int, Caller> callers_;
  std::vector<Delivery> deliveries_;
};

}  // namespace tablecue::bench
