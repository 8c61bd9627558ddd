#include "storage/maintenance/copy.h"

#include <algorithm>
#include <vector>

#include "storage/store/database.h"

namespace tablecue {
namespace {

namespace fs = std::filesystem;

// The root of a file system is empty enough.
std::vector<fs::path> contents_of(const fs::path& folder) {
  std::vector<fs::path> contents;
  if (!fs::exists(folder)) return contents;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename() != "lost+found") contents.push_back(entry.path());
  }
  return contents;
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  const fs::path outer = fs::canonical(folder);
  const fs::path inner = fs::weakly_canonical(fs::absolute(path));
  return std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
}

}  // namespace

void make_copy(const DataDirectory& source, const fs::path& folder,
               const std::function<void(DataDirectory&)>& fill) try {
  if (lies_within(folder, source.path())) {
    throw StorageError(fmt::format("{} lies within {}, which is to be copied. Name a folder outside it.",
                                   folder.string(), source.path().string()));
  }
  make_copy(folder, fill);
} catch (const fs::filesystem_error& error) {
  throw StorageError(error.what());
}

void make_copy(const fs::path& folder, const std::function<void(DataDirectory&)>& fill) try {
  if (!contents_of(folder).empty()) {
    throw StorageError(fmt::format(
        "{} is not empty, and nothing is ever overwritten. Move it aside, or name another folder.", folder.string()));
  }
  DataDirectory copy(folder, DataDirectory::Use::fill);
  try {
    fill(copy);
  } catch (...) {
    // The FORMAT file goes last, so that what a crash leaves here is still known as an unfinished copy.
    std::vector<fs::path> made = contents_of(folder);
    std::ranges::partition(made, [](const fs::path& path) { return path.stem() != "FORMAT"; });
    for (const fs::path& path : made) fs::remove_all(path);
    throw;
  }
} catch (const fs::filesystem_error& error) {
  throw StorageError(error.what());
}

JournalMark seal_copy(DataDirectory& copy, const JournalMark& at_least, const std::string& restore_note, int format) {
  const HighWater high_water(copy.high_water());
  high_water.write(at_least);
  const JournalMark mark = verify_database(copy);
  high_water.write(mark);
  high_water.sync();
  copy.set_restore_note(restore_note);
  copy.finish_creation(format);
  return mark;
}

void copy_folder_durably(const fs::path& from, const fs::path& to) {
  create_folder_durably(to);
  for (const auto& entry : fs::directory_iterator(from)) {
    if (!entry.is_regular_file()) continue;
    const fs::path copy = to / entry.path().filename();
    fs::copy_file(entry.path(), copy);
    fs::permissions(copy, fs::perms::owner_read | fs::perms::owner_write);
    sync_path(copy);
  }
  sync_path(to);
}

}  // namespace tablecue
