#pragma once

// The part of a configuration that decides when jobs fire, as one text that can go to another machine. It has no
// include, no variable and no credential, and every job runs `true`.

#include <string>

#include "rules/definition/spec.h"

namespace tablecue {

// That part of a loaded configuration, with variables filled in.
std::string portable_config(const Config& loaded);

// Loads that part of a text that came over the network. It reads no file and no environment variable. Throws
// a ConfigError.
Config load_posted_config(std::string text);

}  // namespace tablecue
