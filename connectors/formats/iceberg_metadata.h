#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tablecue {

// Packed or unpacked; a larger file or catalog reply is damaged.
constexpr std::size_t max_metadata_bytes = std::size_t{64} << 20;

constexpr std::int64_t no_snapshot = -1;

struct Snapshot {
  std::int64_t id{};
  std::int64_t parent{no_snapshot};
  std::int64_t sequence{};  // 0 in format version 1.
  std::int64_t milliseconds{};
  std::string operation{};
  bool data_change{true};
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
  bool is_partitioned{};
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

// `from_sequence` bridges the case that `from` has expired and its child no longer names it.
SnapshotDifference difference_between(const IcebergMetadata& metadata, std::int64_t from, std::int64_t from_sequence,
                                      std::int64_t to);

// The moves of main after `last`, oldest first. They end at the current snapshot, whatever the log lacks.
std::vector<Move> moves_after(const IcebergMetadata& metadata, const Move& last);

}  // namespace tablecue
