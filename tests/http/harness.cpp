#include "harness.h"

#include <array>
#include <system_error>
#include <utility>

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/check.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

}  // namespace

TestServer::TestServer(const Limits& limits)
    : server_({.port = 0}, limits,
              [this](Request request, Respond respond) { handle(std::move(request), std::move(respond)); }),
      thread_([this] { server_.run(); }) {}

TestServer::~TestServer() {
  release();
  stop();
  if (thread_.joinable()) join();
}

void TestServer::handle(Request request, Respond respond) {
  const std::scoped_lock lock(mutex_);
  last_ = std::move(request);
  const std::string route = last_.path.empty() ? "" : last_.path[0];
  if (route == "refuse") throw Refusal(static_cast<Refusal::Kind>(std::stoi(last_.body)), "no \"\xff\"");
  if (route == "fail") throw std::logic_error("a secret");
  if (route == "hold") {
    held_.push_back(std::move(respond));
  } else if (route != "drop") {
    respond({.body = last_.body, .headers = {{"X-Route", route}}});
  }
}

Request TestServer::last_request() {
  const std::scoped_lock lock(mutex_);
  return last_;
}

void TestServer::wait_for_held(std::size_t count) {
  wait_until("the handler holds the requests", [&] {
    const std::scoped_lock lock(mutex_);
    return held_.size() == count;
  });
}

void TestServer::release() {
  const std::scoped_lock lock(mutex_);
  for (const Respond& respond : std::exchange(held_, {})) respond({.body = "released"});
}

RawClient::RawClient() : socket_(checked(::socket(AF_INET, SOCK_STREAM, 0), "socket")) {
  const timeval patience{.tv_sec = 60, .tv_usec = 0};
  const int on = 1;
  checked(setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), "setsockopt");
  checked(setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience), "setsockopt");
  checked(setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
}

RawClient::~RawClient() { ::close(socket_); }

void RawClient::connect(const TestServer& server) const {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(server.port());
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  checked(::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
}

void RawClient::send(std::string_view bytes) const {
  while (!bytes.empty())
    bytes.remove_prefix(checked(::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL), "send"));
}

void RawClient::half_close() const { checked(shutdown(socket_, SHUT_WR), "shutdown"); }

bool RawClient::read_more() {
  std::array<char, 65536> piece;
  const auto size = checked(recv(socket_, piece.data(), piece.size(), 0), "recv");
  input_.append(piece.data(), size);
  return size > 0;
}

Reply RawClient::receive(bool with_body) {
  while (!contains(input_, "\r\n\r\n")) {
    if (!read_more()) return {};
  }
  const std::string head = input_.substr(0, input_.find("\r\n\r\n") + 4);
  constexpr std::string_view label = "Content-Length: ";
  const std::size_t length =
      with_body && contains(head, label) ? std::stoul(head.substr(head.find(label) + label.size())) : 0;
  while (input_.size() < head.size() + length) {
    if (!read_more()) return {};
  }
  Reply reply{static_cast<unsigned>(std::stoul(head.substr(head.find(' ')))), head, input_.substr(head.size(), length)};
  input_.erase(0, head.size() + length);
  return reply;
}

Reply RawClient::ask(std::string_view bytes) {
  send(bytes);
  return receive();
}

std::string post_header(std::string_view target, std::size_t length, std::string_view headers) {
  return fmt::format("POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n{}\r\n", target, length, headers);
}

std::string post(std::string_view target, std::string_view body, std::string_view headers) {
  return post_header(target, body.size(), headers).append(body);
}

std::string gzip(std::string_view plain) {
  z_stream stream{};
  TC_CHECK(deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  TC_CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace tablecue::testing
