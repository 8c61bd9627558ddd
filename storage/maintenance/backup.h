#pragma once

// A backup is a data directory of its own, marked as restored (see DataDirectory::restore_note).
// It holds no output of commands. Every failure is a StorageError, and leaves no half-made copy that could be opened.

#include <filesystem>

#include "storage/store/database.h"

namespace tablecue {

// While the database is in use; one at a time. `folder` must be missing or empty. The copy shares no file with the
// original, and is read back before this returns.
void back_up(const DataDirectory& directory, const Database& database, const std::filesystem::path& folder);

// Only reads `backup`. `data_dir` must be missing or empty. Returns the last write that the backup holds.
JournalMark restore(const std::filesystem::path& backup, const std::filesystem::path& data_dir);

}  // namespace tablecue
