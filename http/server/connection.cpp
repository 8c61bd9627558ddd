#include "http/server/connection.h"

#include <algorithm>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <spdlog/spdlog.h>

#include "base/check.h"
#include "base/text.h"
#include "http/server/reply_text.h"

namespace tablecue {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// The input buffer doubles while reads fill it. Between requests, a buffer that has outgrown the kept size is freed.
constexpr std::size_t first_buffer_bytes = std::size_t{2} << 10;
constexpr std::size_t max_kept_buffer_bytes = std::size_t{16} << 10;
constexpr std::size_t max_buffer_bytes = std::size_t{64} << 10;
static_assert(max_buffer_bytes > max_header_bytes, "what the reader leaves unparsed must leave room to read");

// How long a refused client may stay silent before its connection is closed.
constexpr Duration refusal_patience = std::chrono::seconds(2);

constexpr SteadyClock::time_point never = SteadyClock::time_point::max();

// The steady clock counts nanoseconds, which a timeout of centuries would overflow.
SteadyClock::time_point time_after(Duration wait) {
  return wait == Duration::zero() || wait > std::chrono::years(100) ? never : SteadyClock::now() + wait;
}

Response too_many_connections() { return error_response(503, "the server has too many connections. Send this again."); }

bool is_over(const TlsSession& tls) {
  return tls.state() == TlsSession::State::closed_by_client || tls.state() == TlsSession::State::failed;
}

// Call it inside a catch block.
Response response_to_exception() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return error_response(refusal);
  } catch (const Denial& denial) {
    return denial.response();
  } catch (const ProtocolError& error) {
    return error_response(error.status(), error.what());
  } catch (const std::exception& error) {
    spdlog::error("a request failed: {}", quote(error.what()));
  } catch (...) {
    spdlog::error("a request failed with an exception of unknown type");
  }
  return error_response(500, "the server failed on this request. Its log has the cause.");
}

}  // namespace

Connection::Connection(TcpSocket socket, std::unique_ptr<TlsSession> tls, ConnectionContext& context,
                       Admission admission)
    : socket_(std::move(socket)),
      tls_(std::move(tls)),
      timer_(socket_.get_executor()),
      context_(context),
      admission_(admission),
      charge_(context.budget),
      reader_(charge_, context.authorizer, tls_ != nullptr),
      input_(first_buffer_bytes) {}

void Connection::start() {
  error_code error;
  socket_.non_blocking(true, error);
  if (!error) socket_.set_option(asio::ip::tcp::no_delay(true), error);
  if (error) return close();
  if (admission_ == Admission::refuse_at_once) {
    socket_.read_some(asio::buffer(input_), error);  // Closing on unread bytes would reset the connection.
    refuse_and_close(too_many_connections());
    return close();
  }
  // One deadline covers the whole handshake.
  const Limits& limits = context_.limits;
  const Duration patience = tls_ ? std::min(limits.request_timeout, limits.idle_timeout) : limits.idle_timeout;
  expire_after(admission_ == Admission::serve ? patience : refusal_patience);
  read();
}

void Connection::deliver(const Response& response) {
  TC_CHECK(state_ == State::handling);
  const auto self = shared_from_this();  // Closing takes this connection off the server's list.
  charge_.release();
  if (context_.stopping && !has_unread_bytes()) form_.keep_alive = false;
  reply(response);
}

void Connection::wind_down() {
  if (state_ != State::receiving) return;
  if (!reader_.started() && !has_unread_bytes()) return close();
  refuse_and_close(error_response(503, "the server is shutting down. Send this again."));
}

