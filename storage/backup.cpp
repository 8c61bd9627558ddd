#include "storage/backup.h"

#include "storage/copy.h"

namespace tablecue {
namespace {

namespace fs = std::filesystem;

const std::string restored_message = "the data directory was restored from a backup";

// Checks the copy, and only then gives it the FORMAT file that lets it be opened.
JournalMark seal(DataDirectory& copy, const JournalMark& at_least) {
  const HighWater high_water(copy.high_water());
  high_water.write(at_least);
  const JournalMark mark = verify_database(copy, nullptr);
  high_water.write(mark);
  high_water.sync();
  copy.set_distrust(restored_message);
  copy.finish_creation();
  return mark;
}

}  // namespace

void back_up(const DataDirectory& directory, const Database& database, const fs::path& folder) {
  const fs::path snapshot = directory.path() / "backup.tmp";
  make_copy(folder, [&](DataDirectory& copy) {
    // A read that meets the journal's write may be torn. The mark then only loses its use as a check.
    const JournalMark at_least = read_high_water(directory.high_water()).value_or(JournalMark{});
    fs::remove_all(snapshot);
    try {
      database.checkpoint(snapshot);
      copy_folder_durably(snapshot, copy.database());
    } catch (...) {
      fs::remove_all(snapshot);
      throw;
    }
    fs::remove_all(snapshot);
    seal(copy, at_least);
  });
}

JournalMark restore(const fs::path& backup, const fs::path& data_dir) {
  if (!DataDirectory::exists(backup))
    throw StorageError(fmt::format("{} is not a backup of tablecue", backup.string()));
  const DataDirectory source(backup);
  JournalMark mark = verify_database(source, nullptr);
  make_copy(data_dir, [&](DataDirectory& copy) {
    copy_folder_durably(source.database(), copy.database());
    mark = seal(copy, mark);
  });
  return mark;
}

}  // namespace tablecue
