#pragma once

// The values in a configuration that no command may inherit.

#include "app/config/surroundings.h"

namespace tablecue::config {

// Those of every store and catalog, also of one that no table uses.
void add_credentials(const Surroundings& around, std::vector<std::string>& secrets);

// All the others.
void add_secrets(const Config& config, std::vector<std::string>& secrets);

}  // namespace tablecue::config
