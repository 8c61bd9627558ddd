// Tokens from Microsoft Entra ID for Azure Storage.

#include "base/text.h"
#include "connectors/credentials/issuers.h"
#include "connectors/formats/json.h"

namespace tablecue {
namespace {

constexpr std::string_view storage_resource = "https://storage.azure.com/";

Credential token_of_managed_identity(const CredentialOrder& order) {
  std::string url = fmt::format("{}/metadata/identity/oauth2/token?api-version=2018-02-01&resource={}",
                                order.spec.setting("instance_role"), percent_encode(storage_resource));
  if (order.spec.settings.contains("client_id")) url += "&client_id=" + percent_encode(order.spec.setting("client_id"));
  return parse_bearer(ask_issuer({.url = url, .headers = {{"Metadata", "true"}}}, order.caller.stop));
}

}  // namespace

Credential issue_azure_credential(const CredentialOrder& order) {
  using enum CredentialSpec::Kind;
  const CredentialSpec& spec = order.spec;
  if (spec.kind == instance_role) return token_of_managed_identity(order);
  if (spec.kind == file || spec.kind == command) {
    std::string text = order.printed();
    if (text.starts_with('"') && text.ends_with('"')) text = text.substr(1, text.size() - 2);  // As `az` prints a SAS.
    const bool is_sas =
        !text.starts_with('{') && text.find("sig=") != std::string::npos && text.find('&') != std::string::npos;
    return is_sas ? Credential{.sas = text} : parse_bearer(text);
  }
  TextMap fields{{"grant_type", "client_credentials"},
                 {"client_id", spec.setting("client_id")},
                 {"client_secret", spec.setting("client_secret")},
                 {"scope", fmt::format("{}.default", storage_resource)}};
  if (spec.kind == web_identity) {
    fields["client_assertion_type"] = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
    fields["client_assertion"] = order.file("web_identity_file");
  }
  return parse_bearer(ask_issuer(form_request(spec.setting("token_url"), fields, order.outbound), order.caller.stop));
}

}  // namespace tablecue
