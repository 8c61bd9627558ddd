#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "storage/files.h"

namespace tablecue {

// Raised with every change to a key, a record or a file that an older program could misread.
constexpr int data_format = 1;

// Sole use of a data directory, for as long as this lives.
class DataDirectory {
 public:
  // Makes the folder if it is missing. Throws a StorageError, leaving the folder untouched, if it is in use or has
  // another format.
  explicit DataDirectory(const std::filesystem::path& path);

  // Whether a whole data directory was ever made there.
  static bool exists(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path database() const { return path_ / "db"; }
  std::filesystem::path high_water() const { return path_ / "high-water"; }

  // A new directory has no database. Whoever makes one calls finish_creation once it is durable; until then a crash
  // leaves the directory new.
  bool is_new() const { return is_new_; }
  void finish_creation();

  // Set in a backup and after a repair, where runs may have started that the journal does not know. It is the
  // message for the runs that become unknown.
  std::optional<std::string> distrust() const;
  void set_distrust(const std::optional<std::string>& message) const;

  std::uintmax_t free_bytes() const;

 private:
  std::filesystem::path path_;
  std::optional<FileDescriptor> lock_;
  bool is_new_{};
};

}  // namespace tablecue
