#include "http/server/server.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "http/server/connection.h"

namespace tablecue {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// Left to the rest of the daemon, unless that is more than half of them.
constexpr std::size_t reserved_descriptors = 2500;
// Connections past the cap that may wait for their 503. Further ones get it at once.
constexpr std::size_t max_waiting_for_refusal = 256;
constexpr Duration accept_pause = std::chrono::milliseconds(100);
constexpr Duration max_drain = std::chrono::seconds(10);
constexpr Duration max_drain_after_giving_up = std::chrono::milliseconds(200);

struct ConnectionCaps {
  std::size_t served{};
  std::size_t refused{};
};

ConnectionCaps connection_caps(const Limits& limits) {
  rlimit descriptors{};
  if (getrlimit(RLIMIT_NOFILE, &descriptors) != 0) throw std::system_error(errno, std::generic_category(), "getrlimit");
  const std::size_t room = descriptors.rlim_cur - std::min<std::size_t>(reserved_descriptors, descriptors.rlim_cur / 2);
  const std::size_t refused = std::min(max_waiting_for_refusal, room / 8);
  const std::size_t served = std::min(limits.max_connections, room - refused);
  if (served < limits.max_connections) {
    spdlog::info("the limit of {} open files caps connections at {}", descriptors.rlim_cur, served);
  }
  return {served, refused};
}

}  // namespace

class Server::Listener {
 public:
  Listener(const ListenAddress& address, const Limits& limits, Handler handler, Authorizer authorizer,
           std::optional<int> socket)
      : context_{.limits = limits,
                 .handler = std::move(handler),
                 .authorizer = std::move(authorizer),
                 .budget = Budget(limits.max_bytes_in_flight)},
        caps_(connection_caps(limits)) {
    context_.responses = std::make_shared<ResponseQueue>([this] { asio::post(io_, [this] { deliver_responses(); }); });
    context_.on_closed = [this](Connection& connection) { forget(connection); };
    listen(address, socket);
  }

  ~Listener() { context_.responses->close(); }

  std::uint16_t port() const { return port_; }

  ErrorCounts::ByStatus errors() const { return context_.errors.by_status(); }

  void set_identity(std::shared_ptr<const TlsIdentity> identity) {
    const std::scoped_lock lock(identity_mutex_);
    identity_ = std::move(identity);
  }

  void run() {
    const auto work = asio::make_work_guard(io_);
    accept();
    io_.run();
    context_.responses->close();
    context_.arrived.clear();
    for (const auto& [address, connection] : std::exchange(connections_, {})) connection->close();
  }

  void stop() {
    asio::post(io_, [this] { begin_drain(max_drain); });
  }

  void give_up(Response answer) {
    asio::post(io_, [this, answer = std::move(answer)] {
      if (context_.stopping) return;
      kept_socket_ = acceptor_.release();
      deliver_responses();
      context_.responses->close();
      context_.arrived.clear();
      begin_drain(max_drain_after_giving_up);
      const auto open = connections_;
      for (const auto& [address, connection] : open) {
        if (connection->awaits_response()) connection->deliver(answer);
      }
    });
  }

  int kept_socket() const { return kept_socket_; }

 private:
  void listen(const ListenAddress& address, std::optional<int> socket) {
    try {
      const tcp::endpoint endpoint(asio::ip::make_address(address.host), address.port);
      if (socket) {
        acceptor_.assign(endpoint.protocol(), *socket);
        const tcp::endpoint bound = acceptor_.local_endpoint();
        port_ = bound.port();
        if (bound.address() == endpoint.address() && (address.port == 0 || address.port == port_)) return;
        acceptor_.close();
      }
      acceptor_.open(endpoint.protocol());
      acceptor_.set_option(asio::socket_base::reuse_address(true));
      acceptor_.bind(endpoint);
      acceptor_.listen();
      port_ = acceptor_.local_endpoint().port();
    } catch (const boost::system::system_error& error) {
      const bool in_use = error.code() == asio::error::address_in_use;
      throw std::runtime_error(fmt::format("cannot listen on port {} of {}: {}{}", address.port, address.host,
                                           error.code().message(),
                                           in_use ? ". Stop what listens there, or choose another port." : ""));
    }
  }

