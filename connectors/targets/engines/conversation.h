#pragma once

#include "connectors/targets/engines/engine.h"
#include "connectors/targets/network.h"

namespace tablecue::engines {

// Sends an engine's calls, one at a time, until they come to a finding. It resends nothing, except once after it has
// renewed a login.
class Conversation {
 public:
  Conversation(Network& network, const Engine& engine, RequestTurns::OnWait on_wait);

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

  Network& network_;
  const Engine& engine_;
  RequestTurns::OnWait on_wait_;
  std::string origin_;
  EngineSession& session_;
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
