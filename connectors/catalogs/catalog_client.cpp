#include "connectors/catalogs/catalog_client.h"

#include <mutex>
#include <set>

#include <fmt/ranges.h>

#include "base/backoff.h"
#include "base/encoding.h"
#include "connectors/catalogs/catalog.h"
#include "connectors/client/http_client.h"
#include "connectors/credentials/issuers.h"
#include "connectors/stores/cursor.h"

namespace tablecue {
namespace {

using namespace std::chrono_literals;
using SteadyTime = std::chrono::steady_clock::time_point;

constexpr unsigned token_expired_status = 419;
constexpr std::size_t max_error_reply_bytes = std::size_t{1} << 20;
constexpr std::size_t max_shown_message_bytes = 300;
constexpr Duration default_token_life = 1h;
constexpr Duration longest_quiet = 5min;

// When each catalog may next be asked, for all threads together.
class Pace {
 public:
  // Takes a turn, and returns the wait for it. Null, with none taken, while it is to be left alone for longer.
  std::optional<Duration> take_turn(const CatalogSpec& spec, Duration patience) {
    const std::lock_guard lock(mutex_);
    const SteadyTime now = std::chrono::steady_clock::now();
    auto& [quiet_until, next_turn] = catalogs_[spec.url];
    if (quiet_until > now + patience) return std::nullopt;
    const SteadyTime turn = std::max({now, quiet_until, next_turn});
    if (spec.max_requests_per_second > 0)
      next_turn = turn + std::chrono::ceil<Duration>(std::chrono::duration<double>(1 / spec.max_requests_per_second));
    return std::chrono::ceil<Duration>(turn - now);
  }

