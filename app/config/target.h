#pragma once

#include <filesystem>

#include "app/config/reader.h"
#include "rules/spec.h"

namespace tablecue::config {

// Reads a job's `run`. `check_references` sees each value in which references are expanded.
Target read_target(Reader& reader, const Value& run, const std::filesystem::path& folder,
                   const ReadValue& check_references);

}  // namespace tablecue::config
