#pragma once

// The commands that need no running daemon. Each prints its result, as JSON if `json` is set, or throws.

#include "app/client/client.h"
#include "app/daemon/daemon.h"
#include "app/daemon/process.h"
#include "app/daemon/simulate_request.h"

namespace tablecue::cli {

void run_daemon(const ConfigSource& source, const LogStyle& style, const ServeOptions& options);
void check(const ConfigSource& source, bool connect, bool offline, bool json);
void reload_process(unsigned pid, bool json);
void print_bundle(const std::string& folder, const std::string& target, const TextMap& variables, bool json);
void restore_backup(const ConfigSource& source, const std::string& backup, bool json);
void repair_data(const ConfigSource& source, std::string copy, bool json);

// Over a file of commits, or if that is empty, over the daemon's.
void simulate(const client::Options& options, const ConfigSource& source, const std::string& commits_file,
              const SimulationQuery& query);

}  // namespace tablecue::cli
