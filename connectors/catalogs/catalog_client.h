#pragma once

// Requests to one catalog, with its credential, its headers and its rate limit. Every method throws a ReadFault.

#include "connectors/client/fetch.h"
#include "connectors/credentials/credential.h"
#include "connectors/formats/json.h"

namespace tablecue {

class CatalogClient {
 public:
  static constexpr std::size_t max_page_bytes = std::size_t{64} << 20;

  // `spec` and `caller` must outlive it.
  CatalogClient(const CatalogSpec& spec, const Caller& caller, Duration patience);

  // Any reply that came, a refusal too. A query is sorted by name.
  OutboundReply send(OutboundRequest request);

  // Sends the request, and parses the body of a 200. The result lives until the next call.
  Json json(OutboundRequest request, std::string_view wanted);
  Json json(const OutboundReply& reply, std::string_view wanted);

  // Asks for pages until one has no token under `token_key`. The first is asked for with an empty token.
  void for_each_page(const std::function<Json(const std::string& token)>& fetch, std::string_view token_key,
                     const Json::Visit& visit) const;

  ReadFault fault_of(const OutboundReply& reply, std::string_view wanted) const;

  // The same for all who reach this catalog as the same principal.
  const std::string& key() const { return key_; }

  CredentialSource aws_credential() const;

 private:
  SharedCredential credential(const SharedCredential& refused) const;
  Credential log_in() const;
  OutboundReply send_once(OutboundRequest request, const Credential& credential) const;

  const CatalogSpec& spec_;
  const Caller& caller_;
  Duration patience_;
  std::string key_;
  std::string bearer_;  // As last sent.
  JsonParser parser_;
};

// The catalog's name for the error, such as NoSuchTableException.
std::string error_type(const OutboundReply& reply);

}  // namespace tablecue
