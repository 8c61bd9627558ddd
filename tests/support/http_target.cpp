#include "tests/support/http_target.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/check.h"
#include "base/text.h"

namespace tablecue::testing {
namespace {

// Takes one whole request off the front, if there is one.
std::optional<ReceivedRequest> take_request(std::string& input) {
  const auto head_end = input.find("\r\n\r\n");
  if (head_end == std::string::npos) return std::nullopt;
  ReceivedRequest request;
  std::istringstream head(input.substr(0, head_end));
  std::string line;
  std::getline(head >> request.method >> request.target, line);
  while (std::getline(head, line)) {
    const auto colon = line.find(':');
    std::string& value = request.headers[ascii_lower(line.substr(0, colon))];
    value.append(value.empty() ? "" : ", ").append(trimmed(std::string_view(line).substr(colon + 1)));
  }
  const std::size_t length = std::stoul("0" + request.header("content-length"));
  if (input.size() < head_end + 4 + length) return std::nullopt;
  request.body = input.substr(head_end + 4, length);
  input.erase(0, head_end + 4 + length);
  return request;
}

void carry_out(const TargetReply& reply, int socket) {
  if (reply.action == TargetReply::Action::drop) shutdown(socket, SHUT_RDWR);
  if (reply.action != TargetReply::Action::answer) return;
  std::string text = fmt::format("HTTP/1.1 {} Test\r\nContent-Length: {}\r\n", reply.status, reply.body.size());
  for (const auto& [name, value] : reply.headers) text += fmt::format("{}: {}\r\n", name, value);
  text.append("\r\n").append(reply.body);
  send(socket, text.data(), text.size(), MSG_NOSIGNAL);
}

}  // namespace

std::string ReceivedRequest::header(const std::string& lower_name) const {
  const auto found = headers.find(lower_name);
  return found == headers.end() ? "" : found->second;
}

class HttpTargetServer::Server {
 public:
  explicit Server(Responder responder)
      : responder_(std::move(responder)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
    address_.sin_family = AF_INET;
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* address = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    TC_CHECK(bind(listener_, address, size) == 0 && listen(listener_, SOMAXCONN) == 0);
    TC_CHECK(getsockname(listener_, address, &size) == 0);
    thread_ = std::thread([this] {
      while (!stopping_) serve();
    });
  }

  ~Server() {
    stopping_ = true;
    shutdown(listener_, SHUT_RDWR);  // Wakes the thread.
    thread_.join();
    close(listener_);
    for (const auto& [socket, connection] : connections_) close(socket);
  }

 private:
  friend HttpTargetServer;

  struct Connection {
    std::string input{};
    bool held{};
  };

  void serve() {
    std::vector<pollfd> watched{{listener_, POLLIN, 0}};
    for (const auto& [socket, connection] : connections_) watched.push_back({socket, POLLIN, 0});
    poll(watched.data(), watched.size(), -1);
    const std::lock_guard lock(mutex_);
    for (const pollfd& entry : watched) {
      if (entry.revents != 0 && entry.fd != listener_) receive(entry.fd);
    }
    for (int socket = 0; (socket = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) connections_[socket];
  }

  void receive(int socket) {
    std::array<char, 65536> buffer;
    const ssize_t count = read(socket, buffer.data(), buffer.size());
    if (count <= 0) {
      close(socket);
      connections_.erase(socket);
      return;
    }
    Connection& connection = connections_.at(socket);
    connection.input.append(buffer.data(), count);
    while (auto request = take_request(connection.input)) {
      request->index = requests_.size();
      request->received_at = std::chrono::steady_clock::now();
      requests_.push_back(*request);
      const TargetReply reply = responder_(*request);
      connection.held = reply.action == TargetReply::Action::hold;
      carry_out(reply, socket);
    }
  }

  Responder responder_;
  int listener_;
  sockaddr_in address_{};
  std::recursive_mutex mutex_;  // The responder may call the server.
  std::map<int, Connection> connections_;
  std::vector<ReceivedRequest> requests_;
  std::atomic<bool> stopping_;
  std::thread thread_;
};

HttpTargetServer::HttpTargetServer(Responder responder) : server_(std::make_unique<Server>(std::move(responder))) {}

HttpTargetServer::~HttpTargetServer() = default;

std::string HttpTargetServer::url(std::string_view path) const {
  return fmt::format("http://127.0.0.1:{}{}", ntohs(server_->address_.sin_port), path);
}

std::vector<ReceivedRequest> HttpTargetServer::requests() const {
  const std::lock_guard lock(server_->mutex_);
  return server_->requests_;
}

std::size_t HttpTargetServer::request_count() const {
  const std::lock_guard lock(server_->mutex_);
  return server_->requests_.size();
}

std::size_t HttpTargetServer::held_count() const {
  const std::lock_guard lock(server_->mutex_);
  return std::ranges::count_if(server_->connections_, [](const auto& entry) { return entry.second.held; });
}

void HttpTargetServer::answer_held(const TargetReply& reply) {
  const std::lock_guard lock(server_->mutex_);
  for (auto& [socket, connection] : server_->connections_) {
    if (std::exchange(connection.held, false)) carry_out(reply, socket);
  }
}

}  // namespace tablecue::testing
