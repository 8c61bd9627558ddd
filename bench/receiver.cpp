#include "bench/receiver.h"

#include <sys/socket.h>

#include "bench/sockets.h"

namespace tablecue::bench {

Receiver::Receiver(Poller& poller, std::uint16_t port) : poller_(poller), listener_(listen_on_loopback(port)) {
  poller_.watch(listener_.get(), [this] { accept_caller(); });
}

std::uint16_t Receiver::port() const { return port_of(listener_); }

Time Receiver::await_start() {
  for (const Time end = now() + std::chrono::minutes(1); deliveries_.empty(); poller_.turn(end)) {
    if (now() >= end) throw std::runtime_error("the job did not start within a minute");
  }
  return take().front().at;
}

void Receiver::accept_caller() {
  const int descriptor = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (descriptor < 0 && (errno == EAGAIN || errno == ECONNABORTED)) return;
  callers_[descriptor].socket = Descriptor(checked(descriptor, "cannot accept a job's connection"));
  poller_.watch(descriptor, [this, descriptor] { read_from(descriptor); });
  read_from(descriptor);
}

void Receiver::read_from(int descriptor) {
  Caller& caller = callers_.at(descriptor);
  if (!receive(caller.socket, caller.request)) {
    callers_.erase(descriptor);
    return;
  }
  const auto request = whole_message(caller.request);
  if (!request) return;
  const std::string began(request->header("began-at-nanos"));
  deliveries_.push_back(
      {std::string(request->body), began.empty() ? now() : Time(std::chrono::nanoseconds(std::stoll(began)))});
  caller.request.clear();
  constexpr std::string_view reply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
  send(descriptor, reply.data(), reply.size(), MSG_NOSIGNAL);
}

}  // namespace tablecue::bench
