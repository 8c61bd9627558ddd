#pragma once

#include "app/cli/command.h"

namespace tablecue::cli {

// Every command of tablecue, with defaults from the environment.
const Program& program();

}  // namespace tablecue::cli
