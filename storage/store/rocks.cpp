#include "storage/store/rocks.h"

#include <array>

#include <openssl/rand.h>
#include <rocksdb/convenience.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>

#include "base/check.h"
#include "storage/records/keys.h"

namespace tablecue {
namespace {

constexpr std::size_t mib = 1 << 20;

// A table's records come in order, as do those of the indexes of runs, so the memtable need not search for the next
// one's place.
class BeforeNumber final : public rocksdb::SliceTransform {
 public:
  const char* Name() const override { return "tablecue.BeforeNumber"; }
  bool InDomain(const rocksdb::Slice& key) const override {
    if (key.size() <= sizeof(Sequence)) return false;
    const auto kind = static_cast<keys::Kind>(key[0]);
    return kind == keys::Kind::log || kind == keys::Kind::run_order || kind == keys::Kind::open_run ||
           kind == keys::Kind::job_run;
  }
  rocksdb::Slice Transform(const rocksdb::Slice& key) const override {
    return {key.data(), key.size() - sizeof(Sequence)};
  }
};

}  // namespace

rocksdb::Options database_options(rocksdb::Env* env) {
  rocksdb::Options options;
  if (env != nullptr) options.env = env;
  // The default would silently drop everything after damage in the middle of the log.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  TC_CHECK(rocksdb::MergeOperator::CreateFromString({}, "uint64add", &options.merge_operator).ok());
  options.allow_concurrent_memtable_write = false;
  options.memtable_insert_with_hint_prefix_extractor = std::make_shared<BeforeNumber>();
  options.write_buffer_size = 16 * mib;
  options.max_write_buffer_number = 3;
  options.max_total_wal_size = 64 * mib;
  options.max_bytes_for_level_base = 64 * mib;
  options.target_file_size_base = 32 * mib;
  options.level_compaction_dynamic_level_bytes = true;
  options.compression = rocksdb::kLZ4Compression;
  options.max_open_files = 256;
  options.max_file_opening_threads = 1;
  options.max_manifest_file_size = 4 * mib;
  options.keep_log_file_num = 3;
  options.max_log_file_size = mib;
  options.db_host_id.clear();  // It would put the machine's name into every table file.
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;

  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(32 * mib);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.checksum = rocksdb::kXXH3;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

StorageError damage(const std::filesystem::path& directory, std::string_view cause) {
  return StorageError(
      fmt::format("the data directory {} is damaged: {}. Restore a backup with `tablecue restore`, or run `tablecue "
                  "repair`, which works on a copy and says what was lost.",
                  directory.string(), cause));
}

void require_ok(const rocksdb::Status& status, const std::filesystem::path& directory) {
  if (status.ok()) return;
  if (!status.IsIOError() || status.IsPathNotFound()) throw damage(directory, status.ToString());
  throw StorageError(
      fmt::format("the disk under {} failed: {}. {}, then start tablecue again. Acknowledged commits "
                  "are kept; senders must resend the others.",
                  directory.string(), status.ToString(),
                  status.IsNoSpace() ? "Free some space" : "Check the disk and the folder's permissions"));
}

std::unique_ptr<rocksdb::DB> open_read_only(const rocksdb::Options& options, const DataDirectory& directory) {
  rocksdb::DB* db = nullptr;
  require_ok(rocksdb::DB::OpenForReadOnly(options, directory.database(), &db), directory.path());
  return std::unique_ptr<rocksdb::DB>(db);
}

void for_each_record(rocksdb::DB& db, const std::string& prefix, const std::filesystem::path& directory,
                     const RecordVisitor& visit) {
  const std::unique_ptr<rocksdb::Iterator> at(db.NewIterator({}));
  for (at->Seek(prefix); at->Valid() && at->key().starts_with(prefix); at->Next()) {
    visit(at->key().ToStringView(), at->value().ToStringView());
  }
  require_ok(at->status(), directory);
}

UnloggedDatabase::UnloggedDatabase(const std::filesystem::path& folder, std::filesystem::path directory)
    : directory_(std::move(directory)) {
  rocksdb::Options options = database_options(nullptr);
  options.create_if_missing = true;
  rocksdb::DB* db = nullptr;
  require_ok(rocksdb::DB::Open(options, folder, &db), directory_);
  db_.reset(db);
  unlogged_.disableWAL = true;
}

bool UnloggedDatabase::has(const std::string& key) const {
  std::string value;
  const rocksdb::Status status = db_->Get({}, key, &value);
  if (!status.IsNotFound()) require_ok(status, directory_);
  return status.ok();
}

std::string mark_key() { return keys::meta("mark"); }

std::string count_key() { return keys::meta("writes"); }

std::string random_secret() {
  std::string secret(32, '\0');
  TC_CHECK(RAND_bytes(reinterpret_cast<unsigned char*>(secret.data()), static_cast<int>(secret.size())) == 1);
  return secret;
}

JournalTally read_tally(rocksdb::DB& db, const std::filesystem::path& directory) {
  JournalTally tally;
  std::string bytes;
  const auto get = [&](const std::string& key) {
    const rocksdb::Status status = db.Get({}, key, &bytes);
    if (!status.IsNotFound()) require_ok(status, directory);
    return status.ok();
  };
  if (get(mark_key())) tally.mark = decode_mark(bytes);
  if (get(count_key())) {
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
      tally.writes_present = tally.writes_present << 8 | static_cast<unsigned char>(*byte);
    }
  }
  return tally;
}

void add_mark(rocksdb::WriteBatch& batch, const JournalMark& mark) {
  constexpr std::array<char, 8> one{1};  // Little-endian.
  TC_CHECK(batch.Put(mark_key(), encode_mark(mark)).ok());
  TC_CHECK(batch.Merge(count_key(), {one.data(), one.size()}).ok());
}

}  // namespace tablecue
