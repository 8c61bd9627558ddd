#pragma once

// The part of a configuration that decides when jobs fire, as one text that can go to another machine. It has no
// include, no variable and no credential, and every job runs `true`. Both functions throw a ConfigError.

#include <filesystem>
#include <string>

#include "rules/definition/spec.h"

namespace tablecue {

// That part of a valid file and those that it includes, with variables filled in.
std::string portable_config(const std::filesystem::path& file, const TextMap& variables);

// Loads that part of a text that came over the network. It reads no file and no environment variable.
Config load_posted_config(std::string text);

}  // namespace tablecue
