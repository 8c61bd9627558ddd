#pragma once

// How a server decides who may call it, before a request's body takes memory.

#include <exception>
#include <functional>
#include <optional>

#include "http/server/message.h"

namespace tablecue {

// Turns a request away with a response of the thrower's own.
class Denial : public std::exception {
 public:
  explicit Denial(Response response) : response_(std::move(response)) {}

  const Response& response() const { return response_; }
  const char* what() const noexcept override { return response_.body.c_str(); }

 private:
  Response response_;
};

// The terms on which the rest of a request is read.
struct BodyPolicy {
  std::optional<std::size_t> max_body_bytes{};  // Lower than the server's own limit. A larger body gets 413.
  std::function<void(Request&)> check_body{};   // Sees the whole body as it was sent, before gunzip.
};

// Sees each request as soon as its header is read. It and `check_body` run on the server's thread, may set the
// request's `caller`, and refuse by throwing a Denial or a Refusal.
using Authorizer = std::function<BodyPolicy(Request&)>;

// The Authorizer of a daemon that has no tokens, which keeps web pages away. Throws a forbidden Refusal for a Host that
// is not loopback, as after DNS rebinding, and for an Origin other than that Host. Browsers always send Host, so it may
// be absent.
BodyPolicy admit_local_caller(const Request& request);

}  // namespace tablecue
