#pragma once

// The run document: what a job is told about its work.

#include <string>

#include "rules/run/run.h"

namespace tablecue {

// One line of JSON. The same run and attempt always give the same bytes.
std::string run_document(const Run& run);

}  // namespace tablecue
