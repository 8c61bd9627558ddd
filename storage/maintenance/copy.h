#pragma once

// Making one data directory out of another, for backup, restore and repair.

#include <filesystem>
#include <functional>

#include "storage/records/records.h"
#include "storage/store/data_directory.h"

namespace tablecue {

// Calls `fill` with a new data directory in `folder`, which must be missing or empty, and outside `source`. If `fill`
// throws, the folder is emptied again. File-system errors come out as StorageError.
void make_copy(const DataDirectory& source, const std::filesystem::path& folder,
               const std::function<void(DataDirectory&)>& fill);

// The same, for a copy of what is not on this machine.
void make_copy(const std::filesystem::path& folder, const std::function<void(DataDirectory&)>& fill);

// The last step of `fill`. Checks the copy, and only then gives it the FORMAT file that lets it be opened.
// Returns its last write.
JournalMark seal_copy(DataDirectory& copy, const JournalMark& at_least, const std::string& restore_note,
                      int format = data_format);

// The files directly in `from`, into a new folder.
void copy_folder_durably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace tablecue
