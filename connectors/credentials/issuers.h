#pragma once

// Asking for credentials. All of it throws a ReadFault, whose message holds no secret.

#include "connectors/client/repeatable_fetch.h"
#include "connectors/credentials/credential.h"

namespace tablecue {

// One credential of the configuration, with what it takes to ask for it.
struct CredentialOrder {
  const CredentialSpec& spec;
  const std::string& region;
  const Outbound& outbound;
  const Caller& caller;

  // The content of the file that a setting names, trimmed.
  std::string file(const std::string& key) const;
  // What the file or the command gives.
  std::string printed() const;
};

Credential issue_aws_credential(const CredentialOrder& order);
Credential issue_azure_credential(const CredentialOrder& order);
Credential issue_google_credential(const CredentialOrder& order);

// The request for a token that the text of a service_account_file makes.
OutboundRequest service_account_request(const CredentialOrder& order, std::string_view key_file);

// What the three share ------------------------------------------------------------------------------------------------

std::string read_secret_file(const std::string& path, std::string_view key);

OutboundRequest form_request(std::string url, const TextMap& fields, const Outbound& outbound);

// Returns the body of a 200. A refusal is `forbidden`.
std::string ask_issuer(OutboundRequest request, const std::stop_token& stop,
                       const std::optional<AwsSigner>& signer = std::nullopt);

// From an OAuth2 reply, or what the clouds' own command lines print: JSON, or the token alone.
Credential parse_bearer(std::string_view text);

// Nothing for empty text.
std::optional<WallTime> parse_expiry(std::string_view text);

}  // namespace tablecue
