#pragma once

#include "connectors/targets/make_launcher.h"
#include "connectors/targets/posix.h"
#include "connectors/targets/shim_protocol.h"

namespace tablecue {

struct SpawnedShim {
  pid_t pid{};
  Descriptor report{};  // The other end of shim_report_descriptor.
};

class ShimSpawner {
 public:
  // Takes note of the process's environment.
  explicit ShimSpawner(LaunchSettings settings);

  const LaunchSettings& settings() const { return settings_; }

  // Writes the document and starts a shim for a command, which takes over the lock. The caller reaps it.
  // Throws std::system_error, with nothing started.
  SpawnedShim spawn(const Attempt& attempt, const AttemptPaths& paths, Descriptor lock) const;

  // The same for a query, with where its standard output and standard error go.
  SpawnedShim spawn_query(const QueryCommand& query, Descriptor output, Descriptor errors) const;

 private:
  TextMap inherited() const;

  LaunchSettings settings_;
  TextMap inherited_;
};

}  // namespace tablecue
