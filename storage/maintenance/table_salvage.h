#pragma once

// Reads what is left of RocksDB's table files, for a repair. RocksDB's own RepairDB works in place, keeps nothing of a
// file after its first bad block, and replays a log across its holes.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "storage/store/rocks.h"

namespace tablecue {

// Records that a table file held and that cannot be read.
struct TableLoss {
  std::string file{};
  std::string cause{};
  // They lay within these keys. Null where that is not known.
  std::optional<std::string> from{};
  std::optional<std::string> to{};
};

struct TableSalvage {
  bool has_manifest{};  // Without it, nothing tells that a file is missing.
  std::vector<TableLoss> losses{};
};

// Visits the newest readable value of every key, leaving out the logs and changing nothing. Where the files must be
// read one by one, erased records may come back. `empty_folder` must hold no log.
TableSalvage salvage_tables(const DataDirectory& directory, const std::filesystem::path& empty_folder,
                            const RecordVisitor& visit);

}  // namespace tablecue