  void leave_alone(const CatalogSpec& spec, Duration time) {
    const std::lock_guard lock(mutex_);
    SteadyTime& quiet_until = catalogs_[spec.url].first;
    quiet_until = std::max(quiet_until, std::chrono::steady_clock::now() + std::min(time, longest_quiet));
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::pair<SteadyTime, SteadyTime>> catalogs_;
};

Pace& pace() {
  static Pace all;
  return all;
}

Json error_document(JsonParser& parser, const OutboundReply& reply) {
  return parser.parse(bare_text(std::string_view(reply.body).substr(0, max_error_reply_bytes))).value_or(Json{});
}

bool limits_rate(const OutboundReply& reply) {
  return reply.status == 429 || (reply.status == 503 && retry_after(reply) > 0s) ||
         (reply.status == 400 && error_type(reply) == "ThrottlingException");
}

bool refuses_credential(const OutboundReply& reply) {
  if (reply.status == 401 || reply.status == 403 || reply.status == token_expired_status) return true;
  // AWS's JSON services refuse with a 400.
  constexpr std::array types{"AccessDeniedException", "ExpiredTokenException", "UnrecognizedClientException",
                             "InvalidSignatureException"};
  return reply.status == 400 && std::ranges::count(types, error_type(reply)) > 0;
}

}  // namespace

std::string error_type(const OutboundReply& reply) {
  JsonParser parser;
  const Json document = error_document(parser, reply);
  const Json error = document["error"];
  std::string_view type = error.is_object() ? error["type"].string() : error.string();
  if (type.empty()) type = document[document["__type"].exists() ? "__type" : "error_code"].string();
  if (type.empty()) type = reply.header("x-amzn-errortype");
  type.remove_prefix(type.find('#') + 1);
  return std::string(type.substr(0, type.find(':')));
}

CatalogClient::CatalogClient(const CatalogSpec& spec, const Caller& caller, Duration patience)
    : spec_(spec),
      caller_(caller),
      patience_(patience),
      key_(fingerprint(fmt::format(
          "{}", std::tie(spec.url, spec.warehouse, spec.token, spec.token_file, spec.client_id, spec.client_secret,
                         spec.token_url, spec.scope, spec.headers, spec.credential.settings)))) {}

CredentialSource CatalogClient::aws_credential() const {
  return configured_credential(Cloud::aws, spec_.credential, spec_.region, spec_.outbound, caller_);
}

SharedCredential CatalogClient::credential(const SharedCredential& refused) const {
  if (!spec_.signing_name.empty()) return aws_credential()(refused);
  if (!spec_.client_id.empty()) return renewed(key_, refused, caller_.stop, [this] { return log_in(); });
  if (refused) return refused;
  // Read each time, since whoever writes it may rotate it.
  return std::make_shared<const Credential>(
      Credential{.bearer = spec_.token_file.empty() ? spec_.token : read_secret_file(spec_.token_file, "token_file")});
}

Credential CatalogClient::log_in() const {
  const bool is_unity = spec_.kind == CatalogSpec::Kind::unity;
  TextMap fields{{"grant_type", "client_credentials"},
                 {"scope", !spec_.scope.empty() ? spec_.scope
                           : is_unity           ? "all-apis"
                                                : "catalog"}};
  if (!is_unity) fields.insert({{"client_id", spec_.client_id}, {"client_secret", spec_.client_secret}});
  const std::string own_url = spec_.url + (is_unity ? "/oidc/v1/token" : "/v1/oauth/tokens");
  OutboundRequest request = form_request(spec_.token_url.empty() ? own_url : spec_.token_url, fields, spec_.outbound);
  if (is_unity)
    request.headers.emplace_back("Authorization", basic_authorization(spec_.client_id, spec_.client_secret));
  if (origin_of(request.url) == origin_of(spec_.url))
    request.headers.insert(request.headers.end(), spec_.headers.begin(), spec_.headers.end());
  Credential token = parse_bearer(ask_issuer(std::move(request), caller_.stop));
  if (!token.expires)
    token.expires = std::chrono::floor<Duration>(std::chrono::system_clock::now()) + default_token_life;
  return token;
}

OutboundReply CatalogClient::send_once(OutboundRequest request, const Credential& credential) const {
  if (!credential.bearer.empty()) request.headers.emplace_back("Authorization", "Bearer " + credential.bearer);
  std::optional<AwsSigner> signer;
  if (!credential.access_key.empty())
    signer = {spec_.region, credential.access_key, credential.secret_key, credential.session_token, spec_.signing_name};
  OutboundReply reply = fetch_repeatable(std::move(request), caller_.stop, signer);
  throw_if_stopped(caller_.stop);
  return reply;
}

OutboundReply CatalogClient::send(OutboundRequest request) {
  request.outbound = spec_.outbound;
  request.max_reply_bytes = std::min(request.max_reply_bytes, max_page_bytes + 1);
  request.headers.insert(request.headers.end(), spec_.headers.begin(), spec_.headers.end());
  Backoff pauses(250ms, 30s);
  for (Duration left = patience_;;) {
    const std::optional<Duration> wait = pace().take_turn(spec_, left);
    if (!wait) throw ReadFault::failing(fmt::format("{} limits the rate of requests", origin_of(spec_.url)));
    sleep_unless_stopped(*wait, caller_.stop);
    const SharedCredential first = credential(nullptr);
    OutboundReply reply = send_once(request, *first);
    bearer_ = first->bearer;
    if (const SharedCredential second = refuses_credential(reply) ? credential(first) : first; second != first) {
      reply = send_once(request, *second);
      bearer_ = second->bearer;
    }
    if (!limits_rate(reply)) return reply;
    const Duration asked = retry_after(reply);
    const Duration pause = asked > 0s ? asked : pauses.next();
    pace().leave_alone(spec_, pause);
    // A reading has its own waits between tries.
    if (pause > left || (asked == 0s && patience_ <= patience_of_reading)) return reply;
    left -= *wait;
  }
}

Json CatalogClient::json(OutboundRequest request, std::string_view wanted) {
  return json(send(std::move(request)), wanted);
}

Json CatalogClient::json(const OutboundReply& reply, std::string_view wanted) {
  if (reply.status != 200) throw fault_of(reply, wanted);
  try {
    return parse_object(parser_, reply.body);
  } catch (const ReadFault& fault) {
    throw fault.in(fmt::format("the catalog's reply to a request for {}", wanted));
  }
}

void CatalogClient::for_each_page(const std::function<Json(const std::string& token)>& fetch,
                                  std::string_view token_key, const Json::Visit& visit) const {
  std::set<std::string> seen;
  for (std::string token; seen.empty() || !token.empty();) {
    if (!seen.insert(fingerprint(token)).second)
      throw ReadFault::damaged(fmt::format("the listing of {} does not advance", origin_of(spec_.url)));
    const Json page = fetch(token);
    // A gateway may send its error with a 200, which must not pass for a page with nothing on it.
    if (page["error"].exists() || page["error_code"].exists() || page["__type"].exists())
      throw ReadFault::failing(fmt::format("{} answers with an error in place of a listing", origin_of(spec_.url)));
    token = page[token_key].string();
    visit(page);
  }
}

ReadFault CatalogClient::fault_of(const OutboundReply& reply, std::string_view wanted) const {
  const std::string origin = origin_of(spec_.url);
  if (reply.status == 0) return ReadFault::failing(fmt::format("no answer from {}: {}", origin, reply.error));
  const std::string type = error_type(reply);
  std::string cause = fmt::format("{} answers {}{} to a request for {}", origin, reply.status,
                                  type.empty() ? "" : " " + quote(type), wanted);
  // Only Unity Catalog's message says which privilege is missing. Another's may repeat a credential in any form.
  JsonParser parser;
  std::string message =
      valid_utf8(error_document(parser, reply)["message"].string().substr(0, max_shown_message_bytes));
  if (spec_.kind == CatalogSpec::Kind::unity && reply.status != 401 && !message.empty() &&
      !has_control_character(message) && (bearer_.empty() || reply.body.find(bearer_) == std::string::npos)) {
    if (message.ends_with('.')) message.pop_back();
    cause += fmt::format(" ({})", message);
  }
  if (refuses_credential(reply)) return ReadFault::forbidden(cause);
  return reply.status < 400 ? ReadFault::damaged(cause) : ReadFault::failing(cause);
}

}  // namespace tablecue
