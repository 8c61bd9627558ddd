#pragma once

#include "rules/definition/spec.h"

namespace tablecue {

// A name such as 2026-W03 is a date only to a job of weeks, quarters or years. To others it has always been text.
inline bool has_long_names(std::optional<Period> period) { return period == Period::week || period > Period::month; }

}  // namespace tablecue
