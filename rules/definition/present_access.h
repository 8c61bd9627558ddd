#pragma once

#include "rules/definition/spec.h"

namespace tablecue {

// An attempt keeps its definition, but the credentials, proxy and certificates that it began with may no longer work.
// Gives `target` those of `present`, if both are at the same address.
void take_present_access(Target& target, const Target& present);

}  // namespace tablecue
