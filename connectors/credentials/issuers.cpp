#include "connectors/credentials/issuers.h"

#include <fstream>

#include <fmt/ranges.h>

#include "base/refusal.h"
#include "connectors/client/http_client.h"
#include "connectors/feeds/values.h"
#include "connectors/formats/json.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/remote_store.h"

namespace tablecue {
namespace {

using Kind = CredentialSpec::Kind;

constexpr std::size_t max_credential_bytes = std::size_t{1} << 20;
// A file or a command that does not say when its credential expires is asked again after half of this.
constexpr Duration life_of_printed = std::chrono::minutes(2);

WallTime wall_now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

// The error's name. Its description may repeat a credential.
std::string issuer_error(const std::string& body) {
  JsonParser parser;
  const Json error = parser.parse(body).value_or(Json{})["error"];
  return error.exists() ? std::string(error.is_object() ? error["status"].string() : error.string())
                        : parse_error_code(body);
}

}  // namespace

std::string read_secret_file(const std::string& path, std::string_view key) {
  std::string text(max_credential_bytes, '\0');
  std::ifstream file(path, std::ios::binary);
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  // Not `forbidden`, since whoever renews the file may leave it empty for a moment.
  if (bare_text(text).empty())
    throw ReadFault::failing(fmt::format("the {} {} is empty or cannot be read", key, quote(path)));
  return std::string(bare_text(text));
}

std::string CredentialOrder::file(const std::string& key) const { return read_secret_file(spec.setting(key), key); }

std::string CredentialOrder::printed() const {
  if (spec.kind == Kind::file) return file("credentials_file");
  try {
    return std::string(bare_text(caller.run_query(spec.command, caller.stop)));
  } catch (const std::runtime_error& error) {
    throw ReadFault::failing(fmt::format("the credentials_command failed: {}", error.what()));
  }
}

OutboundRequest form_request(std::string url, const TextMap& fields, const Outbound& outbound) {
  std::string body = encode_fields(fields);
  body.pop_back();
  return {.method = "POST",
          .url = std::move(url),
          .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
          .body = std::move(body),
          .outbound = outbound};
}

std::string ask_issuer(OutboundRequest request, const std::stop_token& stop, const std::optional<AwsSigner>& signer) {
  const std::string origin = origin_of(request.url);
  request.max_reply_bytes = max_credential_bytes;
  OutboundReply reply = fetch_repeatable(std::move(request), stop, signer);
  throw_if_stopped(stop);
  if (reply.status == 200) return std::move(reply.body);
  if (reply.status == 0) throw ReadFault::failing(fmt::format("no answer from {}: {}", origin, reply.error));
  const std::string error = issuer_error(reply.body);
  const std::string cause = fmt::format("{} answers {}{} to a request for a token", origin, reply.status,
                                        error.empty() ? "" : " " + quote(error));
  const bool is_refusal = reply.status == 400 || reply.status == 401 || reply.status == 403;
  throw is_refusal && error != "Throttling" && error != "IDPCommunicationError" ? ReadFault::forbidden(cause)
                                                                                : ReadFault::failing(cause);
}

std::optional<WallTime> parse_expiry(std::string_view text) try {
  return text.empty() ? std::nullopt : std::optional(parse_timestamp(text));
} catch (const Refusal&) {
  throw ReadFault::damaged(fmt::format("a credential expires at {}, which is no time", quote(text)));
}

Credential parse_bearer(std::string_view text) {
  Credential credential{.bearer = std::string(text)};
  if (bare_text(text).starts_with('{')) {
    JsonParser parser;
    const Json grant = parser.parse(bare_text(text)).value_or(Json{});
    credential.bearer = grant[grant["accessToken"].exists() ? "accessToken" : "access_token"].string();
    const auto seconds = [&](std::string_view key) {
      return std::chrono::seconds(std::clamp<std::int64_t>(*grant[key].integer(), 0, std::int64_t{1} << 40));
    };
    if (grant["expires_on"].integer()) credential.expires = WallTime(seconds("expires_on"));
    if (grant["expires_in"].integer()) credential.expires = wall_now() + seconds("expires_in");
  }
  if (!is_word(credential.bearer, "-._~+/=:!*|$"))
    throw ReadFault::damaged("what came for a token is neither one, nor JSON with an access_token");
  return credential;
}

CredentialSource configured_credential(Cloud cloud, const CredentialSpec& spec, const std::string& region,
                                       const Outbound& outbound, const Caller& caller) {
  const bool is_fixed = spec.kind == Kind::none || spec.kind == Kind::account_key || spec.kind == Kind::sas ||
                        (spec.kind == Kind::keys && !spec.settings.contains("role_arn"));
  if (is_fixed) {
    return [fixed = std::make_shared<const Credential>(Credential{.access_key = spec.setting("access_key"),
                                                                  .secret_key = spec.setting("secret_key"),
                                                                  .session_token = spec.setting("session_token"),
                                                                  .sas = spec.setting("sas"),
                                                                  .account_key = spec.setting("account_key")})](
               const SharedCredential&) { return fixed; };
  }
  const std::string key =
      fmt::format("{} {} {} {} {} {}", static_cast<int>(cloud), static_cast<int>(spec.kind), spec.settings,
                  spec.command.arguments, spec.command.env, spec.command.working_dir);
  return [key, cloud, order = CredentialOrder{spec, region, outbound, caller}](const SharedCredential& refused) {
    return renewed(key, refused, order.caller.stop, [&] {
      constexpr std::array issuers{issue_aws_credential, issue_azure_credential, issue_google_credential};
      Credential credential = issuers.at(static_cast<std::size_t>(cloud))(order);
      const bool is_printed = order.spec.kind == Kind::file || order.spec.kind == Kind::command;
      if (is_printed && !credential.expires) credential.expires = wall_now() + life_of_printed;
      return credential;
    });
  };
}

}  // namespace tablecue
