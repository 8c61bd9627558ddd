#pragma once

#include "storage/store/data_directory.h"

namespace tablecue {

// Brings a directory to the present format, if it has an older one. It writes a new database beside the old, and
// changes nothing until DataDirectory::finish_upgrade, so a crash leaves one format or the other whole.
// Throws a StorageError if the directory is damaged or the disk is full.
void migrate(DataDirectory& directory);

}  // namespace tablecue
