#pragma once

// The list of the files of a backup in a store.

#include <optional>
#include <string>
#include <vector>

namespace tablecue {

// One part is in memory at a time, in a few copies.
constexpr std::size_t backup_part_bytes = std::size_t{8} << 20;

struct BackupPart {
  std::string object{};
  std::size_t size{};
  std::string sha256{};
};

struct BackupFile {
  std::string name{};  // In the data directory.
  std::vector<BackupPart> parts{};
};

struct BackupManifest {
  int format{};
  std::vector<BackupFile> files{};
};

std::string manifest_text(const BackupManifest& manifest);

// Nothing if it is damaged. Of a newer format it has only the number.
std::optional<BackupManifest> parse_backup_manifest(const std::string& text);

}  // namespace tablecue
