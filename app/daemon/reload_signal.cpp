#include "app/daemon/reload_signal.h"

#include <csignal>
#include <optional>

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "base/refusal.h"

namespace tablecue {
namespace {

using LocalSockets = boost::asio::local::stream_protocol;

// The first byte of an answer.
constexpr char reload_done = '+';
constexpr char reload_refused = '-';

constexpr int reload_start_seconds = 60;
constexpr std::size_t max_reload_answer_bytes = std::size_t{64} << 10;  // A socket's buffer takes it at once.

LocalSockets::endpoint reload_endpoint(pid_t daemon) { return {fmt::format("{}tablecue-reload-{}", '\0', daemon)}; }

// Anyone may use an abstract name, so each side checks the other.
std::optional<ucred> peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? std::optional(peer) : std::nullopt;
}

void signal_daemon(pid_t daemon, int signal) {
  if (kill(daemon, signal) != 0)
    throw std::system_error(errno, std::generic_category(), fmt::format("process {} cannot be signalled", daemon));
}

LocalSockets::socket accept_daemon(LocalSockets::acceptor& acceptor, pid_t daemon) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(reload_start_seconds);
  while (std::chrono::steady_clock::now() < deadline) {
    signal_daemon(daemon, 0);
    pollfd listening{.fd = acceptor.native_handle(), .events = POLLIN, .revents = 0};
    if (poll(&listening, 1, 100) <= 0) continue;
    LocalSockets::socket socket = acceptor.accept();
    if (const auto peer = peer_of(socket.native_handle()); peer && peer->pid == daemon) return socket;
  }
  throw std::runtime_error(
      fmt::format("process {} has not begun to reload in {} seconds. See its log", daemon, reload_start_seconds));
}

}  // namespace

// Not with Asio, whose sockets a command could inherit, and whose connect would wait for a listener that is stuck.
void answer_reload_signal(const std::function<std::string()>& reload) {
  const int descriptor = ::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const LocalSockets::endpoint endpoint = reload_endpoint(getpid());
  const auto peer = ::connect(descriptor, endpoint.data(), endpoint.size()) == 0 ? peer_of(descriptor) : std::nullopt;
  const bool is_awaited = peer && (peer->uid == 0 || peer->uid == geteuid());
  std::string answer;
  try {
    answer = reload_done + reload();
  } catch (const Refusal& refusal) {
    spdlog::error("{}", refusal.what());
    answer = reload_refused + std::string(refusal.what());
  }
  if (is_awaited) ::send(descriptor, answer.data(), std::min(answer.size(), max_reload_answer_bytes), MSG_NOSIGNAL);
  if (descriptor >= 0) close(descriptor);
}

std::string reload_by_signal(pid_t daemon) {
  boost::asio::io_context io;
  LocalSockets::acceptor acceptor(io, LocalSockets());
  boost::system::error_code error;
  if (!acceptor.bind(reload_endpoint(daemon), error)) acceptor.listen();
  signal_daemon(daemon, SIGHUP);
  if (error) throw std::runtime_error("the signal is sent, but another process waits for the answer. See the log");
  LocalSockets::socket socket = accept_daemon(acceptor, daemon);
  std::string answer;
  boost::asio::read(socket, boost::asio::dynamic_buffer(answer), error);
  if (answer.empty()) throw std::runtime_error("the daemon stopped before it had reloaded");
  if (answer.front() != reload_done) throw std::runtime_error(answer.substr(1));
  return answer.substr(1);
}

}  // namespace tablecue
