#include "connectors/client/http_client.h"

#include <charconv>
#include <climits>
#include <ctime>
#include <unordered_map>
#include <utility>

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/check.h"
#include "base/text.h"
#include "connectors/client/transfer.h"

namespace tablecue {
namespace {

// Connections are shared only within a burst. A server with one thread serves nobody else while one is open.
constexpr Duration longest_idle_connection = std::chrono::milliseconds(50);
constexpr long longest_shared_connection_seconds = 1;

struct Exchange {
  CURLM* multi;
  Transfer transfer;
  std::function<void(OutboundReply)> on_reply;
  Pending refusal{};

  Exchange(CURLM* owner, OutboundRequest request, std::function<void(OutboundReply)> callback)
      : multi(owner), transfer(std::move(request)), on_reply(std::move(callback)) {}
  ~Exchange() { detach(); }

  void detach() const {
    if (transfer.handle() != nullptr) curl_multi_remove_handle(multi, transfer.handle());
  }

  // The callback may destroy this exchange.
  void finish(CURLcode result) {
    detach();
    std::exchange(on_reply, nullptr)(transfer.finish(result));
  }
};

}  // namespace

class HttpClient::Multi {
 public:
  Multi(EventLoop& loop, std::size_t max_connections) : loop_(loop) {
    start_curl();
    handle_ = curl_multi_init();
    TC_CHECK(handle_ != nullptr);
    curl_multi_setopt(handle_, CURLMOPT_SOCKETFUNCTION, &on_socket);
    curl_multi_setopt(handle_, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(handle_, CURLMOPT_TIMERFUNCTION, &on_timer);
    curl_multi_setopt(handle_, CURLMOPT_TIMERDATA, this);
    curl_multi_setopt(handle_, CURLMOPT_MAXCONNECTS, static_cast<long>(max_connections));
    curl_multi_setopt(handle_, CURLMOPT_MAX_TOTAL_CONNECTIONS, static_cast<long>(max_connections));
  }
  ~Multi() { curl_multi_cleanup(handle_); }

  Pending send(OutboundRequest request, std::function<void(OutboundReply)> on_reply) {
    auto exchange = std::make_shared<Exchange>(handle_, std::move(request), std::move(on_reply));
    CURL* easy = exchange->transfer.handle();
    if (easy != nullptr) {
      curl_easy_setopt(easy, CURLOPT_PRIVATE, exchange.get());
      curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN, longest_shared_connection_seconds);
      curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, &on_close);
      curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, this);
    }
    if (easy == nullptr || curl_multi_add_handle(handle_, easy) != CURLM_OK) {
      exchange->refusal = loop_.after({}, [refused = exchange.get()] { refused->finish(CURLE_FAILED_INIT); });
    }
    return exchange;
  }

 private:
  static int on_socket(CURL*, curl_socket_t socket, int wanted, void* multi, void*) {
    using enum EventLoop::Ready;
    auto& self = *static_cast<Multi*>(multi);
    const auto on_ready = [&self, socket](EventLoop::Ready ready) {
      self.advance(socket, ready == to_read ? CURL_CSELECT_IN : CURL_CSELECT_OUT);
    };
    self.sockets_.erase(socket);
    if (wanted == CURL_POLL_IN) self.sockets_[socket] = self.loop_.watch(socket, {to_read}, on_ready);
    if (wanted == CURL_POLL_OUT) self.sockets_[socket] = self.loop_.watch(socket, {to_write}, on_ready);
    if (wanted == CURL_POLL_INOUT) self.sockets_[socket] = self.loop_.watch(socket, {to_read, to_write}, on_ready);
    return 0;
  }

  static int on_close(void* multi, curl_socket_t socket) {
    static_cast<Multi*>(multi)->sockets_.erase(socket);
    return close(socket);
  }

  static int on_timer(CURLM*, long milliseconds, void* multi) {
    auto& self = *static_cast<Multi*>(multi);
    self.timer_.reset();
    if (milliseconds >= 0) {
      self.timer_ = self.loop_.after(std::chrono::milliseconds(milliseconds), [&self] { self.on_timeout(); });
    }
    return 0;
  }

  void on_timeout() {
    timer_.reset();
    advance(CURL_SOCKET_TIMEOUT, 0);
    // libcurl rounds its waits, and does not ask again for a deadline that it has asked for once.
    long left = -1;
    if (!timer_ && curl_multi_timeout(handle_, &left) == CURLM_OK) on_timer(handle_, left, this);
  }

  // libcurl would close it only when it has another request to send. It drops one that it finds shut down.
  void time_idle_connection(CURL* ended, CURLcode result) {
    curl_socket_t socket = CURL_SOCKET_BAD;
    curl_easy_getinfo(ended, CURLINFO_ACTIVESOCKET, &socket);
    if (socket == CURL_SOCKET_BAD || sockets_.contains(socket)) return;
    const auto end = [socket] {
      shutdown(socket, SHUT_RDWR);
      recv(socket, nullptr, INT_MAX, MSG_TRUNC | MSG_DONTWAIT);  // With unread bytes it would pass for alive.
    };
    if (result != CURLE_OK) return end();  // It may keep one on which a request was cut short.
    sockets_[socket] = loop_.after(longest_idle_connection, end);
  }

  void advance(curl_socket_t socket, int events) {
    int count = 0;
    curl_multi_socket_action(handle_, socket, events, &count);
    while (const CURLMsg* message = curl_multi_info_read(handle_, &count)) {
      if (message->msg != CURLMSG_DONE) continue;
      time_idle_connection(message->easy_handle, message->data.result);
      void* exchange = nullptr;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &exchange);
      static_cast<Exchange*>(exchange)->finish(message->data.result);
    }
  }

  EventLoop& loop_;
  CURLM* handle_{};
  Pending timer_;
  std::unordered_map<curl_socket_t, Pending> sockets_;  // The watch of each, or the timer of an idle one.
};

HttpClient::HttpClient(EventLoop& loop, std::size_t max_connections)
    : multi_(std::make_unique<Multi>(loop, max_connections)) {}

HttpClient::~HttpClient() = default;

Pending HttpClient::send(OutboundRequest request, std::function<void(OutboundReply)> on_reply) {
  return multi_->send(std::move(request), std::move(on_reply));
}

bool HttpClient::is_connected(const Pending& exchange) {
  return exchange && static_cast<const Exchange*>(exchange.get())->transfer.is_connected();
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {};
  const auto part = [&parsed](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
    return text != nullptr ? ascii_lower(text) : std::string();
  };
  return fmt::format("{}://{}:{}", part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT));
}

std::chrono::seconds retry_after(const OutboundReply& reply) {
  const std::string text(reply.header("retry-after"));
  // Longer than any caller waits, and short enough to be counted in a clock's finer units.
  constexpr std::int64_t longest = std::chrono::seconds(std::chrono::days(1)).count();
  std::int64_t seconds = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, seconds);
  if (stop != end) {
    seconds = curl_getdate(text.c_str(), nullptr) - std::time(nullptr);
  } else if (error == std::errc::result_out_of_range && !text.starts_with('-')) {
    seconds = longest;
  }
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, longest));
}

}  // namespace tablecue
