#pragma once

// What `serve`, `reload` and `check` make of the configuration's certificate and secrets.

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "app/config/load.h"
#include "app/daemon/daemon.h"
#include "connectors/stores/caller.h"
#include "http/server/tls.h"
#include "rules/definition/spec.h"

namespace tablecue {

// Reads the certificate and its key; null for plain HTTP. Throws ConfigError.
std::shared_ptr<const TlsIdentity> load_identity(const Config& config);

// What is allowed but unsafe, a sentence each.
std::vector<std::string> security_warnings(const Config& config, const TlsIdentity* identity);

// The tokens, store keys and catalog credentials of every configuration that this process has had: one that a reload
// has dropped may still be good elsewhere. Safe from any thread.
class Secrets {
 public:
  // Loads a configuration, and takes note of its secrets. Throws ConfigError.
  Config load(const ConfigSource& source, const Found& found = {}, const LastGood& last_good = {},
              const Reuse& reuse = {});

  // The same. But if there are teams, whose last good definitions are not at hand yet, it has only the settings.
  Config load_for_start(const ConfigSource& source, const Reuse& reuse);

  // White space at the ends does not count.
  bool contains(std::string_view value) const;

 private:
  mutable std::mutex mutex_;
  std::set<std::string, std::less<>> values_;
};

// Runs probes and credentials' commands under shims. They inherit none of `secrets`, which must outlive the result.
RunQuery query_runner(const Secrets& secrets);

}  // namespace tablecue
