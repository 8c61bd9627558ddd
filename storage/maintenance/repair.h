#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tablecue {

// Salvages a damaged data directory into `folder`, which must be missing or empty, and never changes the original.
// The copy opens whole, is marked as a backup is (see DataDirectory::restore_note), and keeps the output of runs.
// Returns sentences that say what was lost; or null, making no copy, if the directory is healthy.
// Throws a StorageError if the directory is in use or has a newer format, or if the copy cannot be made.
std::optional<std::vector<std::string>> repair(const std::filesystem::path& data_dir,
                                               const std::filesystem::path& folder);

}  // namespace tablecue
