#pragma once

// What the files that talk to RocksDB share. No other folder includes this.

#include <filesystem>
#include <memory>

#include <rocksdb/db.h>

#include "storage/records/journal.h"
#include "storage/records/records.h"
#include "storage/store/data_directory.h"

namespace tablecue {

// `env` is null for the real file system.
rocksdb::Options database_options(rocksdb::Env* env);

StorageError damage(const std::filesystem::path& directory, std::string_view cause);

// Throws a StorageError that tells damage from a disk that fails or is full.
void require_ok(const rocksdb::Status& status, const std::filesystem::path& directory);

// Throws as require_ok does.
std::unique_ptr<rocksdb::DB> open_read_only(const rocksdb::Options& options, const DataDirectory& directory);

using RecordVisitor = std::function<void(std::string_view key, std::string_view value)>;
// It sees the records as they were when it began.
void for_each_record(rocksdb::DB& db, const std::string& prefix, const std::filesystem::path& directory,
                     const RecordVisitor& visit);

// A new database that is filled without a log: nothing is durable before the flush. Errors name `directory`.
class UnloggedDatabase {
 public:
  UnloggedDatabase(const std::filesystem::path& folder, std::filesystem::path directory);

  void put(std::string_view key, std::string_view value) { require_ok(db_->Put(unlogged_, key, value), directory_); }
  void erase(std::string_view key) { require_ok(db_->Delete(unlogged_, key), directory_); }
  void write(rocksdb::WriteBatch& batch) { require_ok(db_->Write(unlogged_, &batch), directory_); }
  bool has(const std::string& key) const;
  void each(const std::string& prefix, const RecordVisitor& visit) { for_each_record(*db_, prefix, directory_, visit); }
  void flush() { require_ok(db_->Flush({}), directory_); }

 private:
  std::filesystem::path directory_;
  std::unique_ptr<rocksdb::DB> db_;
  rocksdb::WriteOptions unlogged_;
};

// The journal's own records.
std::string mark_key();   // The newest JournalMark.
std::string count_key();  // Each write adds one, so the sum falls short of the mark's count if any write is missing.

std::string random_secret();

// How far the journal has come, by two counts that differ if a write in the middle is lost.
struct JournalTally {
  JournalMark mark{};
  std::uint64_t writes_present{};
};

JournalTally read_tally(rocksdb::DB& db, const std::filesystem::path& directory);

// Adds the journal's own keys to one more write.
void add_mark(rocksdb::WriteBatch& batch, const JournalMark& mark);

}  // namespace tablecue
