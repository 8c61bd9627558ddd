#pragma once

// A backup is a data directory of its own, marked as restored (see DataDirectory::restore_note).
// It holds no output of commands. Every failure is a StorageError, and leaves no half-made copy that could be opened.

#include <filesystem>
#include <functional>

#include "storage/store/database.h"

namespace tablecue {

// While the database is in use; one at a time. `folder` must be missing or empty. The copy shares no file with the
// original, and is read back before this returns.
void back_up(const DataDirectory& directory, const Database& database, const std::filesystem::path& folder);

// Only reads `backup`. `data_dir` must be missing or empty. Returns the last write that the backup holds.
JournalMark restore(const std::filesystem::path& backup, const std::filesystem::path& data_dir);

// As back_up, but the backup lasts only while `use` runs. It shares the database's files, so it takes little space.
void with_temporary_backup(const DataDirectory& directory, const Database& database,
                           const std::function<void(const DataDirectory&)>& use);

// As restore, for a backup of that `format` that is elsewhere. `fetch` durably writes its database and high-water mark.
JournalMark restore_fetched(const std::filesystem::path& data_dir, int format,
                            const std::function<void(const DataDirectory&)>& fetch);

// A backup on the same disk, which takes no space at first. It may lie within the data directory.
void back_up_with_links(const DataDirectory& directory, const Database& database, const std::filesystem::path& folder);

}  // namespace tablecue
