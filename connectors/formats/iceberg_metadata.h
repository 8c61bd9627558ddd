#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/iceberg_columns.h"

namespace tablecue {

// Packed or unpacked; a larger file or catalog reply is damaged.
constexpr std::size_t max_metadata_bytes = std::size_t{64} << 20;

constexpr std::int64_t no_snapshot = -1;
// PyIceberg erases the link to a parent that it expires, so its child would pass for the table's first snapshot.
constexpr std::int64_t erased_parent = -2;

struct Snapshot {
  std::int64_t id{};
  std::int64_t parent{no_snapshot};
  std::int64_t sequence{};  // 0 in format version 1.
  std::int64_t milliseconds{};
  std::string operation{};
  bool data_change{true};
  std::optional<std::int64_t> rows{};  // In the whole table.
  std::uint64_t files_moved{};         // The data files that its summary says it adds and deletes.
  // The table's rows, files, bytes and sequence number after it and before it. Empty if its summary does not tell.
  std::string totals{};
  std::string totals_before{};
  std::string manifest_list{};
  std::vector<std::string> manifests{};  // Format version 1 may have these in place of a list.
};

// The branch main came to point at a snapshot.
struct Move {
  std::int64_t snapshot{no_snapshot};
  std::int64_t milliseconds{};

  bool operator==(const Move&) const = default;
};

struct IcebergMetadata {
  std::string uuid{};  // In lower case; format version 1 may have none.
  std::string location{};
  IcebergColumns columns{};
  Move current{};  // Its time is that of the last update of any kind.
  std::map<std::int64_t, Snapshot> snapshots{};
  std::vector<Move> log{};
};

// A metadata file, gzipped or not, or a catalog's reply that holds one. Throws a ReadFault.
IcebergMetadata parse_iceberg_metadata(std::string_view bytes);

// The snapshots that make the difference between two heads of main.
struct SnapshotDifference {
  std::vector<const Snapshot*> added{};  // Newest first, as are those undone.
  std::vector<const Snapshot*> undone{};
  bool is_complete{true};  // False if some have expired.
};

// `from_totals` tell the child of an expired `from` that no longer names it.
SnapshotDifference difference_between(const IcebergMetadata& metadata, std::int64_t from, std::string_view from_totals,
                                      std::int64_t to);

// The snapshot, its parent, and so on until one has expired.
std::vector<std::int64_t> ancestors_of(const IcebergMetadata& metadata, std::int64_t snapshot);

// The moves of main after `last`, oldest first. They end at the current snapshot, whatever the log lacks.
std::vector<Move> moves_after(const IcebergMetadata& metadata, const Move& last);

}  // namespace tablecue
