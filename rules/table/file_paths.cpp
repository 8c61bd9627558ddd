#include "rules/table/file_paths.h"

#include <algorithm>

#include <boost/algorithm/string/split.hpp>
#include <fnmatch.h>

#include "base/encoding.h"
#include "base/text.h"

namespace tablecue {
namespace {

using Names = std::vector<std::string>;

// Hadoop's S3 clients stand an empty object with this ending for a folder.
constexpr std::string_view folder_ending = "_$folder$";

Names names_in(std::string_view path) {
  Names names;
  boost::split(names, path, [](char sign) { return sign == '/'; });
  return names;
}

bool is_hidden(std::string_view name) { return name.starts_with('_') || name.starts_with('.'); }

// As in a .gitignore: a glob with no slash before its end matches at any depth, and a folder takes in all under it.
bool matches_glob(std::string_view glob, const Names& path) {
  const bool only_folders = glob.ends_with('/');
  if (only_folders) glob.remove_suffix(1);
  Names parts = names_in(glob);
  if (parts.size() == 1) parts.insert(parts.begin(), "**");
  // Whether the parts so far can take up that many names.
  std::vector<char> reached(path.size() + 1);
  reached.front() = 1;
  for (const std::string& part : parts) {
    if (part.empty()) continue;
    if (part == "**") {
      std::fill(std::ranges::find(reached, 1), reached.end(), 1);
      continue;
    }
    for (std::size_t count = path.size(); count > 0; --count) {
      reached[count] =
          static_cast<char>(reached[count - 1] != 0 && fnmatch(part.c_str(), path[count - 1].c_str(), 0) == 0);
    }
    reached.front() = 0;
  }
  if (only_folders) reached.pop_back();
  return std::ranges::count(reached, 1) > 0;
}

}  // namespace

PartitionValues partition_of_path(std::string_view path) {
  Names folders = names_in(path);
  folders.pop_back();
  PartitionValues partition;
  for (const std::string_view folder : folders) {
    const std::size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    // Hive and Spark write a folder's special characters as %XX.
    const std::string_view value = folder.substr(equals + 1);
    std::optional<std::string>& entry = partition[valid_utf8(percent_decoded(folder.substr(0, equals)))];
    entry.reset();
    if (!value.empty() && value != hive_null) entry = valid_utf8(percent_decoded(value));
  }
  return partition;
}

bool is_data_file(const TableSpec& table, std::string_view path) {
  const Names names = names_in(path);
  const std::string& name = names.back();
  if (name.empty() || name == table.marker || name.ends_with(folder_ending) || std::ranges::any_of(names, is_hidden))
    return false;
  const auto matches = [&](const std::string& glob) { return matches_glob(glob, names); };
  return (table.include.empty() || std::ranges::any_of(table.include, matches)) &&
         std::ranges::none_of(table.exclude, matches);
}

bool is_marker(const TableSpec& table, std::string_view path) {
  if (table.marker.empty() || !path.ends_with(table.marker)) return false;
  const Names names = names_in(path);
  // `include` says which files count, and a marker is none of them; but nothing counts in an excluded folder.
  const auto excludes_folder = [&](const std::string& glob) {
    return matches_glob(glob.ends_with('/') ? glob : glob + '/', names);
  };
  return names.back() == table.marker && std::none_of(names.begin(), names.end() - 1, is_hidden) &&
         std::ranges::none_of(table.exclude, excludes_folder);
}

}  // namespace tablecue
