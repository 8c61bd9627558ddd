#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct ssl_st;

namespace tablecue::testing {

// One connection to a loopback port, which can send any bytes. It throws after a minute of silence.
class Peer {
 public:
  explicit Peer(std::uint16_t port);
  ~Peer();
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;

  // Offers only this version, such as TLS1_2_VERSION, and trusts any certificate. Returns OpenSSL's reason if the
  // handshake fails, and is empty otherwise.
  std::string shake_hands(int version);

  void send(std::string_view bytes);

  // All that arrives until it holds `mark`, or until the connection ends.
  std::string receive_until(std::string_view mark);
  std::string receive_all();

 private:
  bool receive_more(std::string& text);

  int socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

}  // namespace tablecue::testing
