#include "connectors/feeds/object_names.h"

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/feeds/ids.h"

namespace tablecue {
namespace {

constexpr std::string_view hive_null = "__HIVE_DEFAULT_PARTITION__";
// Hadoop's S3 clients stand an empty object with this ending for a folder.
constexpr std::string_view folder_ending = "_$folder$";

bool is_hidden(std::string_view name) { return name.starts_with('_') || name.starts_with('.'); }

// Hive and Spark write a folder's special characters as %XX.
void add_column(PartitionValues& partition, std::string_view folder) {
  const std::size_t equals = folder.find('=');
  if (equals == 0 || equals == std::string_view::npos) return;
  const std::string_view value = folder.substr(equals + 1);
  std::optional<std::string>& entry = partition[valid_utf8(percent_decoded(folder.substr(0, equals)))];
  entry.reset();
  if (!value.empty() && value != hive_null) entry = valid_utf8(percent_decoded(value));
}

}  // namespace

std::optional<Commit> commit_of_file(const TableSpec& table, std::string_view path, std::string_view tag) {
  PartitionValues partition;
  std::string_view name = path;
  for (std::size_t slash = name.find('/'); slash != std::string_view::npos; slash = name.find('/')) {
    if (is_hidden(name)) return std::nullopt;
    add_column(partition, name.substr(0, slash));
    name.remove_prefix(slash + 1);
  }
  const bool is_data = !name.empty() && !is_hidden(name) && !name.ends_with(folder_ending);
  if (table.marker.empty() ? !is_data : name != table.marker) return std::nullopt;

  Commit commit{.id = fit_id(fmt::format("{}@{}", path, tag))};
  if (!partition.empty()) commit.partitions.push_back(std::move(partition));
  return commit;
}

}  // namespace tablecue
