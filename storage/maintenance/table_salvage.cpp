#include "storage/maintenance/table_salvage.h"

#include <algorithm>
#include <deque>
#include <map>

#include <rocksdb/sst_file_reader.h>

#include "storage/store/rocks.h"

namespace tablecue {
namespace {

namespace fs = std::filesystem;

using Manifest = std::map<std::string, rocksdb::LiveFileMetaData>;

// RocksDB numbers every value that it stores, in the order of writing.
constexpr rocksdb::SequenceNumber last_write_number = (std::uint64_t{1} << 56) - 1;

// Longer than any key.
constexpr std::size_t max_probe_bytes = 4096;

class AsOf final : public rocksdb::Snapshot {
 public:
  explicit AsOf(rocksdb::SequenceNumber number) : number_(number) {}
  ~AsOf() override = default;

  rocksdb::SequenceNumber GetSequenceNumber() const override { return number_; }
  std::int64_t GetUnixTime() const override { return 0; }
  std::uint64_t GetTimestamp() const override { return 0; }

 private:
  rocksdb::SequenceNumber number_;
};

// Walks one table file, stepping over damaged blocks.
class TableFile {
 public:
  TableFile(const rocksdb::Options& options, std::vector<TableLoss>& losses) : reader_(options), losses_(losses) {}

  rocksdb::Status open(const fs::path& path) {
    name_ = path.filename();
    rocksdb::Status status = reader_.Open(path);
    if (status.ok() && !can_seek("")) step_over_damage();
    return status;
  }

  bool has_record() const { return at_->Valid(); }
  std::string_view key() const { return at_->key().ToStringView(); }
  std::string_view value() const { return at_->value().ToStringView(); }

  void next() {
    last_key_ = key();
    at_->Next();
    if (!at_->status().ok()) step_over_damage();
  }

  // Whether the current record had been written by then.
  bool existed_at(rocksdb::SequenceNumber number) {
    const AsOf snapshot(number);
    const std::string end = std::string(key()) + '\0';
    const rocksdb::Slice bound(end);
    rocksdb::ReadOptions options;
    options.snapshot = &snapshot;
    options.iterate_upper_bound = &bound;
    const std::unique_ptr<rocksdb::Iterator> then(reader_.NewIterator(options));
    then->Seek(key());
    return then->Valid();
  }

 private:
  bool can_seek(const std::string& target) {
    at_.reset(reader_.NewIterator({}));
    at_->Seek(target);
    return at_->status().ok();
  }

  // The file's index is out of reach, so the end of the damage is found by building, a byte at a time, the highest
  // key that a seek fails on.
  void step_over_damage() {
    const std::string start = last_key_ ? *last_key_ + '\0' : "";
    for (std::string probe; probe.size() < max_probe_bytes;) {
      if (probe >= start && can_seek(probe + '\0')) break;
      const bool follows_start = probe.size() < start.size() && start.starts_with(probe);
      unsigned byte = follows_start ? static_cast<unsigned char>(start[probe.size()]) : 0;
      while (byte < 0xff && !can_seek(probe + static_cast<char>(byte + 1))) ++byte;
      probe += static_cast<char>(byte);
    }
    losses_.push_back({name_, "has a damaged block", last_key_});
    if (has_record()) losses_.back().to = key();
  }

  rocksdb::SstFileReader reader_;
  std::vector<TableLoss>& losses_;
  std::string name_;
  std::unique_ptr<rocksdb::Iterator> at_;
  std::optional<std::string> last_key_;
};

// For two files that stand on one key. A reader shows no write numbers, so this looks for a time between the two.
bool is_newer(TableFile& one, TableFile& other) {
  for (rocksdb::SequenceNumber low = 0, high = last_write_number; low < high;) {
    const rocksdb::SequenceNumber middle = low + ((high - low) / 2);
    const bool existed = other.existed_at(middle);
    if (existed != one.existed_at(middle)) return existed;
    if (existed) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return false;
}

void merge(std::deque<TableFile>& files, const RecordVisitor& visit) {
  std::multimap<std::string, TableFile*> heads;
  const auto enter = [&](TableFile& file) {
    if (file.has_record()) heads.emplace(file.key(), &file);
  };
  std::ranges::for_each(files, enter);
  while (!heads.empty()) {
    const std::string key = heads.begin()->first;
    std::vector<TableFile*> holders;
    while (const auto head = heads.extract(key)) holders.push_back(head.mapped());
    TableFile* newest = holders.front();
    for (TableFile* const holder : holders) {
      if (holder->value() != newest->value() && is_newer(*holder, *newest)) newest = holder;
    }
    visit(key, newest->value());
    for (TableFile* const holder : holders) {
      holder->next();
      enter(*holder);
    }
  }
}

std::vector<TableLoss> read_file_by_file(const std::vector<fs::path>& paths, const RecordVisitor& visit) {
  const rocksdb::Options options = database_options(nullptr);
  std::vector<TableLoss> losses;
  std::deque<TableFile> files;
  for (const fs::path& path : paths) {
    const rocksdb::Status status = files.emplace_back(options, losses).open(path);
    if (status.ok()) continue;
    files.pop_back();
    losses.push_back({path.filename(), fmt::format("cannot be read ({})", status.ToString())});
  }
  merge(files, visit);
  return losses;
}

// Null if the manifest cannot be read.
std::unique_ptr<rocksdb::DB> open_without_logs(const DataDirectory& directory, const fs::path& empty_folder) try {
  rocksdb::Options options = database_options(nullptr);
  options.wal_dir = empty_folder;
  options.paranoid_checks = false;
  options.skip_stats_update_on_db_open = true;
  return open_read_only(options, directory);
} catch (const StorageError&) {
  return nullptr;
}

Manifest manifest_of(rocksdb::DB& db) {
  std::vector<rocksdb::LiveFileMetaData> files;
  db.GetLiveFilesMetaData(&files);
  Manifest manifest;
  for (const auto& file : files) manifest[file.relative_filename] = file;
  return manifest;
}

}  // namespace

TableSalvage salvage_tables(const DataDirectory& directory, const fs::path& empty_folder, const RecordVisitor& visit) {
  const std::vector<fs::path> paths = numbered_files(directory.database(), ".sst");
  const auto db = open_without_logs(directory, empty_folder);
  if (!db) return {.losses = read_file_by_file(paths, visit)};

  const Manifest manifest = manifest_of(*db);
  TableSalvage salvage{.has_manifest = true};
  // A manifest that has lost its end reads as whole, but leaves files out.
  if (manifest.size() == paths.size() && db->VerifyChecksum().ok()) {
    const std::unique_ptr<rocksdb::Iterator> at(db->NewIterator({}));
    for (at->SeekToFirst(); at->Valid(); at->Next()) visit(at->key().ToStringView(), at->value().ToStringView());
    if (at->status().ok()) return salvage;
  }
  salvage.losses = read_file_by_file(paths, visit);
  for (const auto& [name, file] : manifest) {
    if (!fs::exists(directory.database() / name)) salvage.losses.push_back({name, "is missing"});
  }
  for (TableLoss& loss : salvage.losses) {
    const auto listed = manifest.find(loss.file);
    if (listed == manifest.end()) {
      loss.cause += " and is not in the manifest, so it may only be left over from a crash";
    } else {
      loss.from = loss.from.value_or(listed->second.smallestkey);
      loss.to = loss.to.value_or(listed->second.largestkey);
    }
  }
  return salvage;
}

}  // namespace tablecue
