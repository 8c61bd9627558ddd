#include "storage/store/database.h"

#include <algorithm>
#include <atomic>
#include <tuple>

#include <boost/unordered/unordered_flat_map.hpp>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/utilities/checkpoint.h>

#include "base/check.h"
#include "storage/records/keys.h"
#include "storage/store/rocks.h"

namespace tablecue {
namespace {

// Stored after each write and loaded before each read, to show ThreadSanitizer the order that RocksDB gives them.
std::atomic<bool> has_written;

constexpr std::size_t room_for_mark = 128;

// A string after all that start with `prefix`, and before any other. A key starts with a letter, so there is one.
std::string successor(std::string prefix) {
  if (prefix.empty()) return "\xff";
  while (prefix.back() == '\xff') prefix.pop_back();
  prefix.back() = static_cast<char>(static_cast<unsigned char>(prefix.back()) + 1);
  return prefix;
}

class RocksIterator final : public KeyIterator {
 public:
  RocksIterator(rocksdb::DB& db, const std::string& prefix, const std::filesystem::path& directory)
      : directory_(directory), lower_(prefix), upper_(successor(prefix)) {
    rocksdb::ReadOptions options;
    options.iterate_lower_bound = &lower_slice_;
    options.iterate_upper_bound = &upper_slice_;
    at_.reset(db.NewIterator(options));
  }

  bool seek_at_or_after(std::string_view key) override {
    at_->Seek(key);
    return valid();
  }
  bool seek_at_or_before(std::string_view key) override {
    at_->SeekForPrev(key);
    return valid();
  }
  bool next() override {
    at_->Next();
    return valid();
  }
  bool previous() override {
    at_->Prev();
    return valid();
  }
  std::string_view key() const override { return at_->key().ToStringView(); }
  std::string_view value() const override { return at_->value().ToStringView(); }

 private:
  bool valid() const {
    require_ok(at_->status(), directory_);
    return at_->Valid();
  }