  void accept() {
    acceptor_.async_accept([this](error_code error, TcpSocket socket) {
      if (context_.stopping) return;
      if (error) return pause_accepting(error);
      accept_is_failing_ = false;
      admit(std::move(socket));
      accept();
    });
  }

  // Without a free descriptor the connection stays queued, so an instant retry would spin.
  void pause_accepting(error_code error) {
    if (!std::exchange(accept_is_failing_, true)) {
      spdlog::warn("cannot accept connections, and will keep trying: {}", error.message());
    }
    timer_.expires_after(accept_pause);
    timer_.async_wait([this](error_code) {
      if (!context_.stopping) accept();
    });
  }

  std::unique_ptr<TlsSession> new_tls_session() {
    const std::scoped_lock lock(identity_mutex_);
    return identity_ ? std::make_unique<TlsSession>(*identity_) : nullptr;
  }

  void admit(TcpSocket socket) {
    using enum Connection::Admission;
    const bool may_wait = connections_.size() - served_ < caps_.refused;
    const auto admission = served_ < caps_.served ? serve : may_wait ? refuse_request : refuse_at_once;
    const auto connection = std::make_shared<Connection>(std::move(socket), new_tls_session(), context_, admission);
    connections_.emplace(connection.get(), connection);
    if (admission == serve) ++served_;
    connection->start();
  }

  void forget(Connection& connection) {
    if (connection.admission() == Connection::Admission::serve) --served_;
    connections_.erase(&connection);
    if (context_.stopping && connections_.empty()) io_.stop();
  }

  void deliver_responses() {
    context_.responses->take_all(deliverable_);
    for (const ResponseQueue::Item& item : deliverable_) item.to->deliver(item.response);
    deliverable_.clear();
  }

  void begin_drain(Duration longest) {
    if (std::exchange(context_.stopping, true)) return;
    error_code ignored;
    acceptor_.close(ignored);
    if (connections_.empty()) return io_.stop();

    const Duration timeout = context_.limits.request_timeout;
    timer_.expires_after(timeout == Duration::zero() ? longest : std::min(timeout, longest));
    timer_.async_wait([this](error_code) {
      spdlog::warn("closing {} connections that did not finish in time", connections_.size());
      io_.stop();
    });
    const auto open = connections_;  // Winding down removes some.
    for (const auto& [address, connection] : open) connection->wind_down();
  }

  ConnectionContext context_;  // Outlives io_, whose queued handlers hold connections.
  ConnectionCaps caps_;
  asio::io_context io_{1};
  asio::basic_socket_acceptor<tcp, IoExecutor> acceptor_{io_};
  SteadyTimer timer_{io_};  // Ends a pause in accepting, or the drain.
  std::unordered_map<Connection*, std::shared_ptr<Connection>> connections_;
  std::vector<ResponseQueue::Item> deliverable_;
  std::mutex identity_mutex_;
  std::shared_ptr<const TlsIdentity> identity_;
  std::size_t served_{};
  std::uint16_t port_{};
  int kept_socket_{-1};
  bool accept_is_failing_{};
};

Server::Server(const ListenAddress& address, const Limits& limits, Handler handler, Authorizer authorizer,
               std::shared_ptr<const TlsIdentity> identity, std::optional<int> socket)
    : listener_(std::make_unique<Listener>(address, limits, std::move(handler), std::move(authorizer), socket)) {
  set_identity(std::move(identity));
}

Server::~Server() = default;

std::uint16_t Server::port() const { return listener_->port(); }
ErrorCounts::ByStatus Server::errors() const { return listener_->errors(); }

void Server::set_identity(std::shared_ptr<const TlsIdentity> identity) { listener_->set_identity(std::move(identity)); }
void Server::run() { listener_->run(); }
void Server::stop() { listener_->stop(); }
void Server::give_up(Response answer) { listener_->give_up(std::move(answer)); }
int Server::kept_socket() const { return listener_->kept_socket(); }

}  // namespace tablecue