void Connection::read() {
  if (reading_) return;
  if (tls_ && tls_->has_output()) {
    state_ = State::sending_interim;
    tls_->take_output(output_);
    return write();
  }
  reading_ = true;
  if (std::exchange(input_was_filled_, false)) input_.resize(std::min(2 * input_.size(), max_buffer_bytes));
  if (tls_ && (tls_->has_input() || is_over(*tls_))) {
    return asio::post(socket_.get_executor(), [self = shared_from_this()] { self->on_read({}, 0); });
  }
  socket_.async_read_some(
      asio::buffer(input_) + unparsed_,
      [self = shared_from_this()](error_code error, std::size_t size) { self->on_read(error, size); });
}

void Connection::on_read(error_code error, std::size_t size) {
  reading_ = false;
  input_was_filled_ = unparsed_ + size == input_.size();
  if (state_ == State::lingering) return error ? close() : linger();
  if (state_ != State::receiving) return;  // The request was refused while this read waited.
  if (error == asio::error::eof) return on_end_of_input();
  if (error) return close();
  if (tls_) return decrypt(size);
  unparsed_ += size;
  parse();
}

void Connection::decrypt(std::size_t size) {
  const TlsSession::State before = tls_->state();
  // HTTP starts with a capital letter, and TLS never does.
  if (before == TlsSession::State::fresh && input_.front() >= 'A' && input_.front() <= 'Z') {
    tls_.reset();
    return refuse_and_close(error_response(400, "this port speaks HTTPS. Write https:// in the address."));
  }
  const std::size_t plain_size = tls_->decrypt(std::span(input_).subspan(unparsed_), size);
  if (tls_->state() == TlsSession::State::failed) {
    tls_->take_output(output_);  // The alert tells the client why.
    error_code ignored;
    socket_.write_some(asio::buffer(output_), ignored);
    return close();
  }
  if (plain_size == 0 && is_over(*tls_)) return on_end_of_input();
  const bool has_shaken_hands = tls_->state() == TlsSession::State::established && before != tls_->state();
  if (has_shaken_hands && admission_ == Admission::serve) expire_after(context_.limits.idle_timeout);
  unparsed_ += plain_size;
  if (unparsed_ == input_.size()) input_was_filled_ = true;
  parse();
}

void Connection::on_end_of_input() {
  if (reader_.started()) refuse_and_close(error_response(400, "the connection ended in the middle of the request"));
  close();
}

void Connection::parse() {
  try {
    const std::size_t used = reader_.put({input_.data(), unparsed_});
    unparsed_ -= used;
    if (used > 0) std::copy_n(input_.data() + used, unparsed_, input_.data());
  } catch (...) {
    return refuse_and_close(response_to_exception());
  }
  if (admission_ != Admission::serve) return reader_.has_header() ? refuse_and_close(too_many_connections()) : read();
  if (reader_.whole()) return dispatch();
  // One deadline covers the whole request, so that a trickle cannot hold the connection.
  if (reader_.started() && !std::exchange(request_clock_runs_, true)) expire_after(context_.limits.request_timeout);
  if (!reader_.take_continue()) return read();
  state_ = State::sending_interim;
  output_ = "HTTP/1.1 100 Continue\r\n\r\n";
  send();
}

// Requests that arrive together are handled together, once all are read. The threads behind the handler then wake once
// for the lot.
void Connection::dispatch() {
  state_ = State::handling;
  deadline_ = never;
  context_.arrived.push_back(shared_from_this());
  if (context_.arrived.size() > 1) return;
  asio::post(socket_.get_executor(), [&arrived = context_.arrived] {
    for (const auto& connection : arrived) connection->handle();
    arrived.clear();
  });
}

// Every response takes the way through the response queue, so that pipelined requests neither recurse nor hog the
// thread.
void Connection::handle() {
  form_ = reader_.reply_form();
  const auto pending = std::make_shared<PendingResponse>(context_.responses, this);
  try {
    context_.handler(reader_.take(), [pending](Response response) { pending->give(std::move(response)); });
  } catch (...) {
    pending->give(response_to_exception());
  }
  reader_.reset();
}

