#pragma once

#include <string>

#include "storage/journal.h"

namespace tablecue {

// Answers the body of POST /v1/simulate with JSON, or throws a Refusal. It reads the disk, and starts nothing.
std::string simulate_request(const std::string& body, const Reader& history);

}  // namespace tablecue
