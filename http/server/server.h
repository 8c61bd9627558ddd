#pragma once

#include <cstdint>
#include <memory>

#include "http/server/authorizer.h"
#include "http/server/error_counts.h"
#include "http/server/tls.h"
#include "rules/definition/spec.h"

namespace tablecue {

// The largest body, before and after gunzip. A larger one gets 413.
constexpr std::size_t max_body_bytes = std::size_t{16} << 20;

// An HTTP/1.1 server. Only requests that pass its authorizer reach its handler. With an identity it speaks TLS.
// A Respond may outlive the server, and then does nothing. One that is dropped without a call answers 500.
class Server {
 public:
  // Binds and listens, or throws a std::runtime_error that names the cause. The cap on connections follows the
  // process's descriptor limit as it stands at this moment. A `socket` that listens at that address is taken over.
  Server(const ListenAddress& address, const Limits& limits, Handler handler,
         Authorizer authorizer = admit_local_caller, std::shared_ptr<const TlsIdentity> identity = nullptr,
         std::optional<int> socket = {});
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  std::uint16_t port() const;

  // Also of requests that never reached the handler. Safe from any thread.
  ErrorCounts::ByStatus errors() const;

  // For the connections that are accepted from here on. Safe from any thread.
  void set_identity(std::shared_ptr<const TlsIdentity> identity);

  // Serves on the calling thread, and returns once a stop has drained. Call it once.
  void run();

  // Stops accepting, closes idle connections, answers what is in flight and gives 503 to what arrives meanwhile.
  // What is still open after ten seconds, or request_timeout if that is less, is closed. Safe from any thread, also
  // before run(), but not from a signal handler.
  void stop();

  // As `stop`, but what is in flight gets this answer at once, and the socket goes on listening for the next server.
  void give_up(Response answer);
  // That socket, once run() has returned.
  int kept_socket() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace tablecue
