#pragma once

// Credentials, and their renewal. All of it is safe from any thread, and throws a ReadFault.

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "connectors/stores/caller.h"

namespace tablecue {

struct Credential {
  std::string access_key{};
  std::string secret_key{};
  std::string session_token{};
  std::string bearer{};
  std::string sas{};          // A URL's query.
  std::string account_key{};  // In base64.
  std::optional<WallTime> expires{};
  // A catalog may say where it is good.
  std::string endpoint{};
  std::string region{};

  bool operator==(const Credential&) const = default;
};

// How long it is counted on from now, which is a day at most.
Duration life_of(const Credential& credential, WallTime now);

using SharedCredential = std::shared_ptr<const Credential>;

// Gives the credential to use now. `refused` is the one that a server has just refused, or null.
using CredentialSource = std::function<SharedCredential(const SharedCredential& refused)>;

// All who give the same `key` share one credential. One of them calls `fetch` before it expires, while the others go
// on with it; and if that fails, it is used for as long as it lasts.
SharedCredential renewed(const std::string& key, const SharedCredential& refused, const std::stop_token& stop,
                         const std::function<Credential()>& fetch);

// The arguments must outlive the result. `region` is AWS's.
CredentialSource configured_credential(Cloud cloud, const CredentialSpec& spec, const std::string& region,
                                       const Outbound& outbound, const Caller& caller);

}  // namespace tablecue
