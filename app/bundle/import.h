#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "rules/definition/spec.h"

namespace tablecue {

struct ImportedBundle {
  std::string configuration{};          // YAML, for standard output.
  std::vector<std::string> left_out{};  // A sentence for each thing that was not carried over.
};

// Reads a Databricks bundle. An empty `target` is the default one. Throws with a message for the user.
ImportedBundle import_bundle(const std::filesystem::path& folder, const std::string& target, const TextMap& variables);

}  // namespace tablecue
