#include "app/config/credentials.h"

#include <fmt/format.h>

#include "app/config/outbound.h"
#include "app/config/target.h"
#include "base/encoding.h"
#include "base/text.h"

namespace tablecue::config {
namespace {

struct CredentialWay {
  Cloud cloud{};
  CredentialSpec::Kind kind{};
  std::vector<std::string_view> needs{};  // The first names it.
  std::vector<std::string_view> takes{};

  bool has(std::string_view key) const { return std::ranges::count(needs, key) + std::ranges::count(takes, key) > 0; }
};

const std::vector<CredentialWay>& credential_ways() {
  using enum Cloud;
  using enum CredentialSpec::Kind;
  static const std::vector<CredentialWay> all{
      {aws, keys, {"access_key", "secret_key"}, {"session_token", "role_arn", "external_id", "token_url"}},
      {aws, web_identity, {"web_identity_file", "role_arn"}, {"token_url"}},
      {aws, file, {"credentials_file"}, {"profile", "role_arn", "external_id", "token_url"}},
      {aws, command, {"credentials_command"}, {"role_arn", "external_id", "token_url"}},
      {aws, instance_role, {"instance_role"}, {"role_arn", "external_id", "token_url"}},
      {aws, container_role, {"container_role"}, {"container_token_file", "role_arn", "external_id", "token_url"}},
      {azure, account_key, {"account_key"}},
      {azure, sas, {"sas"}},
      {azure, client_secret, {"client_secret", "client_id", "tenant_id"}, {"token_url"}},
      {azure, web_identity, {"web_identity_file", "client_id", "tenant_id"}, {"token_url"}},
      {azure, file, {"credentials_file"}},
      {azure, command, {"credentials_command"}},
      {azure, instance_role, {"instance_role"}, {"client_id"}},
      {google, keys, {"access_key", "secret_key"}},
      {google, service_account, {"service_account_file"}, {"token_url"}},
      {google, web_identity, {"web_identity_file", "audience"}, {"token_url"}},
      {google, file, {"credentials_file"}},
      {google, command, {"credentials_command"}},
      {google, instance_role, {"instance_role"}}};
  return all;
}

}  // namespace

std::vector<Key> CredentialReader::keys() {
  std::vector<Key> keys;
  for (const CredentialWay& way : credential_ways()) {
    for (const auto* const names : {&way.needs, &way.takes}) {
      for (const std::string_view name : *names) {
        if (way.cloud == cloud_ && std::ranges::count(keys, name, &Key::name) == 0)
          keys.push_back({name, [this](const Value& value) { read(value); }});
      }
    }
  }
  return keys;
}

void CredentialReader::read(const Value& value) {
  const std::string& key = value.label;
  given_[key] = value.node.place;
  if (key == "credentials_command") {
    spec_.command = read_query_command(reader_, value, folder_);
  } else if (key.ends_with("_file")) {
    spec_.settings[key] = as_path(value, folder_);
  } else if (key.ends_with("_role") && !as_text(value).starts_with("http")) {
    value.refuse("must be the address of the platform's service for credentials, which tablecue never guesses");
  } else {
    spec_.settings[key] = key.ends_with("_role") || key == "token_url" ? as_address(value) : as_credential(value);
  }
  if (key == "account_key" && !base64_decoded(spec_.settings[key]))
    value.refuse("is not base64, as an account's keys are");
  if (key == "sas" && (value.text.find("sig=") == std::string::npos || value.text.find("://") != std::string::npos))
    value.refuse("must be the token alone, such as sv=...&sig=...");
}

CredentialSpec CredentialReader::finish(const Value& map, const std::string& region) {
  Mistakes& mistakes = reader_.mistakes();
  const CredentialWay* chosen = nullptr;
  for (const CredentialWay& way : credential_ways()) {
    if (way.cloud != cloud_ || !given_.contains(std::string(way.needs.front()))) continue;
    if (chosen != nullptr) {
      mistakes.add(map.node.place, fmt::format("{} takes one credential, but has {} and {}", map.label,
                                               chosen->needs.front(), way.needs.front()));
      return {};
    }
    chosen = &way;
  }
  for (const auto& [key, place] : given_) {
    if (chosen != nullptr && chosen->has(key)) continue;
    const auto home = std::ranges::find_if(
        credential_ways(), [&, &key = key](const CredentialWay& way) { return way.cloud == cloud_ && way.has(key); });
    mistakes.add(place, chosen != nullptr ? fmt::format("{} has no use beside {}", key, chosen->needs.front())
                                          : fmt::format("{} needs {}", key, fmt::join(home->needs, " and ")));
  }
  if (chosen == nullptr) return {};
  if (!std::ranges::all_of(chosen->needs, [&](std::string_view key) { return given_.contains(std::string(key)); })) {
    mistakes.add(map.node.place, fmt::format("{} needs {} {}", map.label, chosen->needs.size() == 2 ? "both" : "all of",
                                             fmt::join(chosen->needs, " and ")));
  }
  spec_.kind = chosen->kind;
  TextMap& settings = spec_.settings;
  if (settings.contains("role_arn")) settings.try_emplace("token_url", aws_endpoint("sts", region));
  if (settings.contains("audience")) settings.try_emplace("token_url", "https://sts.googleapis.com/v1/token");
  if (settings.contains("tenant_id")) {
    settings.try_emplace("token_url", fmt::format("https://login.microsoftonline.com/{}/oauth2/v2.0/token",
                                                  percent_encode(settings["tenant_id"])));
  }
  for (const char* const key : {"token_url", "external_id"}) {
    if (cloud_ == Cloud::aws && given_.contains(key) && !given_.contains("role_arn"))
      mistakes.add(given_.at(key), fmt::format("{} needs role_arn", key));
  }
  return std::move(spec_);
}

}  // namespace tablecue::config
