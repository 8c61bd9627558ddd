#include "tests/system/disk/faulty_disk.h"

#include <map>
#include <mutex>
#include <set>

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

namespace tablecue::testing {

namespace fs = std::filesystem;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

// Changes to a folder reach the disk in order, as on a journalling file system. A rename or a removal is taken to
// arrive at once, which is the worse case for the bytes that it depends on.
class FaultyDisk::Files final : public rocksdb::FileSystemWrapper {
 public:
  Files(unsigned seed, std::function<Fault(const Step&)> hook)
      : FileSystemWrapper(Default()), random(seed), before(std::move(hook)) {}

  const char* Name() const override { return "FaultyDisk"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) override;

  IOStatus NewDirectory(const std::string& path, const IOOptions& options,
                        std::unique_ptr<rocksdb::FSDirectory>* folder, IODebugContext* debug) override {
    IOStatus status = target()->NewDirectory(path, options, folder, debug);
    if (status.ok()) *folder = std::make_unique<Folder>(std::move(*folder), *this);
    return status;
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    const std::lock_guard lock(mutex);
    unlisted.clear();
    synced_bytes.erase(fs::path(to).filename());
    if (auto moved = synced_bytes.extract(fs::path(from).filename())) {
      synced_bytes[fs::path(to).filename()] = moved.mapped();
    }
    return target()->RenameFile(from, to, options, debug);
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options, IODebugContext* debug) override {
    const std::lock_guard lock(mutex);
    unlisted.clear();
    synced_bytes.erase(fs::path(path).filename());
    return target()->DeleteFile(path, options, debug);
  }

  std::mutex mutex;
  std::mt19937 random;
  std::function<Fault(const Step&)> before;
  std::map<fs::path, std::uintmax_t> synced_bytes;  // By file name.
  std::set<fs::path> unlisted;
  bool is_full{};

 private:
  class Folder final : public rocksdb::FSDirectoryWrapper {
   public:
    Folder(std::unique_ptr<FSDirectory> real, Files& files) : FSDirectoryWrapper(std::move(real)), files_(files) {}

    IOStatus Fsync(const IOOptions&, IODebugContext*) override {
      const std::lock_guard lock(files_.mutex);
      files_.unlisted.clear();
      return IOStatus::OK();
    }
    IOStatus FsyncWithDirOptions(const IOOptions& options, IODebugContext* debug,
                                 const rocksdb::DirFsyncOptions&) override {
      return Fsync(options, debug);
    }

   private:
    Files& files_;
  };
};

class FaultyDisk::File final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  File(std::unique_ptr<FSWritableFile> real, fs::path path, Files& files)
      : FSWritableFileOwnerWrapper(std::move(real)), path_(std::move(path)), files_(files) {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options, IODebugContext* debug) override {
    const std::lock_guard lock(files_.mutex);
    if (files_.is_full) return IOStatus::NoSpace(path_.string());
    std::string bytes = data.ToString();
    const Fault fault = files_.before({false, path_});
    if (fault == Fault::flipped_bit) bytes.at(files_.random() % bytes.size()) ^= 0x10;
    files_.is_full = fault == Fault::full_disk;
    if (files_.is_full) bytes.resize(bytes.size() / 2);
    size_ += bytes.size();
    const IOStatus status = target()->Append(bytes, options, debug);
    return files_.is_full ? IOStatus::NoSpace(path_.string()) : status;
  }
  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options, const rocksdb::DataVerificationInfo&,
                  IODebugContext* debug) override {
    return Append(data, options, debug);
  }

  // The real disk is not asked: only cut_power ever takes bytes away.
  IOStatus Sync(const IOOptions&, IODebugContext*) override {
    const std::lock_guard lock(files_.mutex);
    if (files_.before({true, path_}) == Fault::failed_sync) return IOStatus::IOError(path_.string(), "sync failed");
    files_.synced_bytes[path_.filename()] = size_;
    return IOStatus::OK();
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override { return Sync(options, debug); }

  IOStatus Close(const IOOptions& options, IODebugContext* debug) override {
    const std::lock_guard lock(files_.mutex);
    return target()->Close(options, debug);
  }

 private:
  fs::path path_;
  Files& files_;
  std::uintmax_t size_{};
};

IOStatus FaultyDisk::Files::NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                            std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) {
  const std::lock_guard lock(mutex);
  IOStatus status = target()->NewWritableFile(path, options, file, debug);
  if (!status.ok()) return status;
  *file = std::make_unique<File>(std::move(*file), path, *this);
  synced_bytes[fs::path(path).filename()] = 0;
  unlisted.insert(fs::path(path).filename());
  return status;
}

FaultyDisk::FaultyDisk(unsigned seed, std::function<Fault(const Step&)> before)
    : files_(std::make_shared<Files>(seed, std::move(before))), env_(rocksdb::NewCompositeEnv(files_)) {}

FaultyDisk::~FaultyDisk() = default;

void FaultyDisk::cut_power(const fs::path& folder, Tail tail) {
  for (const auto& [name, synced] : files_->synced_bytes) {
    const fs::path path = folder / name;
    if (!fs::exists(path)) continue;
    const std::uintmax_t unsynced = fs::file_size(path) - synced;
    fs::resize_file(path, synced + (tail == Tail::torn ? files_->random() % (unsynced + 1) : 0));
    if (tail == Tail::dropped && files_->unlisted.contains(name)) fs::remove(path);
  }
}

}  // namespace tablecue::testing
