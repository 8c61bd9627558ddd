#pragma once

#include <memory>
#include <span>
#include <thread>

#include "storage/records/journal.h"
#include "storage/records/records.h"
#include "storage/store/data_directory.h"
#include "storage/store/high_water.h"

namespace rocksdb {
class DB;
class Env;
}  // namespace rocksdb

namespace tablecue {

// Reads the whole database without changing it, and returns its last write. Throws a StorageError if any write is
// missing or damaged.
JournalMark verify_database(const DataDirectory& directory);

// Table files past this total are checked after the database opens, so that a start does not grow with history.
constexpr std::uint64_t max_bytes_checked_before_opening = std::uint64_t{32} << 20;

// The RocksDB of a data directory. Every failure is a StorageError.
class Database final : public Reader {
 public:
  // Makes the database if the directory is new; any other has been migrated. One that has lost or damaged records is
  // refused untouched. Damage that the later check of a large one finds ends the process; every read checks its own
  // block meanwhile. `env` stands in for the file system, in tests.
  explicit Database(DataDirectory& directory, rocksdb::Env* env = nullptr);
  ~Database() override;

  std::optional<std::string> get(const std::string& key) const override;
  std::unique_ptr<KeyIterator> iterate(const std::string& prefix) const override;

  // Random bytes that were made with the database.
  std::string secret() const;

  // These are for one thread at a time.
  const JournalMark& mark() const { return mark_; }
  // One atomic, synced write. If it throws, the outcome is unknown, and only a restart can find it out.
  void write(std::span<const Batch> batches, Sequence sequence, Moment moment);
  // Atomic too, but a power cut may lose it until the next sync_high_water.
  void write_unsynced(std::span<const Batch> batches, const Batch& last, Sequence sequence, Moment moment);
  void sync_high_water();
  // Moves the log into table files, which makes the next start quick.
  void flush();
  // The same in the background. A failure shows at the next write.
  void begin_flush();

  // A consistent copy in a folder that does not exist yet, with hard links where it can.
  void checkpoint(const std::filesystem::path& folder) const;

 private:
  void write(std::span<const Batch> batches, const Batch& last, const JournalMark& mark, bool syncs);

  std::filesystem::path directory_;
  std::unique_ptr<rocksdb::DB> db_;
  std::optional<HighWater> high_water_;
  JournalMark mark_;
  bool has_unsynced_writes_{};
  std::jthread late_check_;
};

}  // namespace tablecue
