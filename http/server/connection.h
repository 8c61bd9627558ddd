#pragma once

// Private to the server, since it brings in Asio. All of it runs on the server's thread.

#include <chrono>
#include <memory>

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "http/server/budget.h"
#include "http/server/error_counts.h"
#include "http/server/request_reader.h"
#include "http/server/response_queue.h"
#include "http/server/tls.h"
#include "rules/definition/spec.h"

namespace tablecue {

// A concrete executor spares each operation the copies of a type-erased one.
using IoExecutor = boost::asio::io_context::executor_type;
using TcpSocket = boost::asio::basic_stream_socket<boost::asio::ip::tcp, IoExecutor>;
using SteadyClock = std::chrono::steady_clock;
using SteadyTimer = boost::asio::basic_waitable_timer<SteadyClock, boost::asio::wait_traits<SteadyClock>, IoExecutor>;

// What the connections of one server share.
struct ConnectionContext {
  Limits limits;
  Handler handler;
  Authorizer authorizer;
  Budget budget;
  std::shared_ptr<ResponseQueue> responses{};
  std::function<void(Connection&)> on_closed{};
  bool stopping{};
  ErrorCounts errors{};
  std::vector<std::shared_ptr<Connection>> arrived{};  // Their requests are whole, and have yet to be handled.
};

// Serves one client's requests, one at a time and so in order.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  enum class Admission {
    serve,
    refuse_request,  // Past the cap. The 503 waits briefly for the request: some clients drop one that comes first.
    refuse_at_once,  // So far past it that the descriptor is needed back.
  };

  // `tls` is null for plain HTTP.
  Connection(TcpSocket socket, std::unique_ptr<TlsSession> tls, ConnectionContext& context, Admission admission);

  Admission admission() const { return admission_; }

  void start();

  // The response to the request that is being handled.
  void deliver(const Response& response);

  // For when the server is stopping. A request that is being handled is still answered.
  void wind_down();

  bool awaits_response() const { return state_ == State::handling; }

  // At once. While a request is being handled, only after the response queue is closed.
  void close();

 private:
  // What is interim, a "100 Continue" or a part of the TLS handshake, is followed by more receiving.
  enum class State { receiving, sending_interim, handling, replying, lingering, closed };

  void read();
  void on_read(boost::system::error_code error, std::size_t size);
  void decrypt(std::size_t size);
  void on_end_of_input();
  void parse();
  void dispatch();
  void handle();
  void refuse_and_close(const Response& response);
  void reply(const Response& response);
  void send();
  void write();
  void on_written();
  void await_request();
  void linger();
  bool has_unread_bytes();
  void expire_after(Duration wait);
  void arm_timer();
  void on_deadline();

  TcpSocket socket_;
  std::unique_ptr<TlsSession> tls_;
  SteadyTimer timer_;
  ConnectionContext& context_;
  Admission admission_;
  Charge charge_;
  RequestReader reader_;
  State state_{State::receiving};
  ReplyForm form_;

  std::vector<char> input_;  // Its first `unparsed_` bytes wait for the reader; reads fill the rest.
  std::size_t unparsed_{};
  bool input_was_filled_{};
  std::string output_;
  bool reading_{};
  bool request_clock_runs_{};
  bool client_may_be_sending_{};

  SteadyClock::time_point deadline_;
  SteadyClock::time_point linger_limit_;
  bool timer_armed_{};
};

}  // namespace tablecue
