#include "app/daemon/store_backup.h"

#include <array>
#include <fstream>
#include <random>

#include <fcntl.h>
#include <fmt/format.h>

#include "app/daemon/backup_manifest.h"
#include "base/refusal.h"
#include "base/sha256.h"
#include "base/text.h"
#include "connectors/feeds/locations.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/store.h"
#include "storage/maintenance/backup.h"

namespace tablecue {
namespace {

constexpr std::size_t max_manifest_bytes = std::size_t{64} << 20;
constexpr const char* manifest_name = "manifest.json";

std::unique_ptr<WritableStore> open_backup_store(const std::string& location, const Stores* stores,
                                                 const Caller& caller) {
  const StoreSpec* const spec = store_for(stores, location);
  if (spec == nullptr) {
    throw bad_input("{} lies in no configured store. Add it under stores", quote(location));
  }
  return open_remote_store(access_to(*spec, location, caller), location, caller.stop);
}

bool holds_nothing(Store& store) {
  for (ListQuery query;;) {
    const Listing listing = store.list(query);
    if (!listing.files.empty() || !listing.folders.empty()) return false;
    if (!turn_page(query, listing)) return true;
  }
}

std::string fetch_part(Store& store, const BackupPart& part) {
  std::optional<std::string> bytes = store.get(part.object, 0, part.size + 1);
  if (!bytes) throw ReadFault::damaged(fmt::format("{} is missing", quote(part.object)));
  if (bytes->size() != part.size || sha256_in_hex(*bytes) != part.sha256)
    throw ReadFault::damaged(fmt::format("{} does not match its checksum", quote(part.object)));
  return *std::move(bytes);
}

BackupFile upload_file(WritableStore& store, const std::filesystem::path& folder, const std::string& name,
                       const std::string& upload) {
  BackupFile file{name};
  std::ifstream stream(folder / name, std::ios::binary);
  for (std::uintmax_t left = std::filesystem::file_size(folder / name); left > 0;) {
    std::string bytes(std::min<std::uintmax_t>(left, backup_part_bytes), '\0');
    if (!stream.read(bytes.data(), std::ssize(bytes)))
      throw StorageError(fmt::format("{} cannot be read", (folder / name).string()));
    left -= bytes.size();
    const BackupPart& part = file.parts.emplace_back(
        BackupPart{fmt::format("{}/{}.{}", upload, name, file.parts.size()), bytes.size(), sha256_in_hex(bytes)});
    store.put(part.object, std::move(bytes));
    fetch_part(store, part);  // What cannot be read back is no backup.
  }
  return file;
}

void download_file(Store& store, const BackupFile& file, const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / file.name;
  const FileDescriptor private_file(path, O_WRONLY | O_CREAT | O_EXCL);
  std::ofstream stream(path, std::ios::binary);
  for (const BackupPart& part : file.parts) {
    if (stream) stream << fetch_part(store, part);
  }
  if (!stream.flush()) throw StorageError(fmt::format("{} cannot be written. Is the disk full?", path.string()));
  private_file.sync();
}

}  // namespace

// The address is not shown, since it may carry a key.
std::string backup_location(const std::string& address) {
  const bool has_scheme =
      address.starts_with("s3://") || address.starts_with("abfss://") || address.starts_with("gs://");
  const auto location = has_scheme && address.find('?') == address.npos ? normal_location(address) : std::nullopt;
  if (!location) {
    throw bad_input(
        "a backup's place must be a folder, or have the form s3://bucket/path, gs://bucket/path or "
        "abfss://container@account/path");
  }
  return *location;
}

void back_up_to_store(const DataDirectory& directory, const Database& database, const std::string& address,
                      const Stores* stores, const Caller& caller) try {
  const std::string location = backup_location(address);
  const auto store = open_backup_store(location, stores, caller);
  const std::string taken =
      fmt::format("{} is not empty, and nothing is ever overwritten. Name another place.", location);
  if (!holds_nothing(*store)) throw StorageError(taken);
  // Its parts have a folder of their own, so two daemons that were given one address cannot mix theirs.
  std::random_device random;
  const std::string upload = fmt::format("{:08x}{:08x}", random(), random());
  with_temporary_backup(directory, database, [&](const DataDirectory& backup) {
    BackupManifest manifest{backup.format(), {upload_file(*store, backup.path(), "high-water", upload)}};
    for (const auto& entry : std::filesystem::directory_iterator(backup.database())) {
      if (!entry.is_regular_file()) continue;
      manifest.files.push_back(upload_file(*store, backup.path(), "db/" + entry.path().filename().string(), upload));
    }
    if (store->get(manifest_name, 0, 1)) throw StorageError(taken);
    store->put(manifest_name, manifest_text(manifest));
  });
} catch (const ReadFault& fault) {
  throw StorageError(fault.what());
}

JournalMark restore_from_store(const std::string& address, const Stores* stores, const Caller& caller,
                               const std::filesystem::path& data_dir) {
  const std::string location = backup_location(address);
  try {
    const auto store = open_backup_store(location, stores, caller);
    const auto text = get_whole(*store, manifest_name, max_manifest_bytes);
    if (!text) throw ReadFault::missing("it has no manifest.json, so it is no backup, or one that was cut short");
    const auto manifest = parse_backup_manifest(*text);
    if (!manifest) throw ReadFault::damaged("its manifest.json is damaged");
    if (manifest->format > data_format) throw ReadFault::unsupported("a newer tablecue wrote it. Run that one");
    return restore_fetched(data_dir, manifest->format, [&](const DataDirectory& copy) {
      create_folder_durably(copy.database());
      for (const BackupFile& file : manifest->files) download_file(*store, file, copy.path());
      sync_path(copy.database());
    });
  } catch (const ReadFault& fault) {
    throw StorageError(fmt::format("{} cannot be restored: {}.", location, fault.what()));
  }
}

}  // namespace tablecue
