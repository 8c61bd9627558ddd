#include "storage/copy.h"

#include <vector>

#include "storage/journal.h"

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

}  // namespace

void make_copy(const fs::path& folder, const std::function<void(DataDirectory&)>& fill) try {
  if (!contents_of(folder).empty()) {
    throw StorageError(fmt::format(
        "{} is not empty, and nothing is ever overwritten. Move it aside, or name another folder.", folder.string()));
  }
  DataDirectory copy(folder);
  try {
    fill(copy);
  } catch (...) {
    for (const fs::path& made : contents_of(folder)) fs::remove_all(made);
    throw;
  }
} catch (const fs::filesystem_error& error) {
  throw StorageError(error.what());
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
