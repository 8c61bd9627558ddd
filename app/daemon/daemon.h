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

// Runs the daemon until SIGTERM or SIGINT. Call it before any thread is started. Throws if it cannot start.
// `env` stands in for the database's file system, in tests.
void serve(const ConfigSource& source, rocksdb::Env* env = nullptr);

// Such as "3 tables and 1 job".
std::string summary_of(const Config& config);

}  // namespace tablecue
