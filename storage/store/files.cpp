#include "storage/store/files.h"

#include <algorithm>
#include <array>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/records/journal.h"

namespace tablecue {
namespace {

namespace fs = std::filesystem;

StorageError failure(std::string_view action, const fs::path& path) {
  const int error = errno;
  const bool is_full = error == ENOSPC || error == EDQUOT;
  return StorageError(fmt::format("cannot {} {}: {}. {}, then try again.", action, path.string(),
                                  std::generic_category().message(error),
                                  is_full ? "Free some space" : "Check the disk and the folder's permissions"));
}

}  // namespace

FileDescriptor::FileDescriptor(const fs::path& path, int flags)
    : path_(path), descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0600)) {
  if (descriptor_ < 0) throw failure("open", path);
}

FileDescriptor::~FileDescriptor() { close(descriptor_); }

void FileDescriptor::write_at_start(std::string_view bytes) const {
  errno = ENOSPC;  // What a short write means.
  if (pwrite(descriptor_, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) throw failure("write", path_);
}

void FileDescriptor::sync() const {
  if (fsync(descriptor_) != 0) throw failure("sync", path_);
}

std::optional<std::string> read_small_file(const fs::path& path) {
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) return std::nullopt;
  const FileDescriptor file(path, O_RDONLY);
  std::array<char, 4096> buffer{};
  const ssize_t size = read(file.get(), buffer.data(), buffer.size());
  if (size < 0) throw failure("read", path);
  return std::string(buffer.data(), size);
}

std::vector<fs::path> numbered_files(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> files;
  if (access(folder.c_str(), R_OK | X_OK) != 0) {
    if (errno == ENOENT) return files;
    throw failure("list", folder);
  }
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == extension) files.push_back(entry.path());
  }
  std::ranges::sort(files, {}, [](const fs::path& path) { return std::pair(path.native().size(), path.native()); });
  return files;
}

void write_durably(const fs::path& path, std::string_view bytes) {
  const FileDescriptor file(path, O_WRONLY | O_CREAT | O_TRUNC);
  file.write_at_start(bytes);
  file.sync();
  sync_path(path.parent_path());
}

void sync_path(const fs::path& path) { FileDescriptor(path, O_RDONLY).sync(); }

void create_folder_durably(const fs::path& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) return;
  create_folder_durably(path.parent_path());
  if (mkdir(path.c_str(), 0700) != 0 && !(errno == EEXIST && fs::is_directory(path))) {
    throw failure("make the folder", path);
  }
  sync_path(path.parent_path());
}

}  // namespace tablecue
