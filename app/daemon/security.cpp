#include "app/daemon/security.h"

#include "app/config/load.h"
#include "app/daemon/process.h"
#include "base/text.h"
#include "connectors/targets/query.h"

namespace tablecue {

std::shared_ptr<const TlsIdentity> load_identity(const Config& config) try {
  return config.tls.certificate.empty() ? nullptr : std::make_shared<const TlsIdentity>(config.tls);
} catch (const std::runtime_error& error) {
  throw ConfigError(error.what());
}

std::vector<std::string> security_warnings(const Config& config, const TlsIdentity* identity) {
  std::vector<std::string> warnings;
  if (identity == nullptr && !is_loopback(config.listen)) {
    warnings.push_back(fmt::format(
        "tokens travel to {} without TLS, so others on the network can read them. Set tls, or put a TLS proxy in front",
        config.listen.host));
  }
  if (identity != nullptr && identity->has_expired()) {
    warnings.push_back(fmt::format("the certificate {} has expired", quote(config.tls.certificate)));
  }
  return warnings;
}

Config Secrets::load(const ConfigSource& source, const Found& found, const LastGood& last_good, const Reuse& reuse) {
  std::vector<std::string> secrets;
  Config config = load_config(source.file, source.variables, found, secrets, last_good, reuse);
  const std::scoped_lock lock(mutex_);
  for (const std::string& secret : secrets) {
    if (!trimmed(secret).empty()) values_.emplace(trimmed(secret));
  }
  return config;
}

Config Secrets::load_for_start(const ConfigSource& source, const Reuse& reuse) {
  return load(source, {}, {.is_to_come = true}, reuse);
}

bool Secrets::contains(std::string_view value) const {
  const std::scoped_lock lock(mutex_);
  return values_.contains(trimmed(value));
}

RunQuery query_runner(const Secrets& secrets) {
  const auto shims = std::make_shared<const ShimSpawner>(LaunchSettings{
      .shim_path = shim_path(), .is_secret = [&secrets](std::string_view value) { return secrets.contains(value); }});
  return [shims](const QueryCommand& command, const std::stop_token& stop) { return run_query(*shims, command, stop); };
}

}  // namespace tablecue
