#pragma once

// Requests and responses as routes see them, free of Beast.

#include <any>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/refusal.h"

namespace tablecue {

struct Request {
  std::string method{};                        // A HEAD arrives as GET; the server leaves out the body.
  std::vector<std::string> path{};             // Segments, percent-decoded. A slash at the end adds none.
  std::map<std::string, std::string> query{};  // Decoded.
  std::vector<std::pair<std::string, std::string>> headers{};  // Names in lower case.
  std::string body{};                                          // Whole, and gunzipped.
  bool over_tls{};
  std::any caller{};  // What the server's Authorizer has found out, for the Handler.

  // Empty if it is absent.
  std::string_view header(std::string_view lower_name) const;
};

struct Response {
  unsigned status{200};
  std::string body{};
  std::string_view content_type{"application/json"};  // A literal.
  std::vector<std::pair<std::string, std::string>> headers{};
};

// {"error": {"message": ...}}. A 503 carries Retry-After.
Response error_response(unsigned status, std::string_view message);
Response error_response(const Refusal& refusal);

// Call it once, from any thread. The request's bytes count as in flight until then.
using Respond = std::function<void(Response)>;

// Runs on the server's thread, so it must not wait. It may throw a Refusal in place of responding.
using Handler = std::function<void(Request, Respond)>;

}  // namespace tablecue
