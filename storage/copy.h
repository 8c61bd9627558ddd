#pragma once

// Making one data directory out of another, for backup, restore and repair.

#include <filesystem>
#include <functional>

#include "storage/data_directory.h"

namespace tablecue {

// Calls `fill` with a new data directory in `folder`, which must be missing or empty. If `fill` throws, the folder is
// emptied again. File-system errors come out as StorageError.
void make_copy(const std::filesystem::path& folder, const std::function<void(DataDirectory&)>& fill);

// The files directly in `from`, into a new folder.
void copy_folder_durably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace tablecue
