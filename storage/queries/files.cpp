#include "storage/queries/files.h"

#include "rules/calendar/calendar.h"
#include "rules/run/ranges.h"
#include "rules/table/file_paths.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

// Returns false to stop.
using FileVisitor = std::function<bool(const TableName&, const DataFile&)>;

// Retention keeps the records that an open run's range covers.
bool scan_arrivals(const Reader& reader, const TableName& table, const Range& range, const FileVisitor& visit) {
  std::map<std::string, DataFile> files;
  scan_log(reader, table, Sequence{range.from.sequence.value + 1}, Direction::newer, [&](LogEntry entry) {
    for (LoggedCommit& logged : entry.record.commits) {
      if (!covers(range, logged, entry.record.sequence)) continue;
      Commit& commit = logged.commit;
      // Format 1 kept only the id, which is the path, an "@" and a tag.
      if (const std::string path = commit.id.substr(0, commit.id.rfind('@'));
          commit.files.empty() && commit.partition_problem.empty() && path != commit.id && is_data_file({}, path))
        commit.files.push_back({path});
      for (const DataFile& file : commit.files) files[file.path] = file;
    }
    return entry.record.sequence < range.to.sequence;
  });
  return std::ranges::all_of(files, [&](const auto& item) { return visit(table, item.second); });
}

// From the table's beginning, which its log may no longer hold. Other partitions' folders cost one seek each.
bool scan_all(const Reader& reader, const Run& run, const TableName& table, const Range& range,
              const FileVisitor& visit) {
  const std::string prefix = keys::files(table, range.to.life);
  const auto at = reader.iterate(prefix);
  std::optional<DataFile> newest;
  std::string wanted_folder;
  for (bool is_there = at->seek_at_or_after(prefix); is_there;) {
    auto file = decode<DataFile>(at->value());
    std::string folder = keys::files_beside(table, range.to.life, file.path);
    if (range.partition_by && folder != wanted_folder &&
        !writes_to(*range.partition_by, table, {.partitions = {partition_of_path(file.path)}}, *run.partition)) {
      folder.back() = '\1';
      is_there = at->seek_at_or_after(folder);
      continue;
    }
    wanted_folder = std::move(folder);
    if (Sequence{keys::last_number_of(at->key())} <= range.to.sequence) {
      if (newest && newest->path != file.path && !visit(table, *newest)) return false;
      newest = std::move(file);
    }
    is_there = at->next();
  }
  return !newest || visit(table, *newest);
}

}  // namespace

RunFiles files_of_run(const Reader& reader, const Run& run, bool all) {
  RunFiles files;
  const auto visit = [&](const TableName& table, const DataFile& file) {
    files.add(table, file);
    return all || !files.is_truncated();
  };
  for (const auto& [table, range] : run.tables) {
    if (!range.has_files || range.from == range.to) continue;
    if (!(range.from.has_data() ? scan_arrivals(reader, table, range, visit)
                                : scan_all(reader, run, table, range, visit)))
      break;
  }
  return files;
}

}  // namespace tablecue
