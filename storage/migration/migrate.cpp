#include "storage/migration/migrate.h"

#include <spdlog/spdlog.h>

#include "base/text.h"
#include "storage/migration/format_1.h"
#include "storage/store/database.h"
#include "storage/store/rocks.h"

namespace tablecue {

void migrate(DataDirectory& directory) try {
  if (directory.is_new() || directory.format() == data_format) return;
  spdlog::info("upgrading the data directory from format {} to {}", directory.format(), data_format);
  verify_database(directory);
  {
    const auto old = open_read_only(database_options(nullptr), directory);
    UnloggedDatabase upgraded(directory.begin_upgrade(), directory.path());
    for_each_record(*old, "", directory.path(), [&](std::string_view key, std::string_view value) {
      const auto converted = format_1::convert(key, value);
      if (!converted) throw damage(directory.path(), fmt::format("the record {} is malformed", quote(key)));
      for (const Batch::Write& write : converted->writes) upgraded.put(write.key, *write.value);
    });
    upgraded.flush();
  }
  directory.finish_upgrade();
} catch (const std::filesystem::filesystem_error& error) {
  throw StorageError(error.what());
}

}  // namespace tablecue
