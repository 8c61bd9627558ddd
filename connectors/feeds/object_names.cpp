#include "connectors/feeds/object_names.h"

#include "connectors/feeds/ids.h"
#include "rules/table/file_paths.h"

namespace tablecue {

std::string id_of_file(std::string_view path, std::string_view tag) { return fit_id(fmt::format("{}@{}", path, tag)); }

std::optional<Commit> commit_of_file(const TableSpec& table, std::string_view path, std::string_view tag,
                                     std::optional<std::uint64_t> size) {
  if (!(table.marker.empty() ? is_data_file(table, path) : is_marker(table, path))) return std::nullopt;
  Commit commit{.id = id_of_file(path, tag)};
  if (PartitionValues partition = partition_of_path(path); !partition.empty())
    commit.partitions.push_back(std::move(partition));
  if (table.marker.empty()) commit.files.push_back({std::string(path), size});
  return commit;
}

}  // namespace tablecue
