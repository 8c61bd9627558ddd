#pragma once

// Turns the bytes of a connection into requests. It does no I/O.

#include <memory>
#include <stdexcept>
#include <string_view>

#include "http/server/authorizer.h"
#include "http/server/budget.h"

namespace tablecue {

// A request past either gets 431. The bytes also bound a chunk's header and the trailer, with 400.
constexpr std::size_t max_header_bytes = std::size_t{16} << 10;
constexpr std::size_t max_header_fields = 100;

// A fault of the transport, with a status that no Refusal has.
class ProtocolError : public std::runtime_error {
 public:
  ProtocolError(unsigned status, const std::string& message) : std::runtime_error(message), status_(status) {}

  unsigned status() const { return status_; }

 private:
  unsigned status_;
};

// What a request asks of the form of its reply.
struct ReplyForm {
  bool head_only{};
  bool http_1_0{};
  bool keep_alive{};
};

class RequestReader {
 public:
  explicit RequestReader(Charge& charge, Authorizer authorizer = admit_local_caller, bool over_tls = false);
  ~RequestReader();

  // Returns how many bytes it used; offer the rest again with what follows. It stops at the end of a request. After a
  // Refusal, a Denial or a ProtocolError from here, nothing more on the connection can be trusted.
  std::size_t put(std::string_view bytes);

  bool started() const;
  bool has_header() const;
  bool whole() const;
  ReplyForm reply_form() const;

  // True once for a request whose client waits for "100 Continue".
  bool take_continue();

  // The whole request, unpacked and charged for. A Refusal or a Denial from here leaves the connection fit for use.
  Request take();

  // Frees what has been read, and is ready for the next request.
  void reset();

 private:
  struct State;
  Charge& charge_;
  Authorizer authorizer_;
  bool over_tls_;
  std::unique_ptr<State> state_;
};

}  // namespace tablecue