void Connection::refuse_and_close(const Response& response) {
  form_ = reader_.reply_form();
  form_.keep_alive = false;
  client_may_be_sending_ = true;
  reader_.reset();
  charge_.release();
  reply(response);
}

void Connection::reply(const Response& response) {
  state_ = State::replying;
  context_.errors.note(response.status);
  append_reply(output_, response, form_);
  send();
}

void Connection::send() {
  if (tls_ && !tls_->encrypt(output_, state_ == State::replying && !form_.keep_alive)) return close();
  write();
}

// Nearly every reply fits the socket's buffer, and then needs neither a completion handler nor a deadline.
void Connection::write() {
  error_code error;
  const std::size_t written = socket_.write_some(asio::buffer(output_), error);
  if (error && error != asio::error::would_block) return close();
  if (written == output_.size()) return on_written();
  if (state_ == State::replying) expire_after(context_.limits.request_timeout);
  asio::async_write(socket_, asio::buffer(output_) + written,
                    [self = shared_from_this()](error_code failure, std::size_t) {
                      if (failure || self->state_ == State::closed) return self->close();
                      self->on_written();
                    });
}

void Connection::on_written() {
  output_.clear();
  if (output_.capacity() > first_buffer_bytes) output_.shrink_to_fit();
  if (state_ == State::sending_interim) {
    state_ = State::receiving;
    return context_.stopping ? wind_down() : read();
  }
  if (form_.keep_alive) return await_request();
  if (!client_may_be_sending_ && !has_unread_bytes()) return close();

  error_code ignored;
  socket_.shutdown(TcpSocket::shutdown_send, ignored);
  tls_.reset();  // What is thrown away needs no decrypting.
  state_ = State::lingering;
  linger_limit_ = time_after(context_.limits.request_timeout);
  linger();
}

void Connection::await_request() {
  state_ = State::receiving;
  request_clock_runs_ = false;
  if (context_.stopping) return wind_down();
  expire_after(context_.limits.idle_timeout);
  if (unparsed_ > 0) return parse();
  input_was_filled_ = false;
  if (input_.size() > max_kept_buffer_bytes) input_ = std::vector<char>(first_buffer_bytes);
  read();
}

// Closing on unread bytes resets the connection, which can destroy the reply before the client has read it. So what
// the client still sends is read and thrown away.
void Connection::linger() {
  unparsed_ = 0;
  deadline_ = std::min(time_after(refusal_patience), linger_limit_);
  arm_timer();
  read();
}

void Connection::close() {
  if (std::exchange(state_, State::closed) == State::closed) return;
  error_code ignored;
  socket_.close(ignored);
  timer_.cancel();
  reader_.reset();
  charge_.release();
  context_.on_closed(*this);
}

bool Connection::has_unread_bytes() {
  error_code ignored;
  return unparsed_ > 0 || (tls_ && tls_->has_input()) || socket_.available(ignored) > 0;
}

void Connection::expire_after(Duration wait) {
  deadline_ = time_after(wait);
  arm_timer();
}

// A deadline that moves later leaves the timer alone: it fires early, once, and is set again.
void Connection::arm_timer() {
  if (deadline_ == never || (timer_armed_ && timer_.expiry() <= deadline_)) return;
  timer_armed_ = true;
  timer_.expires_at(deadline_);
  timer_.async_wait([self = shared_from_this()](error_code cancelled) {
    if (cancelled || self->state_ == State::closed) return;
    self->timer_armed_ = false;
    if (SteadyClock::now() < self->deadline_) return self->arm_timer();
    self->on_deadline();
  });
}

void Connection::on_deadline() {
  if (state_ != State::receiving) return close();
  if (admission_ != Admission::serve) return refuse_and_close(too_many_connections());
  if (!reader_.started()) return close();
  refuse_and_close(error_response(
      408, fmt::format("the request did not arrive within {}", format_duration(context_.limits.request_timeout))));
}

}  // namespace tablecue
