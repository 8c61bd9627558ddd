#pragma once

// Reads and checks the configuration that docs/configuration.md describes.

#include <filesystem>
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
// Throws ConfigError.
Config load_config(const std::filesystem::path& file, const TextMap& variable_overrides);

// The same, and adds to `secrets` every token, store key and catalog credential, also those that no table uses.
Config load_config(const std::filesystem::path& file, const TextMap& variable_overrides,
                   std::vector<std::string>& secrets);

// With `refuse`, the text can lead to no file.
enum class Includes { read, refuse };

// The same, as if `file` held `text`.
Config load_config_text(std::string text, const std::filesystem::path& file, const TextMap& variable_overrides,
                        Includes includes = Includes::read);

// The tables, jobs and feeds that a Config's `definitions` stand for, sorted by name, with secrets from the present
// environment. It reads no file, and every other setting has its default. Throws ConfigError.
Config load_definitions(const TextMap& definitions);

// Whether only this machine can connect. A configuration that listens elsewhere has tokens.
bool is_loopback(const ListenAddress& address);

}  // namespace tablecue
