#pragma once

#include <future>
#include <optional>

#include "app/config/load.h"
#include "storage/queries/recovery.h"
#include "storage/store/database.h"

namespace tablecue {

// A node's data directory and database. They are opened once its configuration has proved good, unless that is one
// which it has loaded before: then they are read while the rest of it is.
class NodeStore {
 public:
  explicit NodeStore(rocksdb::Env* env) : env_(env) {}

  // For the first load, and for later ones.
  Reuse reuse_at_start();
  static Reuse reuse();

  // Each opens it, unless that is done. The second migrates it too.
  DataDirectory& open_directory(const std::string& path);
  Database& open_database();

  Recovered recover();

 private:
  rocksdb::Env* env_;
  std::optional<DataDirectory> directory_;
  std::optional<Database> database_;
  std::future<Recovered> recovering_;
};

}  // namespace tablecue
