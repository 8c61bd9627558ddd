#include "peer.h"

#include <array>
#include <csignal>
#include <stdexcept>

#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/check.h"
#include "tests/support/support.h"

namespace tablecue::testing {

Peer::Peer(std::uint16_t port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)), ssl_(nullptr, SSL_free) {
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes without MSG_NOSIGNAL.
  const timeval patience{.tv_sec = 60, .tv_usec = 0};
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  TC_CHECK(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
}

Peer::~Peer() { close(socket_); }

std::string Peer::shake_hands(int version) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_set_security_level(context.get(), 0);  // So that it is the server which refuses an old version.
  SSL_CTX_set_min_proto_version(context.get(), version);
  SSL_CTX_set_max_proto_version(context.get(), version);
  ssl_.reset(SSL_new(context.get()));
  SSL_set_fd(ssl_.get(), socket_);
  ERR_clear_error();
  if (SSL_connect(ssl_.get()) == 1) return "";
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  return reason != nullptr ? reason : "the connection ended";
}

void Peer::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ssl_ ? SSL_write(ssl_.get(), bytes.data(), static_cast<int>(bytes.size()))
                              : write(socket_, bytes.data(), bytes.size());
    if (sent <= 0) throw std::runtime_error("the server takes no more");
    bytes.remove_prefix(sent);
  }
}

bool Peer::receive_more(std::string& text) {
  std::array<char, 16'384> piece{};
  errno = 0;
  const ssize_t size =
      ssl_ ? SSL_read(ssl_.get(), piece.data(), piece.size()) : read(socket_, piece.data(), piece.size());
  if (size < 0 && errno == EAGAIN) throw std::runtime_error("the server is silent after: " + text);
  if (size > 0) text.append(piece.data(), size);
  return size > 0;
}

std::string Peer::receive_until(std::string_view mark) {
  std::string text;
  for (bool is_open = true; is_open && !contains(text, mark);) is_open = receive_more(text);
  return text;
}

std::string Peer::receive_all() {
  std::string text;
  for (bool is_open = true; is_open;) is_open = receive_more(text);
  return text;
}

}  // namespace tablecue::testing
