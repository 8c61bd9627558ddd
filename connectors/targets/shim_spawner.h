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
  ~ShimSpawner();

  const LaunchSettings& settings() const { return settings_; }

  // Writes the document and starts a shim for a command, which takes over the lock. The caller reaps it.
  // Throws std::system_error, with nothing started. For one thread at a time.
  SpawnedShim spawn(const Attempt& attempt, const AttemptPaths& paths, Descriptor lock);

  // Forks the next command's shim now, which then need not wait for that. If it fails, `spawn` will find out why.
  void prepare();

  // As `spawn`, for a query, with where its standard output and standard error go. Safe from any thread.
  SpawnedShim spawn_query(const QueryCommand& query, Descriptor output, Descriptor errors) const;

 private:
  TextMap inherited() const;
  SpawnedShim fork_shim();

  LaunchSettings settings_;
  TextMap inherited_;
  // From the first command on. Neither says anything unasked.
  SpawnedShim fork_server_;
  SpawnedShim spare_;
};

}  // namespace tablecue
