#pragma once

#include "connectors/formats/partitions.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/store.h"

namespace tablecue {

// How far a Delta log has been read, and what tells it from another log in its place.
struct DeltaCursor {
  std::int64_t version{-1};  // The last that was read,
  std::string writing{};     // its file's state,
  WallTime modified{};
  std::string digest{};        // its commit's content, if that was read,
  std::string first_digest{};  // and version 0's, if that was ever seen.
  TableIdentity identity{};
  TextMap columns{};
  bool is_described{};  // The id and the columns are from the table's state, not from what commits happened to say.
  bool is_catalog_managed{};

  std::int64_t first_newest{-1};  // The newest version when this log was found.
  std::int64_t last_change{-1};
  std::int64_t oldest{};        // The oldest version that can be loaded,
  std::string oldest_file{};    // and the file that it is loaded from; empty if none can be.
  std::int64_t vacuumed{};      // The last VACUUM.
  std::int64_t checkpoint{-1};  // The newest that has been seen.
  PartitionLedger ledger{};

  static DeltaCursor decode(std::string_view text);
  std::string encode() const;

  void move_to(std::int64_t to, const StoredFile& file, std::string content_digest);
};

}  // namespace tablecue