  const std::filesystem::path& directory_;
  std::string lower_;
  std::string upper_;
  rocksdb::Slice lower_slice_{lower_};
  rocksdb::Slice upper_slice_{upper_};
  std::unique_ptr<rocksdb::Iterator> at_;
};

std::vector<rocksdb::LiveFileMetaData> table_files(rocksdb::DB& db) {
  std::vector<rocksdb::LiveFileMetaData> files;
  db.GetLiveFilesMetaData(&files);
  return files;
}

std::uint64_t table_bytes(rocksdb::DB& db) {
  std::uint64_t bytes = 0;
  for (const auto& file : table_files(db)) bytes += file.size;
  return bytes;
}

void check_table_files(rocksdb::DB& db, const std::filesystem::path& directory, const std::stop_token& stop = {}) {
  const rocksdb::Options options = db.GetOptions();
  for (const auto& file : table_files(db)) {
    if (stop.stop_requested()) return;
    rocksdb::SstFileReader reader(options);
    rocksdb::Status status = reader.Open(file.directory + "/" + file.relative_filename);
    if (status.ok()) status = reader.VerifyChecksum();
    if (status.ok()) continue;
    // A compaction may have replaced the file meanwhile, and has then checked it.
    const auto is_same = [&](const auto& live) { return live.file_number == file.file_number; };
    if (std::ranges::any_of(table_files(db), is_same)) require_ok(status, directory);
  }
}

// Read-only, because an ordinary open replaces the log with what it could read of it.
std::unique_ptr<rocksdb::DB> open_with_every_write(const DataDirectory& directory, rocksdb::Env* env) {
  const auto high_water = read_high_water(directory.high_water());
  if (!high_water) throw damage(directory.path(), "its high-water file is missing or unreadable");
  auto db = open_read_only(database_options(env), directory);
  const JournalTally tally = read_tally(*db, directory.path());
  const std::uint64_t expected = std::max(tally.mark.writes, high_water->writes);
  if (tally.writes_present != expected) {
    throw damage(directory.path(), fmt::format("it holds {} of its {} synced writes", tally.writes_present, expected));
  }
  return db;
}

// Returns whether the table files are left for later.
bool check_before_opening(const DataDirectory& directory, rocksdb::Env* env) {
  const auto db = open_with_every_write(directory, env);
  if (table_bytes(*db) > max_bytes_checked_before_opening) return true;
  check_table_files(*db, directory.path());
  return false;
}

}  // namespace

JournalMark verify_database(const DataDirectory& directory) {
  const auto db = open_with_every_write(directory, nullptr);
  check_table_files(*db, directory.path());
  return read_tally(*db, directory.path()).mark;
}

Database::Database(DataDirectory& directory, rocksdb::Env* env) : directory_(directory.path()) {
  const bool is_new = directory.is_new();
  TC_CHECK(is_new || directory.format() == data_format);
  const bool needs_late_check = !is_new && check_before_opening(directory, env);
  rocksdb::Options options = database_options(env);
  options.create_if_missing = is_new;
  rocksdb::DB* db = nullptr;
  require_ok(rocksdb::DB::Open(options, directory.database(), &db), directory_);
  db_.reset(db);
  high_water_.emplace(directory.high_water());
  mark_ = read_tally(*db_, directory_).mark;
  if (is_new) {
    Batch first;
    first.put(keys::secret(), random_secret());
    write({&first, 1}, Sequence{}, Moment{});
    sync_high_water();
    directory.finish_creation();
  }
  secret();
  std::filesystem::remove_all(directory.backup_scratch());  // Left by a crash, its links would hold on to disk space.
  if (!needs_late_check) return;
  late_check_ = std::jthread([this](const std::stop_token& stop) {
    try {
      check_table_files(*db_, directory_, stop);
    } catch (const std::exception& error) {
      fail_process(error.what());
    }
  });
}

Database::~Database() = default;

std::optional<std::string> Database::get(const std::string& key) const {
  std::ignore = has_written.load(std::memory_order_acquire);
  std::string value;
  const rocksdb::Status status = db_->Get({}, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  require_ok(status, directory_);
  return value;
}

std::unique_ptr<KeyIterator> Database::iterate(const std::string& prefix) const {
  std::ignore = has_written.load(std::memory_order_acquire);
  return std::make_unique<RocksIterator>(*db_, prefix, directory_);
}

std::string Database::secret() const {
  auto secret = get(keys::secret());
  if (!secret) throw damage(directory_, "its first record is missing");
  return *std::move(secret);
}

void Database::write(std::span<const Batch> batches, Sequence sequence, Moment moment) {
  write(batches, {}, {mark_.writes + 1, sequence, moment}, true);
  high_water_->write(mark_);
}

void Database::write_unsynced(std::span<const Batch> batches, const Batch& last, Sequence sequence, Moment moment) {
  write(batches, last, {mark_.writes + 1, sequence, moment}, false);
}

void Database::write(std::span<const Batch> batches, const Batch& last, const JournalMark& mark, bool syncs) {
  // A busy run is written several times in a group, and to place its key in the memtable costs far more than this.
  boost::unordered_flat_map<std::string_view, const Batch::Write*, std::hash<std::string_view>> newest;
  const auto is_rewritten = [](std::string_view key) {
    return key.starts_with(static_cast<char>(keys::Kind::run)) ||
           key.starts_with(static_cast<char>(keys::Kind::trigger));
  };
  const auto for_each_write = [&](auto visit) {
    for (const Batch& batch : batches) std::ranges::for_each(batch.writes, visit);
    std::ranges::for_each(last.writes, visit);
  };
  std::size_t bytes = 0;
  for_each_write([&](const Batch::Write& write) {
    constexpr std::size_t framing_bytes = 8;
    bytes += write.key.size() + (write.value ? write.value->size() : 0) + framing_bytes;
    if (is_rewritten(write.key)) newest[write.key] = &write;
  });
  rocksdb::WriteBatch merged(bytes + room_for_mark);
  for_each_write([&](const Batch::Write& write) {
    const auto& [key, value] = write;
    if (!is_rewritten(key) || newest.at(key) == &write)
      TC_CHECK((value ? merged.Put(key, *value) : merged.Delete(key)).ok());
  });
  add_mark(merged, mark_ = mark);
  rocksdb::WriteOptions options;
  options.sync = syncs;
  require_ok(db_->Write(options, &merged), directory_);
  has_written.store(true, std::memory_order_release);
  has_unsynced_writes_ = !syncs;
}

void Database::sync_high_water() {
  if (std::exchange(has_unsynced_writes_, false)) {
    require_ok(db_->SyncWAL(), directory_);
    high_water_->write(mark_);
  }
  high_water_->sync();
}

void Database::flush() { require_ok(db_->Flush({}), directory_); }

void Database::begin_flush() {
  rocksdb::FlushOptions options;
  options.wait = false;
  options.allow_write_stall = true;  // Or the call itself would wait for compactions.
  require_ok(db_->Flush(options), directory_);
}

void Database::checkpoint(const std::filesystem::path& folder) const {
  rocksdb::Checkpoint* created = nullptr;
  require_ok(rocksdb::Checkpoint::Create(db_.get(), &created), directory_);
  const std::unique_ptr<rocksdb::Checkpoint> checkpoint(created);
  require_ok(checkpoint->CreateCheckpoint(folder), directory_);
}

}  // namespace tablecue
