#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>

#include "connectors/client/http_client.h"
#include "connectors/targets/engines/engine.h"
#include "connectors/targets/request_turns.h"

namespace tablecue::engines {

using SteadyTime = std::chrono::steady_clock::time_point;

// What all runs on one engine under one login share.
struct Session {
  std::string token{};          // From the login.
  std::weak_ptr<void> login{};  // Alive while one is under way.
  SteadyTime quiet_until{};     // As a Retry-After asked.
};

using Sessions = std::map<std::string, Session>;

struct Services {
  EventLoop& loop;
  HttpClient& client;
  RequestTurns& turns;
  Sessions& sessions;
};

// Sends an engine's calls, one at a time, until they come to a finding. It resends nothing, except once after it has
// renewed a login.
class Conversation {
 public:
  Conversation(const Services& services, const Engine& engine);

  // Drops the question before. Calls back once, never from within this call, with a detail that is fit to show.
  void ask(Next question, std::function<void(Finding)> on_finding);
  void drop();

  // True while a call that may make the run awaits its reply.
  bool is_creating() const { return exchange_ && !login_ && call_.creates; }

  // True once any call may have made the run.
  bool may_have_created() const { return may_have_created_; }

 private:
  void proceed(Next next);
  void await_turn();
  void take_turn();
  void wait(Duration delay);
  void log_in(const Login& login);
  void on_login(const OutboundReply& reply);
  void send(const std::string& authorization);
  void on_reply(OutboundReply reply);
  OutboundRequest request_to(const std::string& path) const;
  Finding failure(const OutboundReply& reply);
  void finish(Finding finding);

  Services services_;
  const Engine& engine_;
  std::string origin_;
  Session& session_;
  Call call_;
  std::function<void(Finding)> on_finding_;
  std::string credential_;  // As last sent.
  bool is_renewed_{};       // The login, for this call.
  bool may_have_created_{};
  Pending timer_;
  Pending turn_;
  Pending login_;
  Pending exchange_;
};

}  // namespace tablecue::engines
