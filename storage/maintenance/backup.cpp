#include "storage/maintenance/backup.h"

#include "storage/maintenance/copy.h"

namespace tablecue {
namespace {

namespace fs = std::filesystem;

const std::string restored_message = "the data directory was restored from a backup";

}  // namespace

void back_up(const DataDirectory& directory, const Database& database, const fs::path& folder) {
  const fs::path scratch = directory.backup_scratch();
  make_copy(directory, folder, [&](DataDirectory& copy) {
    // A read that meets the journal's write may be torn. The mark then only loses its use as a check.
    const JournalMark at_least = read_high_water(directory.high_water()).value_or(JournalMark{});
    try {
      create_folder_durably(scratch);
      database.checkpoint(scratch / "db");
      copy_folder_durably(scratch / "db", copy.database());
    } catch (...) {
      fs::remove_all(scratch);
      throw;
    }
    fs::remove_all(scratch);
    seal_copy(copy, at_least, restored_message);
  });
}

JournalMark restore(const fs::path& backup, const fs::path& data_dir) {
  const DataDirectory source(backup, DataDirectory::Use::read);
  JournalMark mark = verify_database(source);
  make_copy(source, data_dir, [&](DataDirectory& copy) {
    copy_folder_durably(source.database(), copy.database());
    mark = seal_copy(copy, mark, restored_message, source.format());
  });
  return mark;
}

void back_up_with_links(const DataDirectory& directory, const Database& database, const fs::path& folder) {
  make_copy(folder, [&](DataDirectory& copy) {
    const JournalMark at_least = read_high_water(directory.high_water()).value_or(JournalMark{});
    database.checkpoint(copy.database());
    seal_copy(copy, at_least, restored_message);
  });
}

void with_temporary_backup(const DataDirectory& directory, const Database& database,
                           const std::function<void(const DataDirectory&)>& use) {
  const fs::path scratch = directory.backup_scratch();
  std::error_code ignored;  // The next start removes what is left.
  try {
    back_up_with_links(directory, database, scratch);
    use(DataDirectory(scratch, DataDirectory::Use::read));
  } catch (...) {
    fs::remove_all(scratch, ignored);
    throw;
  }
  fs::remove_all(scratch, ignored);
}

JournalMark restore_fetched(const fs::path& data_dir, int format,
                            const std::function<void(const DataDirectory&)>& fetch) {
  JournalMark mark;
  make_copy(data_dir, [&](DataDirectory& copy) {
    fetch(copy);
    mark = seal_copy(copy, read_high_water(copy.high_water()).value_or(JournalMark{}), restored_message, format);
  });
  return mark;
}

}  // namespace tablecue
