#pragma once

#include <memory>
#include <string>

#include "connectors/client/http_client.h"
#include "connectors/targets/follower.h"
#include "connectors/targets/request_turns.h"

namespace tablecue {

// What all HTTP attempts share.
struct HttpServices {
  EventLoop& loop;
  HttpClient& client;
  RequestTurns& turns;
  const std::string& data_dir;
};

// Posts the document, and sends the same request again until an answer settles the attempt. The timeout runs from
// the first request, so waiting for a first turn never makes an outcome unknown.
std::unique_ptr<Follower> follow_http(const HttpServices& services, Attempt attempt, AttemptObserver observer);

}  // namespace tablecue
