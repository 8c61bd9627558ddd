// OAuth2 tokens for Google Cloud Storage.

#include <openssl/evp.h>
#include <openssl/pem.h>

#include "base/encoding.h"
#include "connectors/credentials/issuers.h"
#include "connectors/formats/json.h"

namespace tablecue {
namespace {

// Backups write, so the account's own roles are what limits it.
constexpr auto storage_scope = "https://www.googleapis.com/auth/devstorage.read_write";
constexpr std::int64_t assertion_seconds = 3600;

std::string url_base64(std::string_view bytes) {
  std::string text = base64_encoded(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string sign_rs256(std::string_view pem, std::string_view text) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                         BIO_free);
  const auto no_passphrase = [](char*, int, int, void*) { return 0; };
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(key ? EVP_PKEY_get_size(key.get()) : 0, '\0');
  std::size_t size = signature.size();
  if (!key || EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1) {
    throw ReadFault::damaged("the service_account_file is not the JSON of a service account's key");
  }
  return signature.substr(0, size);
}

OutboundRequest federation_request(const CredentialOrder& order) {
  return form_request(order.spec.setting("token_url"),
                      {{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
                       {"audience", order.spec.setting("audience")},
                       {"scope", storage_scope},
                       {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
                       {"subject_token_type", "urn:ietf:params:oauth:token-type:jwt"},
                       {"subject_token", order.file("web_identity_file")}},
                      order.outbound);
}

}  // namespace

OutboundRequest service_account_request(const CredentialOrder& order, std::string_view key_file) {
  JsonParser parser;
  const Json account = parser.parse(key_file).value_or(Json{});
  const std::string url = order.spec.setting("token_url", account["token_uri"].string());
  const std::int64_t now = std::time(nullptr);
  const std::string header =
      fmt::format(R"({{"alg":"RS256","typ":"JWT","kid":{}}})", json_string(account["private_key_id"].string()));
  const std::string claims = fmt::format(R"({{"iss":{},"scope":"{}","aud":{},"iat":{},"exp":{}}})",
                                         json_string(account["client_email"].string()), storage_scope,
                                         json_string(account["token_uri"].string()), now, now + assertion_seconds);
  const std::string text = url_base64(header) + '.' + url_base64(claims);
  return form_request(url,
                      {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                       {"assertion", text + '.' + url_base64(sign_rs256(account["private_key"].string(), text))}},
                      order.outbound);
}

Credential issue_google_credential(const CredentialOrder& order) {
  using enum CredentialSpec::Kind;
  const auto ask = [&](OutboundRequest request) {
    return parse_bearer(ask_issuer(std::move(request), order.caller.stop));
  };
  if (order.spec.kind == service_account)
    return ask(service_account_request(order, order.file("service_account_file")));
  if (order.spec.kind == web_identity) return ask(federation_request(order));
  if (order.spec.kind != instance_role) return parse_bearer(order.printed());
  return ask(
      {.url = order.spec.setting("instance_role") + "/computeMetadata/v1/instance/service-accounts/default/token",
       .headers = {{"Metadata-Flavor", "Google"}}});
}

}  // namespace tablecue
