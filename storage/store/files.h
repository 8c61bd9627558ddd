#pragma once

// Small files beside the database. All of these throw a StorageError that names the path and the cause.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tablecue {

class FileDescriptor {
 public:
  // As open(2), with O_CLOEXEC; a new file is the owner's alone.
  FileDescriptor(const std::filesystem::path& path, int flags);
  ~FileDescriptor();
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;

  int get() const { return descriptor_; }
  void write_at_start(std::string_view bytes) const;
  void sync() const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

// Null if there is no such file.
std::optional<std::string> read_small_file(const std::filesystem::path& path);

// Those directly in the folder, in the order of the numbers that name them. None if the folder is missing.
std::vector<std::filesystem::path> numbered_files(const std::filesystem::path& folder, std::string_view extension);

// Syncs the file and its folder.
void write_durably(const std::filesystem::path& path, std::string_view bytes);

// A file or a folder.
void sync_path(const std::filesystem::path& path);

// Makes the folder, for its owner alone, and any above it, and syncs their entries.
void create_folder_durably(const std::filesystem::path& path);

}  // namespace tablecue
