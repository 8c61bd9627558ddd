#include "app/daemon/node_store.h"

#include "storage/migration/migrate.h"
#include "storage/records/keys.h"
#include "storage/replica/replica.h"
#include "storage/store/files.h"

namespace tablecue {

Reuse NodeStore::reuse() { return {.create_folder = create_folder_durably}; }

Reuse NodeStore::reuse_at_start() {
  Reuse at_start = reuse();
  at_start.has_definitions = [this](const Config& settings) {
    const DataDirectory& directory = open_directory(settings.data_dir);
    if (directory.is_new() || directory.format() != data_format || is_replica(open_database())) return false;
    recovering_ = std::async(std::launch::async, [this] { return tablecue::recover(*database_); });
    return database_->get(keys::sources()) == settings.sources;
  };
  return at_start;
}

DataDirectory& NodeStore::open_directory(const std::string& path) {
  return directory_ ? *directory_ : directory_.emplace(path);
}

Database& NodeStore::open_database() {
  if (database_) return *database_;
  migrate(*directory_);
  return database_.emplace(*directory_, env_);
}

Recovered NodeStore::recover() { return recovering_.valid() ? recovering_.get() : tablecue::recover(*database_); }

}  // namespace tablecue
