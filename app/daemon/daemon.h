#pragma once

#include <filesystem>

#include "rules/definition/spec.h"

namespace rocksdb {
class Env;
}

namespace tablecue {

struct ConfigSource {
  std::filesystem::path file{};
  TextMap variables{};  // From --var.
};

struct ServeOptions {
  Duration drain{};             // How long a stop waits for running commands.
  bool replaces_definitions{};  // When it takes over from another node, its own file holds, whatever was in force.
  rocksdb::Env* env{};          // Stands in for the database's file system, in tests.
};

// Runs the daemon until SIGTERM or SIGINT. Call it before any thread is started. Throws if it cannot start.
void serve(const ConfigSource& source, const ServeOptions& options = {});

// Such as "3 tables and 1 job".
std::string summary_of(const Config& config);

}  // namespace tablecue
