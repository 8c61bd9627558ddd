#include "http/api/auth.h"

#include <algorithm>
#include <array>

#include <openssl/crypto.h>

#include "base/check.h"
#include "base/encoding.h"
#include "base/sha256.h"
#include "base/text.h"
#include "http/api/grant.h"
#include "http/api/webhook_signature.h"

namespace tablecue {
namespace {

using Scope = TokenSpec::Scope;
using Token = std::shared_ptr<const TokenSpec>;

// Such a body is read before its caller is known.
constexpr std::size_t max_callback_body_bytes = std::size_t{1} << 20;

// What follows the scheme in Authorization; empty under another scheme.
std::string_view authorization(const Request& request, std::string_view lower_scheme) {
  const std::string_view value = request.header("authorization");
  const std::string_view scheme = value.substr(0, value.find(' '));
  return ascii_lower(scheme) == lower_scheme ? trimmed(value.substr(scheme.size())) : std::string_view();
}

std::string basic_password(const Request& request) {
  const std::string pair = base64_decoded(authorization(request, "basic")).value_or("");
  const std::size_t colon = pair.find(':');
  return colon == std::string::npos ? "" : pair.substr(colon + 1);
}

std::string query_token(const Request& request) {
  const auto found = request.query.find("access_token");
  std::string token = found == request.query.end() ? "" : found->second;
  std::ranges::replace(token, ' ', '+');  // No token has a space, so this is a + that was pasted into the URL.
  return token;
}

// Any one may do: Pub/Sub, for one, sends a bearer token of its own beside the one in the URL. Absent ones are empty.
std::array<std::string, 4> credentials_of(const Request& request, Access access) {
  std::string bearer(authorization(request, "bearer"));
  if (access != Access::feed) return {std::move(bearer)};
  return {std::move(bearer), basic_password(request), std::string(request.header("x-api-key")), query_token(request)};
}

bool permits(Scope scope, Access access) {
  if (scope == Scope::operate || access == Access::any_token) return true;
  return scope == Scope::read ? access == Access::read : access == Access::ingest || access == Access::feed;
}

Refusal wrong_scope(Scope scope, Access access) {
  const char* const needed = permits(Scope::read, access)     ? "read or operate"
                             : permits(Scope::ingest, access) ? "ingest or operate"
                                                              : "operate";
  return {Refusal::Kind::forbidden, fmt::format("the token's scope is {}, and this route needs {}",
                                                scope == Scope::read ? "read" : "ingest", needed)};
}

Response challenge(Access access, std::string_view message) {
  Response response = error_response(401, message);
  // SNS sends its password only once it is asked this way. Elsewhere a browser would ask its user for one.
  if (access == Access::feed) response.headers.emplace_back("WWW-Authenticate", R"(Basic realm="tablecue")");
  response.headers.emplace_back("WWW-Authenticate", R"(Bearer realm="tablecue")");
  return response;
}

}  // namespace

Response unauthorized(Access access) {
  const char* const further = access == Access::feed      ? ", as Basic password, as X-API-Key or as ?access_token="
                              : access == Access::resolve ? ", or send the attempt's Tablecue-Callback-Token"
                                                          : "";
  return challenge(access,
                   fmt::format("the token is missing or unknown. Send it as Authorization: Bearer TOKEN{}", further));
}

class Authority::Keyring {
 public:
  explicit Keyring(const std::vector<TokenSpec>& specs) {
    for (const TokenSpec& spec : specs) {
      Token token = std::make_shared<const TokenSpec>(spec);
      if (auto key = signing_key_in(spec.token)) {
        signers_.push_back({*std::move(key), std::move(token)});
      } else {
        bearers_.push_back({sha256(spec.token), std::move(token)});
      }
    }
  }

  // Null if it is unknown. It compares with every token in full.
  Token find(std::string_view credential) const {
    // Digests are all of one length, so comparing them gives away not even a token's.
    const Sha256 digest = sha256(credential);
    Token found;
    for (const Bearer& bearer : bearers_) {
      if (CRYPTO_memcmp(digest.data(), bearer.digest.data(), digest.size()) == 0) found = bearer.token;
    }
    return found;
  }

  bool has_signers() const { return !signers_.empty(); }

  Token signer_of(const Request& request) const {
    const auto signer =
        std::ranges::find_if(signers_, [&](const Signer& candidate) { return is_signed_with(request, candidate.key); });
    if (signer != signers_.end()) return signer->token;
    throw Denial(challenge(Access::feed, "webhook-signature does not match the body under any configured secret"));
  }

 private:
  struct Bearer {
    Sha256 digest{};
    Token token{};
  };

  struct Signer {
    std::string key{};
    Token token{};
  };

  std::vector<Bearer> bearers_;
  std::vector<Signer> signers_;
};

void Authority::replace(const std::vector<TokenSpec>& tokens) {
  auto keyring = tokens.empty() ? nullptr : std::make_shared<const Keyring>(tokens);
  const std::scoped_lock lock(mutex_);
  keyring_.swap(keyring);
}

BodyPolicy Authority::admit(Request& request, Access (*access_to)(const Request&)) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Keyring> keyring = keyring_;
  lock.unlock();
  if (!keyring) return admit_local_caller(request);
  const Access access = access_to(request);
  if (access == Access::open) return {.max_body_bytes = 0};

  std::optional<Scope> refused_scope;
  for (const std::string& credential : credentials_of(request, access)) {
    Token token = credential.empty() ? nullptr : keyring->find(credential);
    if (!token) continue;
    if (permits(token->scope, access)) {
      request.caller = Grant{.token = std::move(token)};
      return {};
    }
    refused_scope = token->scope;
  }
  if (access == Access::resolve && !request.header(callback_token_header).empty()) {
    request.caller = Grant{.rests_on_callback_token = true};
    return {.max_body_bytes = max_callback_body_bytes};
  }
  if (access == Access::feed && keyring->has_signers() && claims_signature(request)) {
    if (!has_fresh_timestamp(request, std::chrono::system_clock::now())) {
      throw Denial(challenge(access, fmt::format("webhook-timestamp must be in Unix seconds, and within {} minutes of "
                                                 "the daemon's clock",
                                                 max_signature_age.count())));
    }
    return {.check_body = [keyring](Request& whole) { whole.caller = Grant{.token = keyring->signer_of(whole)}; }};
  }
  if (refused_scope) throw wrong_scope(*refused_scope, access);
  throw Denial(unauthorized(access));
}

}  // namespace tablecue
