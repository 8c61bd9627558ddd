#include "tests/system/load/crowd.h"

#include <array>
#include <cerrno>
#include <span>
#include <utility>

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/text.h"
#include "tests/support/support.h"
#include "tests/system/load/measure.h"

namespace tablecue::testing {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds tick{250};  // How often each slow client acts.
constexpr std::size_t first_allowance = 200;
constexpr std::size_t allowance_per_tick = 10;
constexpr std::size_t padding_bytes = 2 * kib;

std::string post_header(std::size_t body_bytes) {
  return fmt::format("POST /v1/commits HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {}\r\n\r\n", body_bytes);
}

// As much as the socket takes at once. False if the connection is gone.
bool send_some(const Descriptor& socket, std::string_view bytes) {
  return send(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 || errno == EAGAIN;
}

void allow_all_descriptors() {
  rlimit limit{};
  checked(getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  checked(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

}  // namespace

std::string numbered_commit(std::size_t number) {
  return fmt::format("{{\"table\": \"events\", \"id\": \"commit-{}\"}}\n", number);
}

Crowd::Crowd(std::uint16_t port, std::size_t connections, std::size_t overload)
    : port_(port),
      overload_(overload),
      epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      clients_(connections),
      allowance_(first_allowance) {
  constexpr std::array slow_manners{Manner::silent, Manner::trickles_header, Manner::trickles_body,
                                    Manner::stalls_in_large_body, Manner::never_reads};
  allow_all_descriptors();
  for (std::size_t index = 0; index < connections; ++index) {
    if (index % 10 == 0) {
      clients_[index].manner = slow_manners[index / 10 % slow_manners.size()];
    } else {
      idle_.push_back(index);
    }
    connect(index);
  }
}

void Crowd::run_for(std::chrono::milliseconds time) {
  for (const auto end = Clock::now() + time; Clock::now() < end;) {
    offer_commits();
    if (Clock::now() >= next_tick_) {
      next_tick_ = Clock::now() + tick;
      allowance_ += allowance_per_tick;
      for (std::size_t index = 0; index < clients_.size(); ++index) dawdle(index);
    }
    std::array<epoll_event, 1024> events{};
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 5);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) receive(event.data.u64);
  }
}

void Crowd::connect(std::size_t index) {
  Client& client = clients_[index];
  client = {.manner = client.manner};
  client.socket = Descriptor(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "a socket (see ulimit -Hn)"));
  const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}, {}};
  checked(::connect(client.socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  if (client.manner == Manner::never_reads) return;
  epoll_event event{.events = EPOLLIN, .data = {.u64 = index}};
  checked(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, client.socket.get(), &event), "epoll_ctl");
}

void Crowd::offer_commits() {
  while (!idle_.empty() && results_.offered < overload_ * results_.accepted.size() + allowance_) {
    Client& client = clients_[idle_.front()];
    idle_.pop_front();
    client.awaited = ++results_.offered;
    const std::string body = numbered_commit(client.awaited) + std::string(padding_bytes, ' ');
    send_some(client.socket, post_header(body.size()) + body);  // A failure shows as the connection's end.
  }
}

void Crowd::receive(std::size_t index) {
  Client& client = clients_[index];
  std::array<char, 4 * kib> buffer;
  const ssize_t count = recv(client.socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return;
  if (count > 0) {
    if (client.manner != Manner::prompt) return;
    client.input.append(buffer.data(), count);
    return take_reply(index);
  }
  if (client.manner != Manner::prompt) ++results_.slow_clients_cut_off;
  if (client.awaited != 0) {
    ++results_.unanswered;
    idle_.push_back(index);
  }
  connect(index);
}

void Crowd::take_reply(std::size_t index) {
  constexpr std::string_view length_field = "\r\ncontent-length: ";
  Client& client = clients_[index];
  const std::size_t head_end = client.input.find("\r\n\r\n");
  if (head_end == std::string::npos) return;
  const std::string head = ascii_lower(client.input.substr(0, head_end));
  const std::size_t length = std::stoul(head.substr(head.find(length_field) + length_field.size()));
  if (client.input.size() < head_end + 4 + length) return;

  const std::size_t number = std::exchange(client.awaited, 0);
  if (head.starts_with("http/1.1 200 ")) {
    results_.accepted.push_back(number);
  } else if (head.starts_with("http/1.1 503 ") && contains(head, "\r\nretry-after: ")) {
    if (number != 0) results_.refused.push_back(number);  // A connection past the cap is refused unasked.
  } else {
    results_.other_replies.push_back(client.input);
  }
  client.input.clear();
  if (number != 0) idle_.push_back(index);
  if (contains(head, "\r\nconnection: close")) connect(index);
}

void Crowd::dawdle(std::size_t index) {
  Client& client = clients_[index];
  const bool begins = !std::exchange(client.has_begun, true);
  switch (client.manner) {
    case Manner::prompt:
    case Manner::silent: break;
    case Manner::trickles_header:
      send_some(client.socket, begins ? "POST /v1/commits HTTP/1.1\r\nX-Slow: " : "z");
      break;
    case Manner::trickles_body: send_some(client.socket, begins ? post_header(mib) : " "); break;
    case Manner::stalls_in_large_body:
      if (begins) send_some(client.socket, post_header(8 * mib) + std::string(256 * kib, ' '));
      break;
    case Manner::never_reads:
      if (!send_some(client.socket, "GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")) {
        ++results_.slow_clients_cut_off;
        connect(index);
      }
      break;
  }
}

}  // namespace tablecue::testing
