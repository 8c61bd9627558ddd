#pragma once

#include <list>

#include "connectors/client/http_client.h"
#include "connectors/targets/descriptor_shares.h"
#include "connectors/targets/request_turns.h"

namespace tablecue {

using SteadyTime = std::chrono::steady_clock::time_point;

// What all runs on one engine under one login share.
struct EngineSession {
  std::string token{};          // From the login.
  std::weak_ptr<void> login{};  // Alive while one is under way.
  SteadyTime quiet_until{};     // As a Retry-After asked.
};

// What all attempts on HTTP targets and engines share.
struct Network {
  EventLoop loop;
  std::size_t max_requests{affordable_requests(max_requests_in_all)};
  HttpClient client{loop, max_requests};
  RequestTurns turns{loop, max_requests};
  std::map<std::string, EngineSession> sessions;
  std::list<Pending> removals;  // Of runs that have ended.
};

}  // namespace tablecue
