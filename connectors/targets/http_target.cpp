#include <spdlog/spdlog.h>

#include "base/backoff.h"
#include "base/text.h"
#include "connectors/targets/follower.h"
#include "connectors/targets/network.h"
#include "connectors/targets/resending.h"

namespace tablecue {
namespace {

using namespace std::chrono_literals;

constexpr Duration default_timeout = 24h;
constexpr std::size_t max_reply_bytes = 4096;  // Only a message needs the body.

bool worth_resending(unsigned status) { return is_passing_failure(status) || status == 409; }

class HttpFollower final : public Follower {
 public:
  HttpFollower(Network& network, Launch launch)
      : Follower(std::move(launch)),
        network_(network),
        target_(std::get<HttpTarget>(attempt_.target)),
        origin_(origin_of(target_.url)),
        timeout_(attempt_.timeout > 0s ? attempt_.timeout : default_timeout) {}

  void start() override {
    if (attempt_.cancelled) return cancel();
    if (const auto problem = route_problem(target_.url, true)) {
      return end_badly(RunState::failed, describe({.error = *problem, .unsendable = true}));
    }
    if (attempt_.elapsed > 0s) {
      last_cause_ = "no answer was recorded before the daemon restarted";
      if (attempt_.elapsed >= timeout_) return time_out();
      start_clock();
    }
    await_turn();
  }

  void cancel() override { end({RunState::cancelled, "cancelled"}); }

  void release(std::function<void()> done) override {
    stop();
    done();
  }

 private:
  void start_clock() {
    if (!deadline_) deadline_ = network_.loop.after(timeout_ - attempt_.elapsed, [this] { time_out(); });
  }

  void await_turn() {
    const auto on_wait = [this](const std::string& sentence) {
      report_remote({.trouble = sentence.empty() ? trouble_ : sentence});
    };
    turn_ = network_.turns.wait(attempt_.job, origin_, attempt_.rank, on_wait, [this] { send(); });
  }

  void send() {
    start_clock();
    ++tries_;
    exchange_ = network_.client.send(request(), [this](const OutboundReply& reply) { on_reply(reply); });
    report_start();
  }

  OutboundRequest request() const {
    OutboundRequest request{.method = "POST",
                            .url = target_.url,
                            .headers = {{"Idempotency-Key", attempt_.idempotency_key}},
                            .body = attempt_.document,
                            .timeout = 2 * timeout_,  // The attempt's own deadline comes first.
                            .max_reply_bytes = max_reply_bytes,
                            .outbound = target_.outbound,
                            .is_repeatable = true};
    if (target_.wait_for_callback) request.headers.emplace_back("Tablecue-Callback-Token", attempt_.callback_token);
    bool has_type = false;
    for (const auto& header : target_.headers) {
      const std::string name = ascii_lower(header.first);
      has_type = has_type || name == "content-type";
      if (name != "idempotency-key" && name != "tablecue-callback-token") request.headers.emplace_back(header);
    }
    if (!has_type) request.headers.emplace_back("Content-Type", "application/json");
    return request;
  }

  void on_reply(const OutboundReply& reply) {
    exchange_.reset();
    turn_.reset();
    may_have_arrived_ = may_have_arrived_ || !reply.unsent;
    show(reply.unsent ? fmt::format("No request reaches {}: {}.", origin_, reply.error) : "");
    if (reply.status / 100 == 2) {
      accepted_ = true;
      if (!target_.wait_for_callback) end({RunState::succeeded});
      return;
    }
    last_cause_ = describe(reply);
    if (reply.unsendable || !worth_resending(reply.status)) return end_badly(RunState::failed, last_cause_);

    const Duration asked = std::min(retry_after(reply), longest_retry_after);
    resend_ = network_.loop.after(std::max(asked, with_jitter(backoff_.next())), [this] { await_turn(); });
    if (tries_ == 1) spdlog::warn("run {}: {}; sending it again", attempt_.id.key, last_cause_);
    if (tries_ <= max_logged_tries) note(fmt::format("try {}: {}", tries_, last_cause_));
  }

  void show(const std::string& trouble) {
    if (is_same_trouble(trouble, trouble_)) return;
    trouble_ = trouble;
    report_remote({.trouble = trouble_});
  }

  std::string describe(const OutboundReply& reply) const {
    if (reply.unsendable) return "the request cannot be sent: " + reply.error;
    if (reply.status == 0) return fmt::format("no answer from {}: {}", origin_, reply.error);
    std::string body(trimmed(reply.body));
    hide(attempt_.callback_token, body);
    // What follows the last space is also the credential in "Bearer TOKEN".
    for (const auto& [name, value] : target_.headers) hide(std::string_view(value).substr(value.rfind(' ') + 1), body);
    if (const auto query = target_.url.find('?'); query != std::string::npos) hide(target_.url.substr(query + 1), body);
    return fmt::format("{} answered {}{}", origin_, reply.status, body.empty() ? "" : ": " + quote(body));
  }

  void time_out() {
    const std::string limit = format_duration(timeout_);
    if (accepted_) return end_badly(RunState::unknown, fmt::format("{} did not call back within {}", origin_, limit));
    const std::string silence = "no answer from " + origin_;
    const std::string& cause = last_cause_.empty() ? silence : last_cause_;
    if (may_have_arrived_) return end_badly(RunState::unknown, fmt::format("timed out after {}: {}", limit, cause));
    if (HttpClient::is_connected(exchange_)) {
      // The doubt comes from this request alone, and not from the errors before it.
      const std::string earlier = last_cause_.empty() ? "" : ". No earlier request has arrived: " + last_cause_;
      return end_badly(RunState::unknown, fmt::format("timed out after {}: {}{}", limit, silence, earlier));
    }
    end_badly(RunState::failed, fmt::format("timed out after {}, and no request has arrived: {}", limit, cause));
  }

  void end_badly(RunState state, const std::string& message) {
    note(message);
    end({state, message});
  }

  void end(Outcome outcome) {
    stop();
    report_end(std::move(outcome));
  }

  void stop() {
    for (Pending* pending : {&exchange_, &turn_, &resend_, &deadline_}) pending->reset();
  }

  Network& network_;
  const HttpTarget& target_;
  std::string origin_;
  Duration timeout_;
  Backoff backoff_{first_resend, longest_resend};
  int tries_{};
  bool accepted_{};
  bool may_have_arrived_{has_past(attempt_) || attempt_.elapsed > 0s};
  std::string last_cause_;
  std::string trouble_;
  Pending deadline_;
  Pending resend_;
  Pending turn_;
  Pending exchange_;
};

}  // namespace

std::unique_ptr<Follower> follow_http(Network& network, Launch launch) {
  return std::make_unique<HttpFollower>(network, std::move(launch));
}

}  // namespace tablecue
