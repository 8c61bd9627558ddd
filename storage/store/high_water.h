#pragma once

// A copy of the journal's last mark, kept outside RocksDB's log. Some damage to that log reads as its end; a log that
// ends before this mark has lost acknowledged writes. The copy follows each sync, so it is never ahead of the truth.

#include <filesystem>
#include <optional>

#include "storage/records/records.h"
#include "storage/store/files.h"

namespace tablecue {

// Null if the file is missing or damaged.
std::optional<JournalMark> read_high_water(const std::filesystem::path& file);

class HighWater {
 public:
  explicit HighWater(const std::filesystem::path& file);

  // Survives the process at once, and a power cut after the next sync.
  void write(const JournalMark& mark) const;
  void sync() const { file_.sync(); }

 private:
  FileDescriptor file_;
};

}  // namespace tablecue
