#pragma once

// Who may call what, as docs/security.md describes it.

#include <memory>
#include <mutex>
#include <vector>

#include "http/server/authorizer.h"
#include "rules/definition/spec.h"

namespace tablecue {

constexpr std::string_view callback_token_header = "tablecue-callback-token";

// What a route asks of its caller. The scope operate passes everywhere.
enum class Access {
  open,
  any_token,  // For a route that does not exist, which only a known caller may learn.
  read,
  ingest,
  feed,  // As ingest, with the token in any of the places where senders can put it, or a signature.
  operate,
  resolve,  // As operate, or a callback token, which the route must check.
};

// The 401 for a caller without a known token.
Response unauthorized(Access access);

// The tokens in force. Safe from any thread.
class Authority {
 public:
  explicit Authority(const std::vector<TokenSpec>& tokens) { replace(tokens); }

  // A request that has been admitted is not judged again.
  void replace(const std::vector<TokenSpec>& tokens);

  // Does the work of an Authorizer, and leaves a Grant in the request's `caller`. While there are no tokens, it admits
  // every local caller instead, and spares the search for the route.
  BodyPolicy admit(Request& request, Access (*access_to)(const Request&)) const;

 private:
  class Keyring;

  mutable std::mutex mutex_;
  std::shared_ptr<const Keyring> keyring_;  // Null while there are no tokens.
};

}  // namespace tablecue
