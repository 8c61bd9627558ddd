#include "connectors/targets/engines/conversation.h"

#include <algorithm>
#include <fstream>

#include <fmt/core.h>

#include "base/byte_order_mark.h"
#include "base/text.h"
#include "connectors/targets/resending.h"

namespace tablecue::engines {
namespace {

using namespace std::chrono_literals;
using enum Finding::Kind;

constexpr std::size_t max_reply_bytes = std::size_t{8} << 20;
constexpr std::size_t max_token_bytes = std::size_t{64} << 10;
constexpr std::size_t max_detail_bytes = 600;
constexpr Duration wait_for_other_login = 250ms;

bool is_denial(unsigned status) { return status == 401 || status == 403; }

// Such a reply to a start shows that it made nothing.
bool is_rejection(const OutboundReply& reply) {
  return reply.unsent || (reply.status >= 300 && reply.status < 500 && reply.status != 408 && reply.status != 409);
}

// Empty if it cannot be read.
std::string read_token(const std::string& path) {
  std::string text(max_token_bytes, '\0');
  std::ifstream file(path, std::ios::binary);
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  return std::string(trimmed(without_byte_order_mark(text)));
}

std::string session_name(const Engine& engine) {
  const Login login = engine.login().value_or(Login{});
  return fmt::format("{}\n{}\n{}", engine.api_root(), login.authorization, login.body);
}

}  // namespace

Conversation::Conversation(Network& network, const Engine& engine, RequestTurns::OnWait on_wait)
    : network_(network),
      engine_(engine),
      on_wait_(std::move(on_wait)),
      origin_(origin_of(engine.api_root())),
      session_(network.sessions[session_name(engine)]) {}

void Conversation::ask(Next question, std::function<void(Finding)> on_finding) {
  drop();
  on_finding_ = std::move(on_finding);
  timer_ = network_.loop.after({}, [this, question = std::move(question)] { proceed(question); });
}

void Conversation::drop() {
  may_have_created_ = may_have_created_ || is_creating();
  for (Pending* pending : {&exchange_, &login_, &turn_, &timer_}) pending->reset();
}

void Conversation::proceed(Next next) {
  if (!next.call) return finish(std::move(next.finding));
  if (const auto problem = route_problem(next.call->path, false)) {
    return finish({refused, fmt::format("No request can be sent to {}: {}", engine_.name(), *problem)});
  }
  call_ = *std::move(next.call);
  is_renewed_ = false;
  await_turn();
}

void Conversation::await_turn() {
  turn_ = network_.turns.wait(engine_.job_name(), origin_, engine_.rank(), on_wait_, [this] { take_turn(); });
}

void Conversation::wait(Duration delay) {
  turn_.reset();
  timer_ = network_.loop.after(delay, [this] { await_turn(); });
}

void Conversation::take_turn() {
  const auto quiet = std::chrono::ceil<Duration>(session_.quiet_until - std::chrono::steady_clock::now());
  if (quiet > 0s) return wait(quiet + with_jitter(first_resend));
  if (const auto login = engine_.login()) {
    if (!session_.token.empty()) return send("Bearer " + session_.token);
    return session_.login.expired() ? log_in(*login) : wait(wait_for_other_login);
  }
  // Read each time, since whoever writes it may rotate it.
  if (const std::string path = engine_.setting("token_file"); !path.empty()) {
    const std::string token = read_token(path);
    if (token.empty()) return finish({denied, fmt::format("The token_file {} is empty or cannot be read", path)});
    return send("Bearer " + token);
  }
  if (const std::string user = engine_.setting("username"); !user.empty()) {
    return send(basic_authorization(user, engine_.setting("password")));
  }
  const std::string token = engine_.setting("token");
  send(token.empty() ? "" : "Bearer " + token);
}

OutboundRequest Conversation::request_to(const std::string& path) const {
  return {.url = engine_.api_root() + path,
          .headers = {{"Accept", "application/json"}},
          .max_reply_bytes = max_reply_bytes,
          .outbound = {.proxy = engine_.setting("proxy"),
                       .no_proxy = engine_.setting("no_proxy"),
                       .ca_file = engine_.setting("ca_file"),
                       .client_certificate = engine_.setting("client_certificate"),
                       .client_key = engine_.setting("client_key")}};
}

void Conversation::log_in(const Login& login) {
  OutboundRequest request = request_to(login.path);
  request.method = "POST";
  request.body = login.body;
  request.headers.emplace_back("Content-Type", login.content_type);
  if (!login.authorization.empty()) request.headers.emplace_back("Authorization", login.authorization);
  session_.login = login_ = std::make_shared<bool>();
  exchange_ = network_.client.send(std::move(request), [this](const OutboundReply& reply) { on_login(reply); });
}

void Conversation::on_login(const OutboundReply& reply) {
  exchange_.reset();
  login_.reset();
  // The body is never shown, since it may echo the password.
  if (is_passing_failure(reply.status)) {
    return finish(failure({.status = reply.status, .headers = reply.headers, .error = reply.error}));
  }
  session_.token = Reply(reply.status, reply.body).text("/access_token");
  if (session_.token.empty()) {
    const char* const keys =
        engine_.setting("username").empty() ? "client_id and client_secret" : "username and password";
    return finish({denied, fmt::format("{} at {} refuses the login (HTTP {}). Check url, {}", engine_.name(), origin_,
                                       reply.status, keys)});
  }
  is_renewed_ = true;
  send("Bearer " + session_.token);
}

void Conversation::send(const std::string& authorization) {
  OutboundRequest request = request_to(call_.path);
  request.method = call_.method;
  request.body = call_.body;
  if (!call_.body.empty()) request.headers.emplace_back("Content-Type", call_.content_type);
  for (const auto& [name, value] : engine_.api_headers()) request.headers.emplace_back(name, value);
  if (!authorization.empty()) request.headers.emplace_back("Authorization", authorization);
  credential_ = authorization.substr(authorization.find(' ') + 1);
  exchange_ = network_.client.send(std::move(request), [this](OutboundReply reply) { on_reply(std::move(reply)); });
}

void Conversation::on_reply(OutboundReply reply) {
  exchange_.reset();
  turn_.reset();
  if (call_.creates && !is_rejection(reply)) may_have_created_ = true;
  const bool is_denied = is_denial(reply.status) && !engine_.is_over_quota(Reply(reply.status, reply.body));
  if (is_denied && !call_.is_repeat && !is_renewed_ && engine_.login()) {
    if (session_.token == credential_) session_.token.clear();  // Else another run has renewed it.
    is_renewed_ = true;
    return await_turn();
  }
  if (is_denied || is_passing_failure(reply.status)) {
    Finding finding = failure(reply);
    if (!call_.is_repeat) return finish(std::move(finding));
  }
  proceed(call_.then(Reply(reply.status, std::move(reply.body))));
}

// Also heeds a Retry-After, for all runs of the session.
Finding Conversation::failure(const OutboundReply& reply) {
  const std::string who = fmt::format("{} at {}", engine_.name(), origin_);
  if (reply.unsendable) return {denied, fmt::format("No request can be sent to {}: {}", who, reply.error)};
  if (reply.status == 0) return {obstacle, fmt::format("{} does not answer: {}", who, reply.error)};
  const std::string complaint = Reply(reply.status, reply.body).complaint();
  if (is_denial(reply.status)) {
    const char* const what = credential_.empty()   ? "wants a credential, and the job has none"
                             : reply.status == 401 ? "refuses the credential"
                                                   : "refuses the credential, or what it was used for";
    return {denied, fmt::format("{} {} ({})", who, what, complaint)};
  }
  session_.quiet_until = std::max(session_.quiet_until,
                                  std::chrono::steady_clock::now() + std::min(retry_after(reply), longest_retry_after));
  return {obstacle, fmt::format("{} {} ({})", who, reply.status == 429 ? "limits the rate of requests" : "is failing",
                                complaint)};
}

void Conversation::finish(Finding finding) {
  drop();
  std::string& detail = finding.detail;
  hide(credential_, detail);
  for (const char* key : {"password", "client_secret"}) hide(engine_.setting(key), detail);
  if (detail.size() > max_detail_bytes) detail = detail.substr(0, max_detail_bytes) + "...";
  std::ranges::replace_if(detail, [](char byte) { return has_control_character({&byte, 1}); }, ' ');
  detail = valid_utf8(detail);
  std::exchange(on_finding_, nullptr)(std::move(finding));
}

}  // namespace tablecue::engines
