#include "app/config/secret_values.h"

#include "app/config/notifications.h"
#include "base/environment.h"
#include "rules/definition/secrets.h"

namespace tablecue::config {

void add_credentials(const Surroundings& around, std::vector<std::string>& secrets) {
  const auto add = [&](const CredentialSpec& credential) {
    for (const char* const key : {"access_key", "secret_key", "session_token", "account_key", "sas", "client_secret"})
      secrets.push_back(credential.setting(key));
  };
  for (const auto& [prefix, store] : *around.stores) add(store.credential);
  for (const auto& [name, catalog] : around.catalogs) {
    secrets.insert(secrets.end(), {catalog->token, catalog->client_secret});
    add(catalog->credential);
  }
}

void add_secrets(const Config& config, std::vector<std::string>& secrets) {
  secrets.push_back(config.journal.postgres);
  for (const TokenSpec& token : config.tokens) secrets.push_back(token.token);
  const auto add_secrets_of = [&](const TextMap& settings) {
    for (const auto& [key, value] : settings) {
      if (key != "token" && key != "password" && key != "client_secret") continue;
      secrets.push_back(text_with_secrets(value, environment_variable));
    }
  };
  add_secrets_of(config.smtp.settings);
  if (config.smtp.url.find('@') != std::string::npos) secrets.push_back(config.smtp.url);
  if (config.smtp.outbound.proxy.find('@') != std::string::npos) secrets.push_back(config.smtp.outbound.proxy);
  for (const auto& job : config.jobs) {
    for (const Recipient& recipient : job->recipients) add_secrets_of_recipient(recipient, secrets);
    if (const auto* const engine = std::get_if<EngineTarget>(&job->run->target)) add_secrets_of(engine->settings);
  }
}

}  // namespace tablecue::config
