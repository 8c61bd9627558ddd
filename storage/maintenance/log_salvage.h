#pragma once

// Reads RocksDB's write-ahead logs for a repair. RocksDB's own recovery steps over some holes without a word, and
// tells nothing of what follows the damage that it does see.

#include <filesystem>
#include <functional>

#include "storage/records/journal.h"
#include "storage/records/records.h"

namespace tablecue {

struct LoggedWrite {
  JournalMark mark{};
  Batch batch{};  // Without the mark and the count.
};

// Every write that is whole in the logs of the database in `folder`, oldest first. Their marks show any holes.
void salvage_logs(const std::filesystem::path& folder, const std::function<void(const LoggedWrite&)>& visit);

}  // namespace tablecue
