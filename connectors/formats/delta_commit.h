#pragma once

// The files of a Delta log, parsed. All of it throws a ReadFault at damage.

#include <set>
#include <string>
#include <string_view>

#include "connectors/formats/json.h"
#include "rules/definition/spec.h"
#include "rules/table/notice.h"

namespace tablecue {

struct DeltaMetadata {
  std::string id{};   // In lower case.
  TextMap columns{};  // Each partition column's physical name to its logical one.
};

struct DeltaCommit {
  bool data_change{};
  std::string operation{};
  std::optional<WallTime> timestamp{};
  std::optional<DeltaMetadata> metadata{};
  std::set<PartitionValues> partitions{};  // Of the actions that change data, by physical name.
  bool too_many_partitions{};              // Then there are none.
  bool lacks_partition_values{};           // An action that changes data has none.
};

// Takes a commit file piece by piece, and holds one line at a time.
class DeltaCommitParser {
 public:
  void feed(std::string_view piece);
  DeltaCommit finish();

 private:
  void take_line();
  void take_file_action(Json action);

  JsonParser json_;
  std::string line_;
  std::size_t line_number_{};
  bool has_action_{};
  std::size_t partition_bytes_{};
  DeltaCommit commit_;
};

DeltaCommit parse_delta_commit(std::string_view bytes);

// The table's metadata in a version's checksum file, N.crc, if its writer put it there.
std::optional<DeltaMetadata> parse_delta_checksum(std::string_view bytes);

}  // namespace tablecue
