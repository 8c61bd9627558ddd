#pragma once

#include "rules/definition/spec.h"
#include "tests/simulation/faults.h"

namespace tablecue::simulation {

// Up to three jobs, whose names start with a, b and c, over the sender's tables.
Config random_config(Dice& dice);

// Adds, removes, renames or redefines one job.
void edit_config(Config& config, Dice& dice, Report& report);

void unpause_all(Config& config);

}  // namespace tablecue::simulation
