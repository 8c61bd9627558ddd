#pragma once

// A file system for RocksDB that knows which bytes are synced, and fails when it is told to.

#include <filesystem>
#include <functional>
#include <memory>
#include <random>
#include <string>

namespace rocksdb {
class Env;
}

namespace tablecue::testing {

class FaultyDisk {
 public:
  // What is about to be done to a file.
  struct Step {
    bool is_sync{};  // Else an append.
    std::filesystem::path file{};

    bool is_on_log() const { return file.extension() == ".log"; }
  };

  enum class Fault {
    none,
    failed_sync,  // For a sync. The bytes may reach the disk all the same.
    full_disk,    // For an append, of which half fits. All later ones fail.
    flipped_bit   // For an append, which reports success.
  };

  enum class Tail { dropped, torn };

  // `before` is called ahead of each step, while all other changes to files wait.
  FaultyDisk(unsigned seed, std::function<Fault(const Step&)> before);
  ~FaultyDisk();

  rocksdb::Env* env() const { return env_.get(); }

  // Only from within `before`. Does to the database in `folder`, or to a copy of it there, what a power cut would:
  // unsynced bytes go, or a random end of them, and so do new files that no sync of their folder has made durable.
  void cut_power(const std::filesystem::path& folder, Tail tail);

 private:
  class Files;
  class File;

  std::shared_ptr<Files> files_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace tablecue::testing
