#pragma once

// TLS 1.2 and 1.3 for the server, as a filter of bytes. It does no network I/O.

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "rules/definition/spec.h"

struct ssl_ctx_st;
struct ssl_st;

namespace tablecue {

// A certificate chain with its key, as the files were when it was made.
class TlsIdentity {
 public:
  // Throws a std::runtime_error that names the file and the cause.
  explicit TlsIdentity(const TlsSpec& files);

  bool has_expired() const;

 private:
  friend class TlsSession;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

// The server's side of one connection. It may outlive its identity.
class TlsSession {
 public:
  enum class State { fresh, shaking_hands, established, closed_by_client, failed };

  explicit TlsSession(const TlsIdentity& identity);

  State state() const { return state_; }

  // Takes in the first `received` bytes of `buffer`, which came from the client, and overwrites the buffer with as
  // much plain text as there is and fits. Returns its size.
  std::size_t decrypt(std::span<char> buffer, std::size_t received);

  // Whether `decrypt` has more to give with no new bytes.
  bool has_input() const;

  // False if nothing can be sent, as before the end of the handshake. `is_last` adds the closing alert.
  bool encrypt(std::string& text, bool is_last);

  // What TLS itself has to say to the client. `encrypt` puts it before its text.
  bool has_output() const;
  void take_output(std::string& output);

 private:
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  State state_{State::fresh};
};

}  // namespace tablecue
