#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "storage/records/records.h"
#include "storage/store/files.h"

namespace tablecue {

// A lock on a data directory, for as long as this lives.
class DataDirectory {
 public:
  enum class Use {
    serve,   // Makes the folder if it is missing.
    fill,    // Makes it for a copy, which nothing opens unless it is finished.
    read,    // Changes nothing, and lets others read too.
    salvage  // As `read`, but the FORMAT file may be lost.
  };

  // Throws a StorageError, leaving the folder untouched, if it is in use or has a newer format.
  explicit DataDirectory(const std::filesystem::path& path, Use use = Use::serve);

  // False only in a new directory, or one that is being salvaged.
  bool has_format() const { return format_ > 0; }
  int format() const { return format_; }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path database() const;
  std::filesystem::path high_water() const { return path_ / "high-water"; }
  std::filesystem::path backup_scratch() const { return path_ / "backup.tmp"; }

  // A new directory has no database. Whoever makes one calls finish_creation once it is durable; until then a crash
  // leaves the directory new.
  bool is_new() const { return !unfinished_format_.empty(); }
  void finish_creation(int format = data_format);

  // Returns the folder for a database of the present format, which the second call puts in the place of the old.
  std::filesystem::path begin_upgrade() const;
  void finish_upgrade();

  // Set in a backup and after a repair, where runs may have started that the journal does not know. It is the
  // message for the runs that become unknown.
  std::optional<std::string> restore_note() const;
  void set_restore_note(const std::optional<std::string>& message) const;

  std::uintmax_t free_bytes() const;

 private:
  void begin_creation(std::string_view marker);
  void write_format(const std::filesystem::path& draft, int format);
  void replace_database() const;

  std::filesystem::path path_;
  std::optional<FileDescriptor> lock_;
  std::filesystem::path unfinished_format_;
  int format_{};
};

}  // namespace tablecue
