#include "bench/load.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include "base/text.h"

namespace tablecue::bench {
namespace {

using namespace std::chrono_literals;

constexpr Span longest_silence = 1min;
constexpr double ticks_in_a_load = 120;
constexpr double shortest_tick_seconds = 0.1;

struct Connection {
  Descriptor socket{};
  std::string request{};
  std::size_t sent_bytes{};
  std::string reply{};
  std::optional<Time> due{};  // Of the request under way.
};

class Generator {
 public:
  Generator(Poller& poller, const Endpoint& endpoint, const std::string& head, RequestSource& source,
            const LoadPlan& plan)
      : poller_(poller),
        endpoint_(endpoint),
        head_(head),
        source_(source),
        plan_(plan),
        connections_(plan.connections) {
    for (std::size_t index = 0; index < connections_.size(); ++index) {
      open(index);
      idle_.push_back(index);
    }
  }

  LoadResult run(const OnTick& on_tick) {
    const Span tick = span_of(std::max(shortest_tick_seconds, plan_.seconds / ticks_in_a_load));
    result_.began = last_activity_ = last_tick_ = now();
    end_ = result_.began + span_of(plan_.seconds);
    for (send_due(); has_more() || idle_.size() < connections_.size(); send_due()) {
      const bool awaits_clock = plan_.rate > 0 && has_more() && !idle_.empty();
      poller_.turn(std::min(last_tick_ + tick, awaits_clock ? next_due() : Time::max()));
      if (now() >= last_tick_ + tick) record_tick(on_tick);
    }
    if (result_.acknowledged == 0) throw std::runtime_error("no request was acknowledged. " + result_.first_refusal);
    result_.seconds = in_seconds(last_activity_ - result_.began);
    if (plan_.rate > 0) {
      result_.seconds = std::max(result_.seconds, plan_.seconds);
      const auto planned = std::min(plan_.max_requests, static_cast<std::size_t>(plan_.rate * plan_.seconds));
      result_.unsent = planned - std::min(planned, sent_);
    }
    return std::move(result_);
  }

 private:
  Time next_due() const { return result_.began + span_of(static_cast<double>(sent_) / plan_.rate); }

  bool has_more() const { return sent_ < plan_.max_requests && now() < end_ && (plan_.rate == 0 || next_due() < end_); }

  void open(std::size_t index) {
    Connection& connection = connections_[index];
    connection = {.socket = connect_to(endpoint_)};
    poller_.watch(connection.socket.get(), [this, index] { on_ready(index); });
  }

  void send_due() {
    while (!idle_.empty() && has_more()) {
      const Time time = now();
      if (plan_.rate > 0 && next_due() > time) return;
      const std::size_t index = idle_.back();
      idle_.pop_back();
      send(index, plan_.rate > 0 && !plan_.timed_from_send ? next_due() : time);
      last_activity_ = time;
    }
  }

  void send(std::size_t index, Time due) {
    Connection& connection = connections_[index];
    body_.clear();
    source_.append_body(index, due, body_);
    connection.request.assign(head_).append(fmt::format_int(body_.size()).c_str()).append("\r\n\r\n").append(body_);
    connection.sent_bytes = 0;
    connection.due = due;
    ++sent_;
    if (!flush(connection)) poller_.watch_writes(connection.socket.get(), true);
  }

  // True once all is sent. A broken connection shows when it is read.
  static bool flush(Connection& connection) {
    const std::string_view rest = std::string_view(connection.request).substr(connection.sent_bytes);
    connection.sent_bytes += std::max(::send(connection.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL), 0L);
    return connection.sent_bytes == connection.request.size();
  }

  void on_ready(std::size_t index) {
    Connection& connection = connections_[index];
    if (connection.sent_bytes < connection.request.size() && flush(connection)) {
      poller_.watch_writes(connection.socket.get(), false);
    }
    if (!receive(connection.socket, connection.reply)) return start_over(index, "The connection was closed.");
    const auto reply = whole_message(connection.reply);
    if (!reply) return;
    if (!reply->is_success() || !connection.due) {
      return start_over(index, fmt::format("{}: {}", quote(reply->head.substr(0, reply->head.find('\r'))),
                                           quote(trimmed(reply->body))));
    }
    last_activity_ = now();
    result_.reply_millis.add(in_millis(last_activity_ - *connection.due));
    ++result_.acknowledged;
    source_.on_acknowledged(index, reply->body);
    connection.reply.clear();
    connection.due.reset();
    idle_.push_back(index);
    send_due();
  }

  // On a new connection, since a server may close the old one after a refusal.
  void start_over(std::size_t index, const std::string& cause) {
    if (connections_[index].due) {
      if (result_.refused++ == 0) result_.first_refusal = cause;
      last_activity_ = now();
      source_.on_refused(index);
      idle_.push_back(index);
    }
    open(index);
  }

  void record_tick(const OnTick& on_tick) {
    const Time time = now();
    if (idle_.size() < connections_.size() && time > last_activity_ + longest_silence) {
      throw std::runtime_error(endpoint_.url() + " has not answered for a minute");
    }
    const auto count = result_.acknowledged - std::exchange(acknowledged_at_tick_, result_.acknowledged);
    const double seconds = in_seconds(time - std::exchange(last_tick_, time));
    result_.timeline.push_back({in_seconds(time - result_.began), static_cast<double>(count) / seconds});
    if (on_tick) on_tick(result_.timeline.back());
  }

  Poller& poller_;
  const Endpoint& endpoint_;
  const std::string& head_;
  RequestSource& source_;
  LoadPlan plan_;
  std::vector<Connection> connections_;
  std::vector<std::size_t> idle_;
  std::string body_;
  std::size_t sent_{};
  std::size_t acknowledged_at_tick_{};
  Time end_;
  Time last_activity_;
  Time last_tick_;
  LoadResult result_;
};

}  // namespace

LoadResult drive(Poller& poller, const Endpoint& endpoint, const std::string& head, RequestSource& source,
                 const LoadPlan& plan, const OnTick& on_tick) {
  return Generator(poller, endpoint, head, source, plan).run(on_tick);
}

}  // namespace tablecue::bench
