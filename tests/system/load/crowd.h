#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "connectors/targets/posix.h"

namespace tablecue::testing {

// The commit that the crowd sends under this number. Each has an id of its own.
std::string numbered_commit(std::size_t number);

struct CrowdResults {
  std::size_t offered{};
  std::vector<std::size_t> accepted{};  // The numbers of the commits that got a 200,
  std::vector<std::size_t> refused{};   // and of those that got a 503 with Retry-After.
  std::vector<std::string> other_replies{};
  std::size_t unanswered{};  // Their connections closed first.
  std::size_t slow_clients_cut_off{};
};

// Many connections to a loopback port, on one epoll loop. One in ten is a slow client. The others take turns to send
// commits, `overload` times as many as are accepted. A connection that is closed is opened again.
class Crowd {
 public:
  Crowd(std::uint16_t port, std::size_t connections, std::size_t overload);

  void run_for(std::chrono::milliseconds time);
  const CrowdResults& results() const { return results_; }

 private:
  enum class Manner { prompt, silent, trickles_header, trickles_body, stalls_in_large_body, never_reads };

  struct Client {
    Manner manner{};
    Descriptor socket{};
    std::string input{};
    std::size_t awaited{};  // The number of the commit that it waits for, or 0.
    bool has_begun{};
  };

  void connect(std::size_t index);
  void offer_commits();
  void receive(std::size_t index);
  void take_reply(std::size_t index);
  void dawdle(std::size_t index);

  std::uint16_t port_;
  std::size_t overload_;
  Descriptor epoll_;
  std::vector<Client> clients_;
  std::deque<std::size_t> idle_;
  std::size_t allowance_{};  // Commits beyond the ratio, which keep the server saturated.
  std::chrono::steady_clock::time_point next_tick_;
  CrowdResults results_;
};

}  // namespace tablecue::testing
