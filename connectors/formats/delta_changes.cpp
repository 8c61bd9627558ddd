#include "connectors/formats/delta_changes.h"

#include <algorithm>
#include <unordered_map>

#include "base/encoding.h"
#include "connectors/formats/delta_state.h"
#include "connectors/stores/fault.h"
#include "rules/table/file_paths.h"

namespace tablecue {

DeltaCommit sum_commit(DeltaLog& log, const LogVersion& commit, const TextMap& columns,
                       const std::function<bool(const std::string&)>& is_present, PartitionSums& sums) {
  struct Unplaced {
    bool changes_rows{};
    std::optional<std::string> partition{};
  };
  std::unordered_map<std::uint64_t, Unplaced> unplaced;
  const auto take = [&](const DeltaFile& file) {
    std::optional<std::string> key = file.partition;
    if (!key) {
      // Most writers name a folder for each column, which spares a search for the file's add.
      const auto values = columns.empty() ? PartitionValues{} : partition_of_path(percent_decoded(file.path));
      key = partition_key(values);
      if (!columns.empty() &&
          !(std::ranges::equal(values, columns, {}, &PartitionValues::value_type::first, &TextMap::value_type::first) &&
            is_present(*key))) {
        unplaced[file.hash] = {file.changes_rows};
        return;
      }
    }
    sums.add(*key, file.is_added ? file.hash : 0 - file.hash, file.changes_rows);
  };
  DeltaCommit result{log.read_json(*commit.commit, take)};
  if (unplaced.empty()) return result;

  std::string cause = "the table did not have them";
  try {
    visit_files_at(
        log, commit.version - 1, [] {},
        [&](const DeltaFile& file) {
          if (const auto found = unplaced.find(file.hash); found != unplaced.end())
            found->second.partition = file.partition;
        });
  } catch (const ReadFault& fault) {
    if (fault.status() == Reading::Status::failing) throw;
    cause = fault.what();
  }
  for (const auto& [hash, file] : unplaced) {
    if (file.partition) {
      sums.add(*file.partition, 0 - hash, file.changes_rows);
    } else if (file.changes_rows) {
      result.partition_problem = "it removes files without naming their partitions, and " + cause;
    }
  }
  return result;
}

void sum_version(DeltaLog& log, std::int64_t version, PartitionSums& sums) {
  visit_files_at(
      log, version, [&] { sums.clear(); }, [&](const DeltaFile& file) { sums.add(*file.partition, file.hash, true); });
}

}  // namespace tablecue
