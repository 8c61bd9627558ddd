#pragma once

// Reads and checks the configuration that docs/configuration.md describes.

#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>

#include "rules/definition/spec.h"

namespace tablecue {

// what() lists the mistakes in the order of the files, one a line, as "file:line:column: message".
// It never holds a value from the environment.
class ConfigError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Reads `file` and the files that it includes. Tables and jobs keep the order in which they are declared.
// `found` is what catalogs and listings have said so far; this asks none. Throws ConfigError.
Config load_config(const std::filesystem::path& file, const TextMap& variable_overrides, const Found& found = {});

using StoredDefinitions = std::function<TextMap()>;

// What stands in for the files of a team that have a mistake. By default nothing does, and the mistake is thrown.
struct LastGood {
  StoredDefinitions stored{};
  TextMap refused{};  // By team, the mistakes that are known already.
  bool is_to_come{};  // A configuration with teams then gives only its settings.
};

// How the daemon spares itself work that it has done before. By default a load reads and writes no data directory.
struct Reuse {
  std::function<void(const std::filesystem::path&)> create_folder{};  // With this, it keeps its parsed_files.h.
  // Gets the settings and `sources` when all large files were kept, and before tables and jobs are read. If it
  // returns true, the Config has no `definitions`.
  std::function<bool(const Config&)> has_definitions{};
};

// The same, and adds to `secrets` every token, store key and catalog credential, also those that no table uses.
Config load_config(const std::filesystem::path& file, const TextMap& variable_overrides, const Found& found,
                   std::vector<std::string>& secrets, const LastGood& last_good = {}, const Reuse& reuse = {});

// For checking only: variables without a value have made-up ones, and a mistake that those may cause is a warning.
Config load_config_offline(const std::filesystem::path& file, const TextMap& variable_overrides);

struct StorageSettings {
  std::string data_dir{};
  Stores stores{};
};

// Reads only data_dir and the stores that hold the normal `location`, which may be empty. So it needs no other secret,
// and finds no other mistake. Throws ConfigError.
StorageSettings load_storage_settings(const std::filesystem::path& file, const TextMap& variable_overrides,
                                      const std::string& location = {});

// With `refuse`, the text can lead to no file.
enum class Includes { read, refuse };

// The same, as if `file` held `text`.
Config load_config_text(std::string text, const std::filesystem::path& file, const TextMap& variable_overrides,
                        Includes includes = Includes::read);

// The tables, jobs and feeds that a Config's `definitions` stand for, sorted by name, with secrets from the present
// environment. It reads no file, and every other setting has its default. Throws ConfigError.
Config load_definitions(const TextMap& definitions);

// Makes its tables and jobs again from its definitions, now that other tables have been found. Throws ConfigError.
Config with_found(Config config, const Found& found);

// Whether only this machine can connect. A configuration that listens elsewhere has tokens.
bool is_loopback(const ListenAddress& address);

}  // namespace tablecue
